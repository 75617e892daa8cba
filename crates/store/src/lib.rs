//! Makes transactions durable, and publishes the snapshots that result.
//!
//! One thread does all of a server's writing. It takes a batch of commands, each project in its turn (`turns`), runs
//! them one after another on the newest snapshot, and commits them in one SQL transaction, so that a busy server pays
//! for one flush to disk a batch. Nothing is published or answered before that commit is durable. Readers never wait.
//!
//! Any number of servers may share PostgreSQL or MariaDB. The commit alone keeps that safe (`database/commit`),
//! and `cluster` makes it fast.

pub mod backup;
mod cluster;
mod database;
mod disk;
mod done;
mod error;
mod feed;
mod format;
mod heartbeats;
mod history;
pub mod import;
mod integrity;
mod log;
mod pace;
mod queue;
mod release;
mod replica;
mod sql;
mod turns;
mod writer;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use baryon_config::Storage;
use baryon_model::{Apply, Snapshot, Timestamp};
use cluster::Cluster;
pub use cluster::{Member, Status, status};
use database::Database;
use disk::Disk;
pub use done::Done;
pub use error::{Error, Failure};
pub use feed::{Commit, Feed, Update};
pub use heartbeats::Heartbeats;
pub use history::Event;
pub use integrity::{Checked, check};
pub use pace::{LEAD, Pace};
use queue::Queue;
pub use release::{Release, Upgrade, upgrade};
use replica::Replica;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use uuid::Uuid;
use writer::{Order, Writer};

/// Commands beyond this many are turned away.
const QUEUE: usize = 4096;

pub type Outcome<A> = Result<Done<<A as Apply>::Output>, Failure<<A as Apply>::Error>>;

/// A handle on the store. The writer ends when the last one is dropped.
pub struct Store<A: Apply>(Arc<Parts<A>>);

struct Parts<A: Apply> {
    storage: Storage,
    queue: Queue<A>,
    replica: Arc<Replica>,
    heartbeats: Arc<Heartbeats>,
    disk: Arc<Disk>,
    /// Absent with SQLite, where this server is the only one.
    cluster: Option<Cluster<A>>,
}

impl<A: Apply> Clone for Store<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Apply> Store<A> {
    /// Opens or creates the store, loads it, joins the other servers and starts the writer.
    pub async fn open(storage: &Storage, rules: A) -> Result<Self, Error> {
        Self::open_as(Release::THIS, storage, rules).await
    }

    /// As [`Self::open`], in the part of any release, so that upgrades can be rehearsed.
    pub async fn open_as(release: Release, storage: &Storage, rules: A) -> Result<Self, Error> {
        let (storage, tasks) = (storage.clone(), Handle::current());
        let (opened, outcome) = oneshot::channel();
        let write = async move {
            let (queue, orders) = Queue::new();
            match Self::assemble(release, storage, rules, queue, tasks).await {
                Ok((store, writer)) => {
                    drop(opened.send(Ok(store)));
                    writer.run(orders).await;
                }
                Err(error) => drop(opened.send(Err(error))),
            }
        };
        on_thread("writer", write)?;
        outcome.await.unwrap_or(Err(Error::Closed))
    }

    async fn assemble(
        release: Release,
        storage: Storage,
        rules: A,
        queue: Queue<A>,
        tasks: Handle,
    ) -> Result<(Self, Writer<A>), Error> {
        let (heartbeats, mut attempts) = (Arc::<Heartbeats>::default(), 1..8_u32);
        let connect = || async {
            let mut database = Database::open(&storage, release).await?;
            let replica = Arc::new(Replica::load(&mut database).await?);
            let mut joined = None;
            if storage.connection.server().is_some() {
                joined = Some(
                    Cluster::join(&storage, &mut database, &replica, &heartbeats, &queue, &tasks).await?,
                );
            }
            Ok::<_, Error>((database, replica, joined.unzip()))
        };
        // Servers that start together trip over each other's new tables, and one of them gets through.
        let (database, replica, (cluster, leader)) = loop {
            match (connect().await, attempts.next()) {
                (Err(error), Some(attempt)) if error.may_be_a_conflict() => {
                    tokio::time::sleep(Duration::from_millis(50) * attempt).await;
                }
                (outcome, _) => break outcome?,
            }
        };
        let (disk, pruner) = (Arc::new(Disk::of(&storage.connection)), Default::default());
        let parts = Parts {
            storage: storage.clone(),
            queue,
            replica: replica.clone(),
            heartbeats,
            disk: disk.clone(),
            cluster,
        };
        Ok((
            Self(Arc::new(parts)),
            Writer { rules, storage, database, replica, disk, pruner, leader, unsure: false },
        ))
    }

    /// The newest durable state that this server knows of.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.0.replica.published.snapshot()
    }

    /// A state with every change that any server answered before this call. Fails without the database.
    pub async fn fresh_snapshot(&self) -> Result<Arc<Snapshot>, Arc<Error>> {
        if self.0.queue.is_closed() {
            return Err(Error::Closed.into());
        }
        if let Some(cluster) = &self.0.cluster {
            cluster.refresh().await?;
        }
        Ok(self.snapshot())
    }

    /// Whether the database has answered lately.
    pub fn is_in_touch(&self) -> bool {
        self.0.cluster.is_none() || self.0.replica.age() < self.0.storage.lease_time * 2
    }

    /// Whether the database's disk is too full for changes.
    pub fn is_out_of_space(&self) -> bool {
        self.0.disk.is_nearly_full() || self.0.disk.has_refused_lately()
    }

    /// Whether any other server may share the database.
    pub fn has_peers(&self) -> bool {
        self.0.cluster.as_ref().is_some_and(|cluster| !cluster.is_alone())
    }

    /// Those that share the database, this one included. With SQLite there is no such list.
    pub async fn servers(&self) -> Result<Option<Vec<Member>>, Error> {
        let Some(_) = self.0.cluster else { return Ok(None) };
        Ok(Some(status(&self.0.storage).await?.servers))
    }

    /// Every state from now on, with the changes that led to it.
    pub fn follow(&self) -> Feed {
        self.0.replica.published.follow()
    }

    /// Has writes keep pace with a back end. Only the leader calls this, and for one back end.
    pub fn set_pace(&self) -> Pace {
        self.0.replica.published.throttle.engage()
    }

    /// Runs a command, and returns once its result is durable. If dropped, it may or may not run.
    pub async fn submit(&self, command: A::Command) -> Outcome<A> {
        match &self.0.cluster {
            Some(cluster) => cluster.submit(command).await,
            None => self.0.queue.run(command).await,
        }
    }

    /// Whether this is the server that should do what only one may.
    pub fn is_leading(&self) -> bool {
        self.0.cluster.as_ref().is_none_or(Cluster::is_leading)
    }

    /// Starts `job` whenever this server takes the lead, and drops it when it loses it, until the job ends.
    ///
    /// A server that was paused may take a step before it notices, so the job's effects need a fence of their own.
    pub async fn while_leading<F: Future>(&self, mut job: impl FnMut() -> F) -> F::Output {
        match &self.0.cluster {
            Some(cluster) => cluster.while_leading(job).await,
            None => job().await,
        }
    }

    pub fn heartbeats(&self) -> &Heartbeats {
        &self.0.heartbeats
    }

    /// The last `limit` changes of a record, the oldest first. The record may be gone.
    pub async fn history(&self, id: Uuid, limit: u32) -> Result<Vec<Event>, Error> {
        let mut database = Database::new(&self.0.storage);
        apart(async move { history::of(&mut database.sql, id, limit).await }).await
    }

    /// Returns if a bug has ended the writer, or a task that works with the other servers.
    pub async fn failure(&self) {
        match &self.0.cluster {
            Some(cluster) => tokio::select! {
                () = self.0.queue.closed() => {}
                () = cluster.failure() => {}
            },
            None => self.0.queue.closed().await,
        }
    }

    /// Hands the lead to another server, for good. This one still reads and writes.
    pub async fn resign(&self) {
        self.0.queue.order(Order::Resign).await;
    }

    /// Answers the commands that are queued, and lets go of the database. Later commands fail.
    pub async fn close(&self) {
        self.resign().await;
        if let Some(cluster) = &self.0.cluster {
            cluster.leave().await;
        }
        self.0.queue.order(Order::Close).await;
    }
}

/// Runs work on a thread and a runtime of its own, because rules and SQLite both block.
fn on_thread(name: &str, work: impl Future<Output = ()> + Send + 'static) -> Result<(), Error> {
    let run =
        move || Builder::new_current_thread().enable_all().build().map(|runtime| runtime.block_on(work));
    std::thread::Builder::new().name(name.into()).spawn(run)?;
    Ok(())
}

/// As [`on_thread`], and waits for the result.
async fn apart<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    let (done, outcome) = oneshot::channel();
    on_thread("database", async move { drop(done.send(work.await)) })?;
    outcome.await.unwrap_or(Err(Error::Closed))
}

/// The clock that records and heartbeats go by.
pub fn now() -> Timestamp {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Timestamp(since_1970.as_secs().cast_signed())
}

/// Positive, because 0 stands for nobody.
fn random_id() -> i64 {
    let (high, low) = Uuid::new_v4().as_u64_pair();
    ((high ^ low) >> 1).cast_signed().max(1)
}
