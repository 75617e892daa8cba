//! The one door through which a snapshot changes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::work::json_bytes;
use crate::{Change, Kind, ProjectId, Record, Snapshot, Text, Timestamp, Work, lookups};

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
    /// As it was then. Release 0.1 kept none.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub user_name: Text,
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
    /// One for each record, however often it is written, in the order of their first writes.
    changes: Vec<Change>,
    /// Where each record's change is.
    places: HashMap<(Kind, Uuid), usize>,
    work: Work,
    lookups_before: u64,
    counts_bytes: bool,
}

impl<'a> Txn<'a> {
    pub fn begin(snapshot: &'a mut Snapshot, now: Timestamp) -> Self {
        let (changes, places, work) = Default::default();
        Self { snapshot, now, changes, places, work, lookups_before: lookups(), counts_bytes: false }
    }

    /// Has [`Work::bytes`] counted, which takes as long as writing the records out once more.
    pub fn count_bytes(&mut self) {
        self.counts_bytes = true;
    }

    pub fn work(&self) -> Work {
        Work { lookups: lookups() - self.lookups_before, ..self.work }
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
        if !self.has_changed::<R>(id) {
            self.write(R::clone(&R::table(self)[id]));
        }
    }

    pub fn remove<R: Record>(&mut self, id: R::Id) {
        if let Some(old) = R::table(self).get(id).cloned() {
            self.work.removals += 1;
            self.record(Delta { id, old: Some(old), new: None });
        }
    }

    /// Each record that differs so far, as it was when the transaction began and as it is now.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| has_effect(change))
    }

    pub fn commit(mut self) -> Vec<Change> {
        self.changes.retain(has_effect);
        std::mem::take(&mut self.changes)
    }

    fn has_changed<R: Record>(&self, id: R::Id) -> bool {
        self.places.contains_key(&(R::KIND, id.into()))
    }

    /// A record's revision number rises once in a transaction.
    fn write<R: Record>(&mut self, mut record: R) {
        let id = record.id();
        let old = R::table(self).get(id).cloned();
        let (revision, created_at) =
            old.as_ref().map_or((0, self.now), |old| (old.meta().revision, old.meta().created_at));
        let meta = record.meta_mut();
        meta.revision = revision + u64::from(!self.has_changed::<R>(id));
        meta.created_at = created_at;
        meta.updated_at = self.now;
        self.work.writes += 1;
        if self.counts_bytes && self.work.writes > Work::SMALL {
            self.work.bytes += json_bytes(&record);
        }
        // The lists of a new record have grown with room to spare, and a clone's have none.
        let record = if old.is_none() { record.clone() } else { record };
        self.work.keys += self.record(Delta { id, old, new: Some(Arc::new(record)) });
    }

    /// Returns how many index entries changed.
    fn record<R: Record>(&mut self, delta: Delta<R>) -> u64 {
        let keys = self.snapshot.apply(&R::change(delta.clone()));
        match self.places.entry((R::KIND, delta.id.into())) {
            Entry::Occupied(place) => {
                let change = &mut self.changes[*place.get()];
                *change = change.followed_by(&R::change(delta));
            }
            Entry::Vacant(place) => {
                place.insert(self.changes.len());
                self.changes.push(R::change(delta));
            }
        }
        keys
    }
}

/// False for a record that one transaction both made and removed.
fn has_effect(change: &Change) -> bool {
    change.before().is_some() || change.after().is_some()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AddressGroup, Meta};

    fn group(id: u128, name: &str) -> AddressGroup {
        AddressGroup { id: Uuid::from_u128(id).into(), meta: Meta::of("p").named(name), addresses: [].into() }
    }

    #[test]
    fn a_record_has_one_change_however_often_it_is_written() {
        let mut cloud = Snapshot::default();
        let mut txn = Txn::begin(&mut cloud, Timestamp(1));
        txn.put(group(1, "first"));
        txn.commit();

        let mut txn = Txn::begin(&mut cloud, Timestamp(2));
        txn.put(group(2, "short-lived"));
        (0..100).for_each(|turn| txn.put(group(1, &turn.to_string())));
        txn.remove::<AddressGroup>(group(2, "").id);
        let changes = txn.commit();
        let sides = changes.iter().filter_map(AddressGroup::delta).flat_map(Delta::sides);
        let sides = Vec::from_iter(sides.map(|side| (side.meta.name.as_str(), side.meta.revision)));
        assert_eq!((changes.len(), sides), (1, vec![("first", 1), ("99", 2)]));
    }
}
