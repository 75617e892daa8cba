//! The thread that runs commands and commits them.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use baryon_config::Storage;
use baryon_model::{Apply, Change, Snapshot, Timestamp, Txn};
use baryon_telemetry::metrics::SERVER;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio::time::sleep_until;

use crate::cluster::{Leader, Origin};
use crate::database::{Database, Draft, Head};
use crate::disk::{self, Disk};
use crate::error::{CommitError, Error, Result};
use crate::feed::{Commit, Position};
use crate::history::Pruner;
use crate::log::Entry;
use crate::pace::Charge;
use crate::replica::Replica;
use crate::turns::{Account, Batch, Turns};
use crate::{Done, Failure, Outcome, format, now, random_id};

/// About what the commit will take for each record and each byte. It cannot be timed for one command.
const COMMIT_TIME_PER_RECORD: Duration = Duration::from_micros(10);
const COMMIT_TIME_PER_BYTE: Duration = Duration::from_nanos(5);

/// A project that has been idle for longer starts afresh.
const ACCOUNT_LIFETIME: Duration = Duration::from_secs(10);

pub struct Job<A: Apply> {
    pub command: A::Command,
    pub client: Client<A>,
    pub _place: OwnedSemaphorePermit,
}

pub enum Order<A: Apply> {
    Run(Job<A>),
    /// Hands the lease on. Commands are still run.
    Resign(oneshot::Sender<()>),
    /// Finishes what is queued, lets go of the database, and then drops the sender.
    Close(oneshot::Sender<()>),
}

/// Who waits for a command's outcome.
pub enum Client<A: Apply> {
    Local(oneshot::Sender<Outcome<A>>),
    Peer(Origin),
}

/// A command's output and changes, or why there are none.
type Ran<A> = Result<(<A as Apply>::Output, Range<usize>), Failure<<A as Apply>::Error>>;

pub struct Writer<A: Apply> {
    pub rules: A,
    pub storage: Storage,
    pub database: Database,
    pub replica: Arc<Replica>,
    pub disk: Arc<Disk>,
    pub pruner: Pruner,
    /// Absent with SQLite, where this server is the only one.
    pub leader: Option<Leader>,
    /// The database may be ahead, because the last commit failed.
    pub unsure: bool,
}

impl<A: Apply> Writer<A> {
    pub async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Order<A>>) {
        let (mut turns, mut closers) = (Turns::default(), Vec::new());
        let (mut next_upkeep, mut last_forgotten) = (Instant::now(), Instant::now());
        let (mut orders, mut is_open) = (Vec::new(), true);
        while is_open || !turns.is_empty() {
            if Instant::now() >= next_upkeep {
                next_upkeep = self.keep_up().await;
            }
            if last_forgotten.elapsed() > ACCOUNT_LIFETIME {
                turns.forget_idle();
                last_forgotten = Instant::now();
            }
            let waiting = Vec::from_iter(turns.waiting().cloned());
            // All orders come first, so that a newcomer gets its turn in the very next batch.
            let may_run = tokio::select! {
                biased;
                count = queue.recv_many(&mut orders, usize::MAX), if is_open => {
                    is_open = count > 0;
                    false
                }
                () = self.replica.published.throttle.opening_for(&waiting), if !waiting.is_empty() => true,
                () = sleep_until(next_upkeep.into()) => false,
            };
            for order in orders.drain(..) {
                match order {
                    Order::Run(job) => turns.push(Account::from(&A::author(&job.command)), job),
                    Order::Resign(_done) => self.resign().await,
                    Order::Close(done) => {
                        queue.close();
                        closers.push(done);
                    }
                }
            }
            if may_run || turns.waiting().any(|account| !self.replica.published.throttle.holds(account)) {
                self.batch(&mut turns).await;
            }
        }
        self.resign().await;
        drop(self);
    }

    /// Does what is due between batches, and returns when that will be again.
    async fn keep_up(&mut self) -> Instant {
        let pause = match &mut self.leader {
            Some(leader) => leader.keep_up(&mut self.database, &self.replica).await,
            // A second connection would only wait for this one's lock.
            None => match self.tidy_file().await {
                Ok(true) => Duration::from_millis(20),
                Ok(false) => Duration::from_secs(1),
                Err(error) => {
                    tracing::warn!("cannot delete old history: {error}");
                    Duration::from_secs(60)
                }
            },
        };
        Instant::now() + pause
    }

    async fn tidy_file(&mut self) -> Result<bool> {
        self.disk.look_into_file(&mut self.database.sql).await?;
        self.pruner.step(&mut self.database.sql, &self.storage).await
    }

    async fn resign(&mut self) {
        if let Some(leader) = &mut self.leader {
            leader.resign(&mut self.database).await;
        }
    }

    /// Runs and answers the next jobs. Refusals wait too: one may rest on a change that is then not stored.
    async fn batch(&mut self, turns: &mut Turns<Job<A>>) {
        if self.unsure
            && let Err(error) = self.replica.catch_up(&mut self.database).await
        {
            return fail(turns.drain().into_iter().map(|job| job.client), error.into());
        }

        let (replica, now, is_nearly_full) = (self.replica.clone(), now(), self.disk.is_nearly_full());
        let (base, throttle) = (replica.published.position(), &replica.published.throttle);
        let mut next = Snapshot { revision: base.snapshot.revision + 1, ..Snapshot::clone(&base.snapshot) };
        let (revision, parent_id) = (next.revision, base.commit_id);
        let entry = Entry { revision, commit_id: random_id(), parent_id, changes: String::new() };
        let history = (self.storage.history_days > 0).then_some(now);
        let mut draft = Draft::new(self.database.sql.dialect(), next.format, entry, history);
        let (mut clients, mut results, mut changes, mut charges) = (vec![], vec![], vec![], vec![]);
        let mut flaw = None;
        let mut run = |account: &Account, Job { command, client, .. }: Job<A>| {
            if !client.still_counts() {
                return Duration::ZERO;
            }
            let (start, author, first) = (Instant::now(), A::author(&command), changes.len());
            let may_only_delete = is_nearly_full && *account != Account::Server;
            results.push(self.apply(&mut next, now, command, may_only_delete, &mut changes));
            clients.push(client);
            let bytes =
                draft.add(&author, &changes[first..]).map_err(|error| flaw = Some(error)).unwrap_or(0);
            let records = changes.len() - first;
            charges.push(Charge { account: account.clone(), records, bytes });
            start.elapsed() + COMMIT_TIME_PER_RECORD * records as u32 + COMMIT_TIME_PER_BYTE * bytes as u32
        };
        let mut batch = Batch::default();
        while turns.run_next(&mut batch, |account| throttle.holds(account), &mut run) {}
        if clients.is_empty() {
            return;
        }

        let stored = match flaw {
            Some(error) => Err(error.into()),
            None if changes.is_empty() => self.confirm(base).await,
            None => self.commit(draft, next, changes.clone()).await.inspect(|_| throttle.charge(charges)),
        };
        self.unsure = stored.is_err();
        match stored {
            Ok(snapshot) => {
                SERVER.commands.inc_by(clients.len() as u64);
                let commit = Arc::new(Commit { revision: snapshot.revision, changes });
                for (client, result) in clients.into_iter().zip(results) {
                    client.answer(result, &snapshot, &commit);
                }
            }
            Err(error) => fail(clients.into_iter(), error),
        }
    }

    fn apply(
        &mut self,
        snapshot: &mut Snapshot,
        now: Timestamp,
        command: A::Command,
        may_only_delete: bool,
        changes: &mut Vec<Change>,
    ) -> Ran<A> {
        let run = AssertUnwindSafe(|| {
            let mut txn = Txn::begin(snapshot, now);
            let output = self.rules.apply(&mut txn, command).map_err(Failure::Refused)?;
            txn.changes()
                .try_for_each(|change| format::admit(txn.format, change))
                .map_err(Failure::not_stored)?;
            if may_only_delete && !disk::may_use_reserve(txn.changes()) {
                return Err(Failure::not_stored(Error::NearlyFull));
            }
            let first = changes.len();
            changes.extend(txn.commit());
            Ok((output, first..changes.len()))
        });
        catch_unwind(run).unwrap_or(Err(Failure::Crashed))
    }

    async fn commit(
        &mut self,
        draft: Draft,
        next: Snapshot,
        changes: Vec<Change>,
    ) -> Result<Arc<Snapshot>, CommitError> {
        let start = Instant::now();
        let outcome = self.database.commit(self.leader.as_ref().map_or(0, Leader::id), draft).await;
        self.disk.note_commit(outcome.as_ref().is_err_and(|failure| failure.cause.is_disk_full()));
        let entry = outcome?;
        SERVER.commit_duration_seconds.observe(start.elapsed().as_secs_f64());
        let snapshot = Arc::new(next);
        let position = Position { snapshot: snapshot.clone(), commit_id: entry.commit_id };
        self.replica.published.advance(entry.parent_id, position, changes);
        if let Some(leader) = &self.leader {
            leader.announce(entry);
        }
        Ok(snapshot)
    }

    /// With nothing to commit, nothing has yet shown that the batch ran on the newest state.
    async fn confirm(&mut self, base: Position) -> Result<Arc<Snapshot>, CommitError> {
        let is_alone = self.leader.as_ref().is_none_or(Leader::is_alone);
        let is_base = |head: Head| (head.commit_id, head.format) == (base.commit_id, base.snapshot.format);
        if is_alone || is_base(self.database.head().await?) {
            Ok(base.snapshot)
        } else {
            Err(Error::Overtaken.into())
        }
    }
}

impl<A: Apply> Client<A> {
    /// A command that nobody waits for any more is not run: the client may have sent later ones since.
    fn still_counts(&self) -> bool {
        match self {
            Self::Local(reply) => !reply.is_closed(),
            Self::Peer(origin) => origin.is_in_term_or_decline(),
        }
    }

    fn answer(self, result: Ran<A>, snapshot: &Arc<Snapshot>, commit: &Arc<Commit>) {
        let result = result.map(|(output, own)| (output, commit.changes.len() - own.end));
        match self {
            Self::Peer(origin) => origin.answer(snapshot.revision, result),
            Self::Local(reply) => drop(reply.send(result.map(|(output, later_changes)| Done {
                output,
                snapshot: snapshot.clone(),
                commits: vec![commit.clone()],
                later_changes,
            }))),
        }
    }
}

fn fail<A: Apply>(clients: impl ExactSizeIterator<Item = Client<A>>, error: CommitError) {
    let CommitError { cause, in_doubt } = error;
    if !matches!(cause, Error::Overtaken) {
        SERVER.commands_failed.inc_by(clients.len() as u64);
        tracing::error!("{} commands failed: {cause}", clients.len());
    }
    let cause = Arc::new(cause);
    for client in clients {
        let failure =
            if in_doubt { Failure::InDoubt(cause.clone()) } else { Failure::NotStored(cause.clone()) };
        match client {
            Client::Peer(origin) => origin.answer::<A::Output, _>(0, Err(failure)),
            Client::Local(reply) => drop(reply.send(Err(failure))),
        }
    }
}
