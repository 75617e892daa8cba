//! Keeps this server's snapshot up with what others have committed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use baryon_model::{Change, Snapshot};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

use crate::database::{Database, Head};
use crate::error::Result;
use crate::feed::{Position, Publisher};
use crate::log::Entry;

/// A commit that the head names is usually on its way here already, from the writer or from the leader.
const ON_ITS_WAY: Duration = Duration::from_millis(5);

pub struct Replica {
    pub published: Publisher,
    /// Lets one task at a time read the log or reload.
    turn: Mutex<()>,
    /// When the head was last read.
    checked: watch::Sender<Instant>,
}

impl Replica {
    pub async fn load(database: &mut Database) -> Result<Self> {
        let published = Publisher::new(database.load().await?);
        Ok(Self { published, turn: Mutex::new(()), checked: watch::Sender::new(Instant::now()) })
    }

    /// The time since the database last answered.
    pub fn age(&self) -> Duration {
        self.checked.borrow().elapsed()
    }

    /// Returns once all that was committed before the call is published, with the head that it found.
    pub async fn catch_up(&self, database: &mut Database) -> Result<Head> {
        let known = self.published.position();
        let head = database.head().await?;
        self.checked.send_replace(Instant::now());
        self.published.raise_format(head.epoch, head.format);
        if head.commit_id == known.commit_id {
            return Ok(head);
        }
        let is_ahead = head.epoch == known.snapshot.epoch && head.revision > known.snapshot.revision;
        if is_ahead && timeout(ON_ITS_WAY, self.published.reach(head.revision)).await.is_ok() {
            return Ok(head);
        }
        let _turn = self.turn.lock().await;
        self.fetch(database).await
    }

    /// Publishes an entry's results, if it is the next one. Returns whether it was.
    pub fn replay(&self, entry: &Entry, results: &[Change]) -> bool {
        let known = self.published.position();
        if entry.parent_id != known.commit_id {
            return false;
        }
        let mut snapshot = Snapshot { revision: entry.revision, ..Snapshot::clone(&known.snapshot) };
        let changes = results.iter().map(|result| snapshot.replay(result)).collect();
        let next = Position { snapshot: Arc::new(snapshot), commit_id: entry.commit_id };
        self.published.advance(entry.parent_id, next, changes);
        true
    }

    async fn fetch(&self, database: &mut Database) -> Result<Head> {
        // The position is taken first, so a head that is not past it has lost something.
        let known = self.published.position();
        let head = database.head().await?;
        if head.commit_id == known.commit_id {
            return Ok(head);
        }
        let state = if head.epoch != known.snapshot.epoch {
            ReplicaState::Behind
        } else if head.revision <= known.snapshot.revision {
            ReplicaState::Diverged
        } else {
            self.read_log(database, head.revision).await?
        };
        match state {
            ReplicaState::Current => return Ok(head),
            ReplicaState::Behind => {
                tracing::info!("reloading: the log does not lead to revision {}", head.revision)
            }
            ReplicaState::Diverged => {
                tracing::error!("reloading: the database has lost revision {}", known.snapshot.revision);
                database.end_epoch(head.epoch).await?;
            }
        }
        self.published.replace(database.load().await?);
        Ok(head)
    }

    async fn read_log(&self, database: &mut Database, goal: u64) -> Result<ReplicaState> {
        let mut entries = Vec::new().into_iter();
        loop {
            let known = self.published.position();
            let revision = known.snapshot.revision;
            if revision >= goal {
                return Ok(ReplicaState::Current);
            }
            let mut next = entries.find(|entry: &Entry| entry.revision > revision);
            if next.is_none() {
                entries = database.log_after(revision).await?.into_iter();
                next = entries.next();
            }
            match next.filter(|entry| entry.revision == revision + 1) {
                Some(entry) if entry.parent_id != known.commit_id => return Ok(ReplicaState::Diverged),
                Some(entry) if !entry.changes.is_empty() => self.replay(&entry, &entry.results()?),
                _ => return Ok(ReplicaState::Behind),
            };
        }
    }
}

enum ReplicaState {
    Current,
    /// The log cannot bring this server up to date.
    Behind,
    /// This server has a commit that the database lacks, as after a failover to a lagging standby.
    Diverged,
}
