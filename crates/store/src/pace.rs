//! Keeps the writer from running away from a back end that is slower, for as long as that back end answers.
//!
//! Every server's commands go through the leader's writer, so this slows them all. It holds the projects that have
//! caused the backlog. The others draw on a reserve.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::turns::Account;

/// How many changes the writer may be ahead before it holds a project, and how many more the others may then make.
pub const LEAD: i64 = 1000;

/// A project with fewer changes than this in the backlog is not its cause.
const QUIET: i64 = 50;

/// A large record takes a back end as long as several small ones.
const BYTES_PER_CHANGE: usize = 4096;

/// A back end that has more to catch up on lets one change in for this many that it writes. Holding all of them
/// would turn its outage into the API's.
const CATCHING_UP: usize = 4;

/// A back end that shows no progress for this long counts as away.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The writer's end. It holds nothing while no back end sets a pace.
#[derive(Default)]
pub(crate) struct Throttle(watch::Sender<Option<Allowance>>);

struct Allowance {
    /// The changes that may still be committed. A large batch takes it below zero.
    room: i64,
    /// What quiet projects may still commit while there is no room.
    reserve: i64,
    /// The changes that the back end's present pass does not cover.
    unseen: i64,
    /// Whose those are.
    unseen_by_account: HashMap<Account, i64>,
    /// Whose changes the pass covers.
    in_pass: HashMap<Account, i64>,
    /// The back end's last progress, or when the room ran out if that is later.
    since: Instant,
}

/// What one command wrote.
pub(crate) struct Charge {
    pub account: Account,
    pub records: usize,
    pub bytes: usize,
}

impl Throttle {
    pub fn engage(&self) -> Pace {
        self.0.send_replace(Some(Allowance::behind_by(0)));
        Pace(self.0.clone())
    }

    /// Counts changes as they are published, whichever server made them.
    pub fn spend(&self, changes: usize) {
        self.update(|allowance| allowance.spend(changes as i64));
    }

    /// Notes whose changes this server has just published, and how large they are.
    pub fn charge(&self, charges: Vec<Charge>) {
        self.update(|allowance| {
            for Charge { account, records, bytes } in charges.into_iter().filter(|it| it.records > 0) {
                let for_size = (bytes / BYTES_PER_CHANGE).saturating_sub(records) as i64;
                let changes = records as i64 + for_size;
                allowance.spend(for_size);
                let is_quiet = allowance.is_quiet(&account, changes);
                if allowance.room < 0 && is_quiet {
                    allowance.reserve -= changes;
                }
                *allowance.unseen_by_account.entry(account).or_default() += changes;
            }
        });
    }

    /// Whether the account's commands must wait for the back end.
    pub fn holds(&self, account: &Account) -> bool {
        self.0.borrow().as_ref().is_some_and(|allowance| allowance.holds(account))
    }

    /// Waits until one of the accounts is not held. Safe to cancel.
    pub async fn opening_for(&self, accounts: &[Account]) {
        let mut news = self.0.subscribe();
        loop {
            let holds_all = |allowance: &&Allowance| accounts.iter().all(|account| allowance.holds(account));
            let since = news.borrow_and_update().as_ref().filter(holds_all).map(|allowance| allowance.since);
            let Some(since) = since else { return };
            if timeout_at(since + STALL_TIMEOUT, news.changed()).await.is_err() {
                tracing::warn!(
                    "a back end has made no progress for {STALL_TIMEOUT:?}, so writes go on without it"
                );
                self.0.send_replace(None);
            }
        }
    }

    fn update(&self, change: impl FnOnce(&mut Allowance)) {
        self.0.send_if_modified(|allowance| {
            allowance.as_mut().is_some_and(|allowance| {
                change(allowance);
                allowance.is_pressing()
            })
        });
    }
}

impl Allowance {
    fn behind_by(unseen: i64) -> Self {
        let (unseen_by_account, in_pass) = Default::default();
        Self { room: LEAD - unseen, reserve: LEAD, unseen, unseen_by_account, in_pass, since: Instant::now() }
    }

    fn spend(&mut self, changes: i64) {
        if self.room > 0 {
            self.since = Instant::now();
        }
        self.room -= changes;
        self.unseen += changes;
    }

    /// With `more` changes than it has. The server's own are reports, which follow from other changes.
    fn is_quiet(&self, account: &Account, more: i64) -> bool {
        let backlog = [&self.unseen_by_account, &self.in_pass].map(|it| it.get(account).unwrap_or(&0));
        *account == Account::Server || backlog[0] + backlog[1] + more < QUIET
    }

    fn holds(&self, account: &Account) -> bool {
        self.room <= 0 && (self.reserve <= 0 || !self.is_quiet(account, 0))
    }

    /// The room is half spent, or a quiet project's change would wait for a busy one's to gather.
    fn is_pressing(&self) -> bool {
        let projects = || self.unseen_by_account.keys().filter(|account| **account != Account::Server);
        let has_any = |quiet: bool| projects().any(|account| self.is_quiet(account, 0) == quiet);
        self.room <= LEAD / 2 || has_any(false) && has_any(true)
    }
}

/// The back end's end. Dropping it frees the writer.
pub struct Pace(watch::Sender<Option<Allowance>>);

impl Pace {
    /// Call this before taking the newest update from the feed.
    pub fn begin_pass(&self) {
        self.amend(|allowance| {
            allowance.unseen = 0;
            allowance.in_pass = std::mem::take(&mut allowance.unseen_by_account);
        });
    }

    /// The pass goes on, and has written this many more records.
    pub fn progress(&self, written: usize) {
        let earned = (written / CATCHING_UP) as i64;
        self.amend(|allowance| allowance.room = allowance.room.max(allowance.room.min(0) + earned));
    }

    /// The back end has all that was published before the pass began.
    pub fn end_pass(&self) {
        self.amend(|allowance| {
            allowance.room = allowance.room.max(LEAD - allowance.unseen);
            allowance.reserve = LEAD;
            allowance.in_pass.clear();
        });
    }

    /// Waits until resting any longer might hold up the writer, or a quiet project's change.
    pub async fn pressure(&self) {
        let _ = self
            .0
            .subscribe()
            .wait_for(|allowance| allowance.as_ref().is_none_or(Allowance::is_pressing))
            .await;
    }

    fn amend(&self, change: impl FnOnce(&mut Allowance)) {
        self.0.send_modify(|allowance| {
            // One that counted as away is behind by an unknown number.
            let allowance = allowance.get_or_insert_with(|| Allowance::behind_by(LEAD));
            allowance.since = Instant::now();
            change(allowance);
        });
    }
}

impl Drop for Pace {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn project(name: impl ToString) -> Account {
        Account::Project(name.to_string().into())
    }

    fn write(throttle: &Throttle, account: &Account, records: i64, bytes: usize) {
        throttle.spend(records as usize);
        throttle.charge(vec![Charge { account: account.clone(), records: records as usize, bytes }]);
    }

    #[test]
    fn the_project_that_caused_the_backlog_waits_and_no_other() {
        for (records, bytes) in [(3 * LEAD, 0), (1, 8 << 20)] {
            let (throttle, accounts) =
                (Throttle::default(), [project("noisy"), project("quiet"), Account::Server]);
            let pace = throttle.engage();
            write(&throttle, &accounts[0], records, bytes);
            write(&throttle, &accounts[1], 1, 0);
            pace.begin_pass();
            assert_eq!(accounts.each_ref().map(|account| throttle.holds(account)), [true, false, false]);
            pace.end_pass();
            assert!(!throttle.holds(&accounts[0]));
        }
    }

    #[test]
    fn many_quiet_projects_together_are_held_too() {
        let throttle = Throttle::default();
        let _pace = throttle.engage();
        let admitted = (0..10 * LEAD).map(project).take_while(|account| !throttle.holds(account));
        assert_eq!(admitted.map(|account| write(&throttle, &account, 1, 0)).count() as i64, 2 * LEAD);
    }

    #[test]
    fn a_quiet_projects_change_ends_the_rest_in_which_a_busy_ones_gather() {
        let throttle = Throttle::default();
        let pace = throttle.engage();
        write(&throttle, &project("noisy"), 2 * QUIET, 0);
        assert!(pace.pressure().now_or_never().is_none());
        write(&throttle, &project("quiet"), 1, 0);
        assert!(pace.pressure().now_or_never().is_some());
    }
}
