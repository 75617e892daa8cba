//! A local copy of the monitored rows, and the changes to it.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use uuid::Uuid;

use crate::{Datum, Monitor, Row, Schema};

/// The body of an `update2` notification: by table, then by row.
pub(crate) type Updates = HashMap<String, HashMap<Uuid, Update>>;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Update {
    Initial(Row),
    Insert(Row),
    Modify(Row),
    Delete(()),
}

#[derive(Debug, Clone)]
pub struct Change {
    pub table: &'static str,
    pub uuid: Uuid,
    pub edit: Edit,
}

/// An edit is as big as what changed, however big the row is, so owners can keep indexes cheaply.
#[derive(Debug, Clone)]
pub enum Edit {
    Inserted,
    /// The values, set members and map pairs that the row lost and gained.
    Modified {
        removed: Row,
        added: Row,
    },
    Deleted(Row),
}

#[derive(Debug, Default)]
pub struct Replica {
    schema: Schema,
    tables: BTreeMap<&'static str, Table>,
    changes: Vec<Change>,
}

#[derive(Debug)]
struct Table {
    columns: Vec<&'static str>,
    rows: HashMap<Uuid, Row>,
}

impl Replica {
    pub(crate) fn new(schema: Schema) -> Self {
        Self { schema, ..Self::default() }
    }

    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub fn row(&self, table: &str, uuid: Uuid) -> Option<&Row> {
        self.tables.get(table)?.rows.get(&uuid)
    }

    /// In no particular order.
    pub fn rows(&self, table: &str) -> impl Iterator<Item = (Uuid, &Row)> + use<'_> {
        self.tables.get(table).into_iter().flat_map(|table| &table.rows).map(|(uuid, row)| (*uuid, row))
    }

    /// A column of a table that has one row at most, such as `NB_Global`. Empty if it has none.
    pub fn global(&self, table: &str, column: &str) -> &Datum {
        static EMPTY: Datum = Datum::EMPTY;
        self.rows(table).next().map_or(&EMPTY, |(_, row)| &row[column])
    }

    pub(crate) fn add_table(&mut self, monitor: &Monitor) {
        self.tables.insert(monitor.table, Table { columns: monitor.columns.clone(), rows: HashMap::new() });
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub(crate) fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    pub(crate) fn apply(&mut self, mut updates: Updates) {
        for (&name, table) in &mut self.tables {
            for (uuid, update) in updates.remove(name).unwrap_or_default() {
                let edit = match update {
                    Update::Initial(row) | Update::Insert(row) => {
                        table.rows.insert(uuid, with_defaults(row, &self.schema, name, &table.columns));
                        Some(Edit::Inserted)
                    }
                    Update::Modify(difference) => {
                        table.rows.get_mut(&uuid).map(|row| modify(row, difference, &self.schema, name))
                    }
                    Update::Delete(()) => table.rows.remove(&uuid).map(Edit::Deleted),
                };
                self.changes.extend(edit.map(|edit| Change { table: name, uuid, edit }));
            }
        }
    }
}

/// The server leaves out the columns that have their default value.
fn with_defaults(mut row: Row, schema: &Schema, table: &str, columns: &[&str]) -> Row {
    for &column in columns {
        if let Some(default) = schema.default_value(table, column)
            && !default.is_empty()
            && row[column].is_empty()
        {
            *row.entry(column) = default.clone();
        }
    }
    row
}

/// The server sends the new value of a column that holds one at most, and only the difference for the others.
fn modify(row: &mut Row, difference: Row, schema: &Schema, table: &str) -> Edit {
    let (mut removed, mut added) = (Row::new(), Row::new());
    for (column, value) in difference.0 {
        let current = row.entry(&column);
        (*removed.entry(&column), *added.entry(&column)) = if schema.holds_many(table, &column) {
            current.toggle(value)
        } else {
            (std::mem::replace(current, value.clone()), value)
        };
    }
    Edit::Modified { removed, added }
}
