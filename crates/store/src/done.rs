//! A command that succeeded, and the way back to the state that it left.

use std::sync::Arc;

use baryon_model::{Change, Snapshot};
use uuid::Uuid;

use crate::Commit;

/// A command that succeeded and is durable.
pub struct Done<T> {
    pub output: T,
    /// The state after its whole batch, or a later one.
    pub snapshot: Arc<Snapshot>,
    /// The last ones that led to `snapshot`.
    pub(crate) commits: Vec<Arc<Commit>>,
    /// How many changes at the end of `commits` were made by later commands.
    pub(crate) later_changes: usize,
}

impl<T> Done<T> {
    /// Whether a later command has changed any of these records in `snapshot`.
    pub fn is_overtaken(&self, is_meant: impl Fn(Uuid) -> bool) -> bool {
        self.newest_first().any(|change| is_meant(change.key().1))
    }

    /// The state just after this command. It is made on demand, since one for each command would slow the writer.
    pub fn own_snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::clone(&self.snapshot);
        self.newest_first().for_each(|change| snapshot.undo(change));
        snapshot
    }

    fn newest_first(&self) -> impl Iterator<Item = &Change> {
        self.commits.iter().flat_map(|commit| &commit.changes).rev().take(self.later_changes)
    }
}
