//! All records of one kind.

use std::fmt::{Debug, Display};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use imbl::OrdMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::index::packed;
use crate::work::count_lookup;
use crate::{Change, Delta, Index, Kind, Meta, ProjectId, Snapshot};

/// A record's own indexes, as `indexes!` declares them.
pub trait Indexed {
    type Indexes: Clone + Default + Send + Sync;

    /// Returns how many entries changed.
    fn reindex(indexes: &mut Self::Indexes, id: Uuid, old: Option<&Self>, new: Option<&Self>) -> u64;

    /// The indexes of a whole table, each made in one go.
    fn index_all(records: &[(Uuid, Arc<Self>)]) -> Self::Indexes;
}

/// Something that the store keeps. `tables!` implements this.
pub trait Record:
    Indexed + Clone + PartialEq + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
    type Id: Copy
        + Ord
        + Debug
        + Display
        + From<Uuid>
        + Into<Uuid>
        + Serialize
        + DeserializeOwned
        + Send
        + Sync;
    const KIND: Kind;

    fn id(&self) -> Self::Id;
    fn meta(&self) -> &Meta;
    fn meta_mut(&mut self) -> &mut Meta;
    fn table(snapshot: &Snapshot) -> &Table<Self>;
    fn change(delta: Delta<Self>) -> Change;
    /// The change's old and new record, if it is about this kind.
    fn delta(change: &Change) -> Option<&Delta<Self>>;
}

#[derive(Clone)]
pub struct Table<R: Record> {
    rows: OrdMap<Uuid, Arc<R>>,
    by_project: Index<ProjectId>,
    counts: OrdMap<ProjectId, u64>,
    pub index: R::Indexes,
}

impl<R: Record> Default for Table<R> {
    fn default() -> Self {
        Self {
            rows: OrdMap::new(),
            by_project: Index::default(),
            counts: OrdMap::new(),
            index: Default::default(),
        }
    }
}

impl<R: Record> Table<R> {
    /// As if each had been [set](Self::set), in a fraction of the time and with fuller trees.
    pub(crate) fn of(mut records: Vec<(Uuid, Arc<R>)>) -> Self {
        // Still in the order in which they lie in memory.
        let mut table = Self { index: R::index_all(&records), ..Self::default() };
        let owners = Vec::from_iter(records.iter().map(|(id, record)| (record.meta().project.clone(), *id)));
        let Self { rows, by_project, counts, .. } = &mut table;
        let fill_projects = || {
            owners.iter().for_each(|(project, _)| *counts.entry(project.clone()).or_default() += 1);
            by_project.fill(owners);
        };
        rayon::join(fill_projects, || {
            records.sort_unstable_by_key(|(id, _)| *id);
            rows.extend(packed(records));
        });
        table
    }

    pub fn get(&self, id: R::Id) -> Option<&Arc<R>> {
        count_lookup();
        self.rows.get(&id.into())
    }

    /// Every record, in the order of the ids.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Arc<R>> {
        self.rows.values().inspect(|_| count_lookup())
    }

    /// The records after `id`, which need not exist.
    pub fn after(&self, id: Uuid) -> impl Iterator<Item = &Arc<R>> {
        self.rows.range((Excluded(id), Unbounded)).map(|(_, record)| record).inspect(|_| count_lookup())
    }

    pub fn all_of(&self, ids: impl IntoIterator<Item = impl Into<Uuid>>) -> impl Iterator<Item = &Arc<R>> {
        ids.into_iter().filter_map(|id| self.get(R::Id::from(id.into())))
    }

    pub fn by_project(&self, project: ProjectId) -> impl Iterator<Item = &Arc<R>> {
        self.all_of(self.by_project.ids(project))
    }

    /// Those that have any record.
    pub fn projects(&self) -> impl Iterator<Item = &ProjectId> {
        self.counts.keys()
    }

    pub fn count_of(&self, project: &str) -> u64 {
        self.counts.get(project).copied().unwrap_or(0)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Stores or removes the record with this id, and brings every index along. Returns how many entries changed.
    pub(crate) fn set(&mut self, id: Uuid, new: Option<&Arc<R>>) -> u64 {
        let old = match new {
            Some(new) => self.rows.insert(id, new.clone()),
            None => self.rows.remove(&id),
        };
        let (old, new) = (old.as_deref(), new.map(Arc::as_ref));
        let keys = R::reindex(&mut self.index, id, old, new);

        let [left, joined] = [old, new].map(|record| record.map(|record| record.meta().project.clone()));
        if left == joined {
            return keys;
        }
        if let Some(project) = &left {
            match self.count_of(project) {
                1 => self.counts.remove(project),
                count => self.counts.insert(project.clone(), count - 1),
            };
        }
        if let Some(project) = &joined {
            *self.counts.entry(project.clone()).or_default() += 1;
        }
        keys + self.by_project.replace(id, Vec::from_iter(left), Vec::from_iter(joined))
    }
}

/// For references between records, which the rules keep whole. Ids from users go through [`Table::get`].
impl<R: Record> std::ops::Index<R::Id> for Table<R> {
    type Output = Arc<R>;

    fn index(&self, id: R::Id) -> &Arc<R> {
        self.get(id).unwrap_or_else(|| panic!("a record refers to {} {id}, which is gone", R::KIND))
    }
}
