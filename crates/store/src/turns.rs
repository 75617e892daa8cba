//! The order in which the writer runs commands: projects take turns, by the time that their commands take.
//!
//! This is start-time fair queueing. Each account has a clock that its commands advance, and the one that is furthest
//! behind goes next. An account that was idle starts from the present, so it has neither credit nor debt.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use baryon_model::{Author, ProjectId};

/// A batch ends with the command that takes it past either of these.
const MAX_BATCH_COMMANDS: usize = 256;
const MAX_BATCH_COST: Duration = Duration::from_millis(10);

/// The server's own commands are reports on every project's behalf, so they get the turns of this many.
const SERVERS_SHARE: u32 = 8;

/// Who pays for a command.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Account {
    Server,
    Project(ProjectId),
}

impl From<&Author> for Account {
    fn from(author: &Author) -> Self {
        if *author == Author::default() { Self::Server } else { Self::Project(author.project.clone()) }
    }
}

pub struct Turns<Job> {
    accounts: HashMap<Account, Standing<Job>>,
    /// The accounts that have jobs, by their clocks and then by their arrival.
    waiting: BTreeMap<(Duration, u64), Account>,
    arrivals: u64,
    /// The latest clock at which a job has started.
    now: Duration,
}

struct Standing<Job> {
    jobs: VecDeque<Job>,
    clock: Duration,
    /// The cost of its most expensive recent command. Nothing else tells what its next one may cost.
    peak: Duration,
    was_active: bool,
}

/// The commands that will share a commit. Each is answered only when all have run.
#[derive(Default)]
pub struct Batch {
    commands: usize,
    cost: Duration,
    first: Option<Account>,
    is_shared: bool,
}

impl<Job> Default for Turns<Job> {
    fn default() -> Self {
        Self { accounts: HashMap::new(), waiting: BTreeMap::new(), arrivals: 0, now: Duration::ZERO }
    }
}

impl<Job> Turns<Job> {
    pub fn push(&mut self, account: Account, job: Job) {
        let (clock, peak) = Default::default();
        let idle = || Standing { jobs: VecDeque::new(), clock, peak, was_active: true };
        let standing = self.accounts.entry(account.clone()).or_insert_with(idle);
        standing.jobs.push_back(job);
        if standing.jobs.len() == 1 {
            self.line_up(account);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The accounts that have jobs.
    pub fn waiting(&self) -> impl Iterator<Item = &Account> {
        self.waiting.values()
    }

    /// Gives `run` the next job that fits into the batch, and charges its account what that returns. Returns false if
    /// the batch is complete.
    pub fn run_next(
        &mut self,
        batch: &mut Batch,
        is_held: impl Fn(&Account) -> bool,
        run: impl FnOnce(&Account, Job) -> Duration,
    ) -> bool {
        let next = self.waiting.iter().find(|(_, account)| !is_held(account));
        let next = next.filter(|(_, account)| batch.has_room(account, self.accounts[account].peak));
        let Some((&place, account)) = next else { return false };
        let account = account.clone();
        self.waiting.remove(&place);
        self.now = self.now.max(place.0);
        let standing = self.accounts.get_mut(&account).expect("an account stays while it waits");
        let cost = standing.jobs.pop_front().map_or(Duration::ZERO, |job| run(&account, job));
        standing.clock = self.now + if account == Account::Server { cost / SERVERS_SHARE } else { cost };
        standing.peak = cost.max(standing.peak - standing.peak / 16);
        standing.was_active = true;
        batch.add(&account, cost);
        if !standing.jobs.is_empty() {
            self.line_up(account);
        }
        true
    }

    /// Takes every job out.
    pub fn drain(&mut self) -> Vec<Job> {
        self.waiting.clear();
        self.accounts.drain().flat_map(|(_, standing)| standing.jobs).collect()
    }

    /// Forgets the accounts that have done nothing since the last call.
    pub fn forget_idle(&mut self) {
        self.accounts
            .retain(|_, standing| std::mem::take(&mut standing.was_active) || !standing.jobs.is_empty());
    }

    fn line_up(&mut self, account: Account) {
        self.arrivals += 1;
        self.waiting.insert((self.accounts[&account].clock.max(self.now), self.arrivals), account);
    }
}

impl Batch {
    /// Others' answers must not wait for a command that may well be expensive, so that starts a batch of its own.
    fn has_room(&self, account: &Account, peak: Duration) -> bool {
        let is_among_others = self.is_shared || self.first.as_ref().is_some_and(|first| first != account);
        let expected = if is_among_others { self.cost + peak } else { self.cost };
        self.commands < MAX_BATCH_COMMANDS && expected < MAX_BATCH_COST
    }

    fn add(&mut self, account: &Account, cost: Duration) {
        self.commands += 1;
        self.cost += cost;
        self.is_shared |= self.first.get_or_insert_with(|| account.clone()) != account;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A project, and the milliseconds that its command takes.
    type Job = (char, u64);

    fn push(turns: &mut Turns<Job>, job: Job, times: usize) {
        (0..times).for_each(|_| turns.push(Account::Project(job.0.to_string().into()), job));
    }

    /// The projects of the next batch's commands.
    fn batch(turns: &mut Turns<Job>) -> String {
        let (mut batch, mut projects) = (Batch::default(), String::new());
        let mut run = |(project, cost): Job| {
            projects.push(project);
            Duration::from_millis(cost)
        };
        while turns.run_next(&mut batch, |_| false, |_, job| run(job)) {}
        projects
    }

    #[test]
    fn a_quiet_project_passes_a_backlog_and_shares_no_batch_with_its_expensive_commands() {
        let mut turns = Turns::default();
        push(&mut turns, ('n', 40), 100);
        assert_eq!(batch(&mut turns), "n");
        for _ in 0..20 {
            push(&mut turns, ('q', 1), 1);
            assert_eq!([batch(&mut turns), batch(&mut turns)], ["q", "n"]);
        }
    }

    #[test]
    fn busy_projects_get_equal_time_whatever_their_commands_cost() {
        let mut turns = Turns::default();
        push(&mut turns, ('a', 20), 1000);
        push(&mut turns, ('b', 1), 1000);
        let order = String::from_iter((0..90).map(|_| batch(&mut turns)));
        let [a, b] = [('a', 20), ('b', 1)].map(|(project, cost)| order.matches(project).count() * cost);
        assert!(a > 500 && a.abs_diff(b) <= 20, "{a} ms against {b} ms");
    }

    #[test]
    fn cheap_commands_share_a_batch_and_an_idle_project_leaves_nothing_behind() {
        let mut turns = Turns::default();
        "abcab".chars().for_each(|project| push(&mut turns, (project, 1), 1));
        assert_eq!(batch(&mut turns), "abcab");
        (0..2).for_each(|_| turns.forget_idle());
        assert!(turns.is_empty() && turns.accounts.is_empty());
    }
}
