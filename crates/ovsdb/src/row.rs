//! Some or all of the columns of a row.

use std::ops::Index;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use serde_with::{As, Map, Same};

use crate::Datum;

/// `row["column"]` is empty for a column that the row lacks.
// A list, because rows have few columns and replicas have many rows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Row(#[serde(with = "As::<Map<Same, Same>>")] pub(crate) Vec<(CompactString, Datum)>);

impl Row {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with(mut self, column: &str, value: impl Into<Datum>) -> Self {
        *self.entry(column) = value.into();
        self
    }

    /// A column's value, added as empty if the row lacks it.
    pub fn entry(&mut self, column: &str) -> &mut Datum {
        let position = self.0.iter().position(|(name, _)| name == column).unwrap_or_else(|| {
            self.0.push((column.into(), Datum::EMPTY));
            self.0.len() - 1
        });
        &mut self.0[position].1
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, &Datum)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.columns().chain(other.columns()).all(|(column, _)| self[column] == other[column])
    }
}

impl Index<&str> for Row {
    type Output = Datum;

    fn index(&self, column: &str) -> &Datum {
        static EMPTY: Datum = Datum::EMPTY;
        self.0.iter().find(|(name, _)| name == column).map_or(&EMPTY, |(_, value)| value)
    }
}
