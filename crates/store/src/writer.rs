//! The task that runs commands and commits them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::SystemTime;

use baryon_model::{Apply, Change, Snapshot, Timestamp, Txn};
use tokio::sync::{mpsc, oneshot};

use crate::database::Database;
use crate::feed::Publisher;
use crate::{Done, Error, Failure};

const MAX_BATCH: usize = 256;

pub(crate) struct Job<A: Apply> {
    pub command: A::Command,
    pub reply: oneshot::Sender<Result<Done<A::Output>, Failure<A::Error>>>,
}

pub(crate) struct Writer<A> {
    database: Database,
    rules: A,
    published: Arc<Publisher>,
    /// A commit failed, and may have reached the disk all the same.
    in_doubt: bool,
}

impl<A: Apply> Writer<A> {
    pub fn new(database: Database, rules: A, published: Arc<Publisher>) -> Self {
        Self { database, rules, published, in_doubt: false }
    }

    pub async fn run(mut self, mut queue: mpsc::Receiver<Job<A>>) {
        let mut jobs = Vec::new();
        while queue.recv_many(&mut jobs, MAX_BATCH).await > 0 {
            let (commands, replies): (Vec<_>, Vec<_>) =
                jobs.drain(..).map(|job| (job.command, job.reply)).unzip();
            match self.batch(commands).await {
                Ok(results) => {
                    replies.into_iter().zip(results).for_each(|(reply, result)| drop(reply.send(result)))
                }
                Err(error) => {
                    tracing::error!("{} commands were not stored: {error}", replies.len());
                    self.in_doubt = true;
                    let error = Arc::new(error);
                    replies
                        .into_iter()
                        .for_each(|reply| drop(reply.send(Err(Failure::NotStored(error.clone())))));
                }
            }
        }
    }

    /// Refusals wait for the commit too: one may rest on a neighbour's change that is then not stored.
    async fn batch(
        &mut self,
        commands: Vec<A::Command>,
    ) -> Result<Vec<Result<Done<A::Output>, Failure<A::Error>>>, Error> {
        if self.in_doubt {
            self.settle_doubt().await?;
        }
        let mut next = Snapshot::clone(&self.published.snapshot());
        let now = now();
        let results: Vec<_> =
            commands.into_iter().map(|command| self.apply(&mut next, now, command)).collect();

        let changes: Vec<Change> =
            results.iter().flatten().flat_map(|(_, changes)| changes).cloned().collect();
        if !changes.is_empty() {
            self.database.commit(next.revision, &changes).await?;
            next.revision += 1;
            self.published.publish(Arc::new(next), Some(changes));
        }
        let snapshot = self.published.snapshot();
        let done = |(output, changes)| Done { output, snapshot: snapshot.clone(), changes };
        Ok(results.into_iter().map(|result| result.map(done)).collect())
    }

    fn apply(
        &mut self,
        snapshot: &mut Snapshot,
        now: Timestamp,
        command: A::Command,
    ) -> Result<(A::Output, Vec<Change>), Failure<A::Error>> {
        let run = AssertUnwindSafe(|| {
            let mut txn = Txn::begin(snapshot, now);
            let output = self.rules.apply(&mut txn, command).map_err(Failure::Refused)?;
            Ok((output, txn.commit()))
        });
        catch_unwind(run).unwrap_or(Err(Failure::Crashed))
    }

    async fn settle_doubt(&mut self) -> Result<(), Error> {
        self.database.reconnect().await?;
        if self.database.head().await?.1 != self.published.snapshot().revision {
            self.published.publish(Arc::new(self.database.load().await?), None);
        }
        self.in_doubt = false;
        Ok(())
    }
}

fn now() -> Timestamp {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Timestamp(since_1970.as_secs().cast_signed())
}
