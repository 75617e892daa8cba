//! The operations that turn the rows that are there into the planned ones. Does no I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use baryon_ovsdb::{Datum, Mutation, Operation, Replica, Row};
use uuid::Uuid;

use super::inventory::{Inventory, Membership};
use crate::name::label;
use crate::{Key, Name, Planned, Table};

/// One transaction in the making.
pub struct Diff<'a> {
    replica: &'a Replica,
    inventory: &'a Inventory,
    inserted: HashMap<Name, Uuid>,
    operations: Vec<Operation>,
    /// Gathered, so that the server goes through a long list once however many members move.
    moves: BTreeMap<Membership, Moves>,
    edits: usize,
    /// Kept only for a preview.
    pub journal: Option<Vec<(Name, Edit)>>,
}

/// What becomes of a row.
pub enum Edit {
    Insert(Row),
    /// The row as it is, and the columns that change.
    Update(Row, Row),
    Delete,
    Join(Table),
    Leave(Table),
}

#[derive(Default)]
struct Moves {
    joining: Vec<Uuid>,
    leaving: Vec<Uuid>,
}

impl<'a> Diff<'a> {
    pub fn new(replica: &'a Replica, inventory: &'a Inventory) -> Self {
        let (inserted, operations, moves) = Default::default();
        Self { replica, inventory, inserted, operations, moves, edits: 0, journal: None }
    }

    /// Adds what `key` needs, and says whether that is anything.
    ///
    /// If its rows need one that is missing, this adds nothing and returns that name: a port must never exist
    /// without its groups.
    pub fn add(&mut self, key: Key, planned: &[Planned]) -> Result<bool, Name> {
        let needs =
            planned.iter().flat_map(|row| row.references.iter().map(|(_, name)| name).chain(&row.parents));
        for name in needs {
            if self.find(name).is_none() && !planned.iter().any(|row| row.name == *name) {
                return Err(name.clone());
            }
        }
        let before = self.edits;
        let uuids: Vec<Uuid> = planned.iter().map(|row| self.find_or_reserve(&row.name)).collect();
        for (row, &uuid) in planned.iter().zip(&uuids) {
            self.write(row, uuid);
            self.place(row, uuid);
        }
        for (uuid, found) in self.inventory.rows_of(key) {
            if found.certain && !uuids.contains(&uuid) {
                self.note(&found.name, || Edit::Delete);
                self.delete(found.name.table(), uuid);
            }
        }
        Ok(self.edits > before)
    }

    pub fn finish(mut self) -> Vec<Operation> {
        for (Membership { list, parent }, Moves { joining, leaving }) in self.moves {
            let mut mutations = Vec::new();
            if !leaving.is_empty() {
                mutations.push(Mutation::delete(list.column, Datum::set(leaving)));
            }
            if !joining.is_empty() {
                mutations.push(Mutation::insert(list.column, Datum::set(joining)));
                // If it has just been deleted, the members would go without it and nobody would be told.
                self.operations.push(Operation::require(list.parent.as_str(), parent));
            }
            self.operations.push(Operation::mutate(list.parent.as_str(), parent, mutations));
        }
        self.operations
    }

    fn find(&self, name: &Name) -> Option<Uuid> {
        self.inventory.find(name).or_else(|| self.inserted.get(name).copied())
    }

    fn find_or_reserve(&mut self, name: &Name) -> Uuid {
        let reserve = || *self.inserted.entry(name.clone()).or_insert_with(Uuid::new_v4);
        self.inventory.find(name).unwrap_or_else(reserve)
    }

    fn write(&mut self, planned: &Planned, uuid: Uuid) {
        let table = planned.name.table();
        let actual = self.replica.row(table.as_str(), uuid);
        let mut changes = Row::new();
        let keeps_name = actual.is_some() && matches!(planned.name, Name::Localnet(..));
        for column in table.columns().filter(|column| !(keeps_name && *column == "name")) {
            let Some(default) = self.replica.schema().default_value(table.as_str(), column) else { continue };
            let current = actual.map_or(default, |row| &row[column]);
            let reference = planned.references.iter().find(|(name, _)| *name == column);
            let derived = match reference {
                Some((_, target)) => Some(Datum::set(self.find(target))),
                None if column == "external_ids" => with_foreign_labels(&planned.columns[column], current),
                None => None,
            };
            let wanted = derived.as_ref().unwrap_or(&planned.columns[column]);
            let wanted = if wanted.is_empty() { default } else { wanted };
            if wanted != current {
                *changes.entry(column) = wanted.clone();
            }
        }
        match actual {
            None => {
                self.note(&planned.name, || Edit::Insert(changes.clone()));
                self.push(Operation::insert(table.as_str(), uuid, changes));
            }
            Some(_) if changes.is_empty() => {}
            Some(row) => {
                self.note(&planned.name, || Edit::Update(row.clone(), changes.clone()));
                self.push(Operation::update(table.as_str(), uuid, changes));
            }
        }
    }

    fn place(&mut self, planned: &Planned, uuid: Uuid) {
        let membership = |parent: &Name| {
            let list = parent.table().lists().find(|list| list.member == planned.name.table())?;
            Some(Membership { list, parent: self.find(parent)? })
        };
        let wanted: BTreeSet<Membership> = planned.parents.iter().filter_map(membership).collect();
        let current = self.inventory.memberships(uuid);
        for &membership in wanted.iter().filter(|it| !current.contains(it)) {
            if self.inventory.contains(uuid) {
                self.note(&planned.name, || Edit::Join(membership.list.parent));
            }
            self.moves_in(membership).joining.push(uuid);
        }
        for &membership in current.iter().filter(|it| !wanted.contains(it)) {
            if !membership.list.shared || self.inventory.contains(membership.parent) {
                self.note(&planned.name, || Edit::Leave(membership.list.parent));
                self.moves_in(membership).leaving.push(uuid);
            }
        }
    }

    fn delete(&mut self, table: Table, uuid: Uuid) {
        for &membership in self.inventory.memberships(uuid) {
            self.moves_in(membership).leaving.push(uuid);
        }
        self.push(Operation::delete(table.as_str(), uuid));
    }

    fn note(&mut self, name: &Name, edit: impl FnOnce() -> Edit) {
        if let Some(journal) = &mut self.journal {
            journal.push((name.clone(), edit()));
        }
    }

    fn push(&mut self, operation: Operation) {
        self.edits += 1;
        self.operations.push(operation);
    }

    fn moves_in(&mut self, membership: Membership) -> &mut Moves {
        self.edits += 1;
        self.moves.entry(membership).or_default()
    }
}

/// The planned labels and those of other tools, if there are any.
fn with_foreign_labels(planned: &Datum, current: &Datum) -> Option<Datum> {
    let is_foreign = |key| planned.get(key).is_none() && !label::is_ours(key);
    let mut foreign = current.pairs().filter(|(key, _)| is_foreign(key)).peekable();
    foreign.peek()?;
    Some(Datum::map(foreign.chain(planned.pairs())))
}
