//! Makes transactions durable, and publishes the snapshots that result.
//!
//! One task does all writing. It takes whatever commands have queued up, runs them one after another on the
//! newest snapshot, and commits them in one SQL transaction, so that a busy server pays for one flush to disk
//! a batch. Nothing is published or answered before that commit is durable. Readers never wait.

mod database;
mod error;
mod feed;
mod writer;

use std::path::Path;
use std::sync::Arc;

use baryon_model::{Apply, Change, Record, Snapshot};
use database::Database;
pub use database::FORMAT;
pub use error::{Error, Failure};
pub use feed::{Commit, Feed, Update};
use tokio::sync::{mpsc, oneshot};
use writer::{Job, Writer};

/// Commands beyond this many wait for room in the queue.
const QUEUE: usize = 1024;

/// A handle on the store. The writer ends when the last one is dropped.
pub struct Store<A: Apply> {
    jobs: mpsc::Sender<Job<A>>,
    published: Arc<feed::Publisher>,
}

impl<A: Apply> Clone for Store<A> {
    fn clone(&self) -> Self {
        Self { jobs: self.jobs.clone(), published: self.published.clone() }
    }
}

/// A command that succeeded and is durable.
pub struct Done<T> {
    pub output: T,
    /// The state after its whole batch.
    pub snapshot: Arc<Snapshot>,
    changes: Vec<Change>,
}

impl<T> Done<T> {
    /// A record as this command left it, whatever later ones in the batch did to it.
    pub fn record<R: Record>(&self, id: R::Id) -> Option<&Arc<R>> {
        match self.changes.iter().rev().filter_map(R::delta).find(|delta| delta.id == id) {
            Some(delta) => delta.new.as_ref(),
            None => R::table(&self.snapshot).get(id),
        }
    }
}

impl<A: Apply> Store<A> {
    /// Opens or creates the SQLite database at `path`, loads it and starts the writer.
    pub async fn open(path: &Path, rules: A) -> Result<Self, Error> {
        let mut database = Database::open(path).await?;
        let published = Arc::new(feed::Publisher::new(database.load().await?));
        let (jobs, queue) = mpsc::channel(QUEUE);
        tokio::spawn(Writer::new(database, rules, published.clone()).run(queue));
        Ok(Self { jobs, published })
    }

    /// The newest durable state.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.published.snapshot()
    }

    /// Every state from now on, with the changes that led to it.
    pub fn follow(&self) -> Feed {
        self.published.follow()
    }

    /// Runs a command, and returns once its result is durable.
    pub async fn submit(&self, command: A::Command) -> Result<Done<A::Output>, Failure<A::Error>> {
        let (reply, answer) = oneshot::channel();
        self.jobs.send(Job { command, reply }).await.map_err(|_| Failure::Crashed)?;
        answer.await.unwrap_or(Err(Failure::Crashed))
    }
}
