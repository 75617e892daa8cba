//! How back ends learn of changes.

use std::sync::Arc;

use baryon_model::{Change, Snapshot};
use tokio::sync::{broadcast, watch};

/// A follower that falls further behind than this many commits starts over from the snapshot.
const BACKLOG: usize = 1024;

#[derive(Debug)]
pub struct Commit {
    pub revision: u64,
    /// In the order in which they were made. A record may come several times.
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

pub(crate) struct Publisher {
    snapshot: watch::Sender<Arc<Snapshot>>,
    commits: broadcast::Sender<Arc<Commit>>,
}

impl Publisher {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot: watch::Sender::new(Arc::new(snapshot)), commits: broadcast::Sender::new(BACKLOG) }
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.borrow().clone()
    }

    /// Without `changes`, as after a reload, followers start over.
    pub fn publish(&self, snapshot: Arc<Snapshot>, changes: Option<Vec<Change>>) {
        // The commit goes first, so that whoever sees a snapshot finds every commit up to it.
        if let Some(changes) = changes {
            let _ = self.commits.send(Arc::new(Commit { revision: snapshot.revision, changes }));
        }
        self.snapshot.send_replace(snapshot);
    }

    pub fn follow(&self) -> Feed {
        Feed { commits: self.commits.subscribe(), snapshot: self.snapshot.subscribe(), revision: None }
    }
}

pub struct Feed {
    snapshot: watch::Receiver<Arc<Snapshot>>,
    commits: broadcast::Receiver<Arc<Commit>>,
    revision: Option<u64>,
}

impl Feed {
    /// The first call returns the present state at once, and later ones wait for a newer. Safe to cancel.
    pub async fn next(&mut self) -> Update {
        if self.revision.is_some() && self.snapshot.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
        let snapshot = self.snapshot.borrow_and_update().clone();
        let commits =
            self.revision.replace(snapshot.revision).and_then(|seen| self.between(seen, snapshot.revision));
        Update { snapshot, commits }
    }

    fn between(&mut self, mut seen: u64, newest: u64) -> Option<Vec<Arc<Commit>>> {
        let mut commits = Vec::new();
        while seen < newest {
            let commit = self.commits.try_recv().ok()?;
            if commit.revision > seen + 1 {
                return None;
            }
            if commit.revision > seen {
                seen = commit.revision;
                commits.push(commit);
            }
        }
        (!commits.is_empty()).then_some(commits)
    }
}
