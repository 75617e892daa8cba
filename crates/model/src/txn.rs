//! The one door through which a snapshot changes.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Change, ProjectId, Record, Snapshot, Text, Timestamp};

/// A record before and after a change. At least one side is there.
#[derive(Debug, Clone)]
pub struct Delta<R: Record> {
    pub id: R::Id,
    pub old: Option<Arc<R>>,
    pub new: Option<Arc<R>>,
}

impl<R: Record> Delta<R> {
    pub(crate) fn created(record: Arc<R>) -> Self {
        Self { id: record.id(), old: None, new: Some(record) }
    }

    /// The old and the new record, as far as they exist.
    pub fn sides(&self) -> impl Iterator<Item = &R> {
        self.old.iter().chain(&self.new).map(Arc::as_ref)
    }

    /// Whether `part` of the record came, went or changed.
    pub fn alters<'a, T: PartialEq>(&'a self, part: impl Fn(&'a R) -> T) -> bool {
        self.old.as_deref().map(&part) != self.new.as_deref().map(&part)
    }
}

/// Who asked for a change, for the history. All is empty for the server's own work.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub user: Text,
    pub project: ProjectId,
    pub request_id: Text,
}

/// What the store needs from the business rules. Commands and their results travel between servers.
pub trait Apply: Send + Sync + 'static {
    type Command: Serialize + DeserializeOwned + Send;
    type Output: Serialize + DeserializeOwned + Send;
    type Error: Serialize + DeserializeOwned + Send;

    fn author(command: &Self::Command) -> Author;

    fn apply(&mut self, txn: &mut Txn<'_>, command: Self::Command) -> Result<Self::Output, Self::Error>;
}

/// Changes to a snapshot that are undone unless [`commit`](Self::commit) is reached, also after a panic.
pub struct Txn<'a> {
    snapshot: &'a mut Snapshot,
    now: Timestamp,
    changes: Vec<Change>,
    /// A record's revision number rises once in a transaction, however often it is written.
    revised: HashSet<Uuid>,
}

impl<'a> Txn<'a> {
    pub fn begin(snapshot: &'a mut Snapshot, now: Timestamp) -> Self {
        Self { snapshot, now, changes: Vec::new(), revised: HashSet::new() }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Creates or replaces a record, and keeps its times and revision number. Writing it unchanged does nothing.
    pub fn put<R: Record>(&mut self, record: R) {
        if R::table(self).get(record.id()).is_none_or(|old| **old != record) {
            self.write(record);
        }
    }

    /// Changes a record that exists.
    pub fn edit<R: Record>(&mut self, id: R::Id, edit: impl FnOnce(&mut R)) {
        let mut record = R::clone(&R::table(self)[id]);
        edit(&mut record);
        self.put(record);
    }

    /// Raises a record's revision number, because something that users see as part of it changed.
    pub fn touch<R: Record>(&mut self, id: R::Id) {
        if !self.revised.contains(&id.into()) {
            self.write(R::clone(&R::table(self)[id]));
        }
    }

    pub fn remove<R: Record>(&mut self, id: R::Id) {
        if let Some(old) = R::table(self).get(id).cloned() {
            self.record(Delta { id, old: Some(old), new: None });
        }
    }

    /// What has been done so far, in order.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn commit(mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    fn write<R: Record>(&mut self, mut record: R) {
        let id = record.id();
        let old = R::table(self).get(id).cloned();
        let (revision, created_at) =
            old.as_ref().map_or((0, self.now), |old| (old.meta().revision, old.meta().created_at));
        let meta = record.meta_mut();
        meta.revision = revision + u64::from(self.revised.insert(id.into()));
        meta.created_at = created_at;
        meta.updated_at = self.now;
        self.record(Delta { id, old, new: Some(Arc::new(record)) });
    }

    fn record<R: Record>(&mut self, delta: Delta<R>) {
        let change = R::change(delta);
        self.snapshot.apply(&change);
        self.changes.push(change);
    }
}

impl Deref for Txn<'_> {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        self.snapshot
    }
}

impl Drop for Txn<'_> {
    fn drop(&mut self) {
        while let Some(change) = self.changes.pop() {
            self.snapshot.undo(&change);
        }
    }
}
