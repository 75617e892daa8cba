//! How back ends learn of changes.

use std::sync::Arc;

use baryon_model::{Change, Format, Snapshot};
use tokio::sync::{broadcast, watch};
use uuid::Uuid;

use crate::pace::Throttle;

/// A follower that falls further behind than this many commits starts over from the snapshot.
const BACKLOG: usize = 1024;

#[derive(Debug)]
pub struct Commit {
    pub revision: u64,
    /// In the order in which they were made. A record comes once for each command that changed it.
    pub changes: Vec<Change>,
}

pub struct Update {
    pub snapshot: Arc<Snapshot>,
    /// All that happened since the last update. Absent if anything may have: then redo everything.
    pub commits: Option<Vec<Arc<Commit>>>,
}

impl Update {
    pub fn changes(&self) -> Option<impl Iterator<Item = &Change>> {
        Some(self.commits.as_ref()?.iter().flat_map(|commit| &commit.changes))
    }
}

/// A snapshot, with its place in the store's history.
#[derive(Clone)]
pub(crate) struct Position {
    pub snapshot: Arc<Snapshot>,
    pub commit_id: i64,
}

/// Holds this server's newest snapshot. Within an epoch, that only ever moves forward.
pub(crate) struct Publisher {
    position: watch::Sender<Position>,
    commits: broadcast::Sender<(Uuid, Arc<Commit>)>,
    pub throttle: Throttle,
}

impl Publisher {
    pub fn new((snapshot, commit_id): (Snapshot, i64)) -> Self {
        let position = watch::Sender::new(Position { snapshot: Arc::new(snapshot), commit_id });
        Self { position, commits: broadcast::Sender::new(BACKLOG), throttle: Throttle::default() }
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.position.borrow().snapshot.clone()
    }

    pub fn position(&self) -> Position {
        self.position.borrow().clone()
    }

    /// Publishes the commit that follows `parent_id`, unless another task has been faster.
    pub fn advance(&self, parent_id: i64, mut next: Position, changes: Vec<Change>) {
        self.position.send_if_modified(|position| {
            let follows = position.commit_id == parent_id;
            if follows {
                if next.snapshot.format < position.snapshot.format {
                    Arc::make_mut(&mut next.snapshot).format = position.snapshot.format;
                }
                // Under the lock, so that a back end's pass covers exactly the changes that were counted before it.
                self.throttle.spend(changes.len());
                // The commit goes first, so that whoever sees a snapshot finds every commit up to it.
                let commit = Commit { revision: next.snapshot.revision, changes };
                let _ = self.commits.send((next.snapshot.epoch, Arc::new(commit)));
                // Swapped, so that the old snapshot is freed after readers are let in again.
                std::mem::swap(position, &mut next);
            }
            follows
        });
    }

    /// Publishes a snapshot that was loaded whole. Followers start over.
    pub fn replace(&self, (snapshot, commit_id): (Snapshot, i64)) {
        let mut next = Position { snapshot: Arc::new(snapshot), commit_id };
        self.position.send_if_modified(|position| {
            let (old, new) = (&position.snapshot, &next.snapshot);
            let is_news = new.epoch != old.epoch || new.revision > old.revision;
            if is_news {
                std::mem::swap(position, &mut next);
            }
            is_news
        });
    }

    /// An upgrade changes the format without a commit. Followers start over.
    pub fn raise_format(&self, epoch: Uuid, format: Format) {
        self.position.send_if_modified(|position| {
            let is_news = position.snapshot.epoch == epoch && position.snapshot.format < format;
            if is_news {
                Arc::make_mut(&mut position.snapshot).format = format;
            }
            is_news
        });
    }

    pub async fn reach(&self, revision: u64) {
        let _ = self.position.subscribe().wait_for(|position| position.snapshot.revision >= revision).await;
    }

    pub fn follow(&self) -> Feed {
        Feed { commits: self.commits.subscribe(), position: self.position.subscribe(), seen: None }
    }
}

pub struct Feed {
    position: watch::Receiver<Position>,
    commits: broadcast::Receiver<(Uuid, Arc<Commit>)>,
    /// The epoch and the revision of the last update.
    seen: Option<(Uuid, u64)>,
}

impl Feed {
    /// The first call returns the present state at once, and later ones wait for a newer. Safe to cancel.
    pub async fn next(&mut self) -> Update {
        if self.seen.is_some() && self.position.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
        self.take()
    }

    /// As [`Self::next`], if that would not wait.
    pub fn try_next(&mut self) -> Option<Update> {
        (self.seen.is_none() || self.position.borrow().has_changed()).then(|| self.take())
    }

    fn take(&mut self) -> Update {
        let snapshot = self.position.borrow_and_update().snapshot.clone();
        let seen = self.seen.replace((snapshot.epoch, snapshot.revision));
        let seen = seen.filter(|(epoch, _)| *epoch == snapshot.epoch);
        let commits = seen.and_then(|(epoch, revision)| self.between(epoch, revision, snapshot.revision));
        Update { snapshot, commits }
    }

    fn between(&mut self, epoch: Uuid, mut seen: u64, newest: u64) -> Option<Vec<Arc<Commit>>> {
        let mut commits = Vec::new();
        while seen < newest {
            match self.commits.try_recv().ok()? {
                (other, commit) if other != epoch || commit.revision <= seen => {}
                (_, commit) if commit.revision == seen + 1 => {
                    seen = commit.revision;
                    commits.push(commit);
                }
                _ => return None,
            }
        }
        (!commits.is_empty()).then_some(commits)
    }
}
