//! Which rows of the replica are Baryon's, and who lists them. Kept up at the cost of each change's size.

use std::collections::{BTreeSet, HashMap};

use baryon_ovsdb::{Change, Edit, Replica, Row};
use uuid::Uuid;

use crate::name::Recognised;
use crate::table::List;
use crate::{Key, Name, Table};

/// One row's place in a list of another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Membership {
    pub list: &'static List,
    pub parent: Uuid,
}

#[derive(Default)]
pub struct Inventory {
    rows: HashMap<Uuid, Recognised>,
    /// Oldest first, so that a duplicate never displaces the row in use.
    by_key: HashMap<Key, Vec<Uuid>>,
    memberships: HashMap<Uuid, Vec<Membership>>,
}

impl Inventory {
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.by_key.keys().copied()
    }

    pub fn rows_of(&self, key: Key) -> impl Iterator<Item = (Uuid, &Recognised)> {
        self.by_key.get(&key).into_iter().flatten().map(|uuid| (*uuid, &self.rows[uuid]))
    }

    pub fn find(&self, name: &Name) -> Option<Uuid> {
        self.rows_of(name.key()).find(|(_, row)| row.name == *name).map(|(uuid, _)| uuid)
    }

    pub fn contains(&self, uuid: Uuid) -> bool {
        self.rows.contains_key(&uuid)
    }

    pub fn memberships(&self, uuid: Uuid) -> &[Membership] {
        self.memberships.get(&uuid).map_or(&[], Vec::as_slice)
    }

    /// Takes in changes that `replica` already shows, and returns the keys whose rows they touched.
    pub fn update(&mut self, replica: &Replica, changes: &[Change]) -> Vec<Key> {
        let mut touched = BTreeSet::new();
        let mut renamed = false;
        for change in changes {
            let Ok(table) = change.table.parse::<Table>() else { continue };
            touched.insert((table, change.uuid));
            let (left, joined) = match &change.edit {
                Edit::Inserted => (None, replica.row(change.table, change.uuid)),
                Edit::Modified { removed, added } => (Some(removed), Some(added)),
                Edit::Deleted(row) => (Some(row), None),
            };
            for (member, membership) in members(table, change.uuid, left) {
                remove_from(&mut self.memberships, member, membership);
                touched.insert((membership.list.member, member));
            }
            for (member, membership) in members(table, change.uuid, joined) {
                self.join(member, membership);
                touched.insert((membership.list.member, member));
            }
        }
        let mut keys = Vec::new();
        // In the tables' order, because some rows are known by their parent.
        for (table, uuid) in touched {
            let row = replica.row(table.as_str(), uuid);
            let parent = self.memberships(uuid).iter().find_map(|it| self.rows.get(&it.parent));
            let new = row.and_then(|row| Name::recognise(table, row, parent.map(|parent| &parent.name)));
            let new_name = new.as_ref().map(|new| new.name.clone());
            let old_name = self.set(uuid, new);
            renamed |= row.is_some() && old_name.is_some() && old_name != new_name;
            keys.extend(old_name.iter().chain(&new_name).map(Name::key));
        }
        if renamed {
            // Any row may refer to it. That is rare enough not to keep an index for.
            keys.extend(self.keys());
        }
        keys
    }

    /// Returns the name that the row had.
    fn set(&mut self, uuid: Uuid, new: Option<Recognised>) -> Option<Name> {
        let new_key = new.as_ref().map(|new| new.name.key());
        let old = match new {
            Some(new) => self.rows.insert(uuid, new),
            None => self.rows.remove(&uuid),
        };
        let old_key = old.as_ref().map(|old| old.name.key());
        if old_key != new_key {
            if let Some(key) = old_key {
                remove_from(&mut self.by_key, key, uuid);
            }
            if let Some(key) = new_key {
                self.by_key.entry(key).or_default().push(uuid);
            }
        }
        old.map(|old| old.name)
    }

    fn join(&mut self, member: Uuid, membership: Membership) {
        let memberships = self.memberships.entry(member).or_default();
        if !memberships.contains(&membership) {
            memberships.push(membership);
        }
    }
}

fn members(table: Table, parent: Uuid, row: Option<&Row>) -> impl Iterator<Item = (Uuid, Membership)> {
    let lists = row.into_iter().flat_map(move |row| table.lists().map(move |list| (list, &row[list.column])));
    lists.flat_map(move |(list, members)| {
        members.uuids().map(move |member| (member, Membership { list, parent }))
    })
}

fn remove_from<K: Eq + std::hash::Hash, V: PartialEq>(map: &mut HashMap<K, Vec<V>>, key: K, value: V) {
    if let Some(values) = map.get_mut(&key) {
        values.retain(|other| *other != value);
        if values.is_empty() {
            map.remove(&key);
        }
    }
}
