//! Keeps the writer from running away from a back end that is slower, for as long as that back end answers.
//!
//! Every server's commands go through the leader's writer, so this slows them all.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// How many changes the writer may be ahead. It is less than a feed keeps, so the back end need not start over.
pub const LEAD: i64 = 1000;

/// A back end that has more to catch up on lets one change in for this many that it writes. Holding all of them
/// would turn its outage into the API's.
const CATCHING_UP: usize = 4;

/// A back end that shows no progress for this long counts as away.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The writer's end. It holds nothing while no back end sets a pace.
#[derive(Default)]
pub(crate) struct Throttle(watch::Sender<Option<Allowance>>);

#[derive(Clone, Copy)]
struct Allowance {
    /// The changes that may still be committed. A large batch takes it below zero.
    room: i64,
    /// The changes that the back end's present pass does not cover.
    unseen: i64,
    /// The back end's last progress, or when the room ran out if that is later.
    since: Instant,
}

impl Throttle {
    pub fn engage(&self) -> Pace {
        self.0.send_replace(Some(Allowance { room: LEAD, unseen: 0, since: Instant::now() }));
        Pace(self.0.clone())
    }

    /// Counts changes as they are published.
    pub fn spend(&self, changes: usize) {
        self.0.send_if_modified(|allowance| {
            let Some(allowance) = allowance else { return false };
            if allowance.room > 0 {
                allowance.since = Instant::now();
            }
            allowance.room -= changes as i64;
            allowance.unseen += changes as i64;
            allowance.is_half_spent()
        });
    }

    /// Waits until the writer may run a batch. Safe to cancel.
    pub async fn opening(&self) {
        let mut news = self.0.subscribe();
        loop {
            let allowance = *news.borrow_and_update();
            let Some(Allowance { room: ..=0, since, .. }) = allowance else { return };
            if timeout_at(since + STALL_TIMEOUT, news.changed()).await.is_err() {
                tracing::warn!(
                    "a back end has made no progress for {STALL_TIMEOUT:?}, so writes go on without it"
                );
                self.0.send_replace(None);
            }
        }
    }
}

impl Allowance {
    fn is_half_spent(&self) -> bool {
        self.room <= LEAD / 2
    }
}

/// The back end's end. Dropping it frees the writer.
pub struct Pace(watch::Sender<Option<Allowance>>);

impl Pace {
    /// Call this before taking the newest update from the feed.
    pub fn begin_pass(&self) {
        self.amend(|allowance| allowance.unseen = 0);
    }

    /// The pass goes on, and has written this many more records.
    pub fn progress(&self, written: usize) {
        let earned = (written / CATCHING_UP) as i64;
        self.amend(|allowance| allowance.room = allowance.room.max(allowance.room.min(0) + earned));
    }

    /// The back end has all that was published before the pass began.
    pub fn end_pass(&self) {
        self.amend(|allowance| allowance.room = allowance.room.max(LEAD - allowance.unseen));
    }

    /// Waits until resting any longer might hold the writer up.
    pub async fn pressure(&self) {
        let _ = self.0.subscribe().wait_for(|allowance| allowance.is_none_or(|it| it.is_half_spent())).await;
    }

    fn amend(&self, change: impl FnOnce(&mut Allowance)) {
        let since = Instant::now();
        self.0.send_modify(|allowance| {
            // One that counted as away is behind by an unknown number.
            let allowance = allowance.get_or_insert(Allowance { room: 0, unseen: LEAD, since });
            allowance.since = since;
            change(allowance);
        });
    }
}

impl Drop for Pace {
    fn drop(&mut self) {
        self.0.send_replace(None);
    }
}
