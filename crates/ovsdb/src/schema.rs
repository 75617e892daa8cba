//! Which tables and columns a live database has, and their shapes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use crate::{Atom, Datum};

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Schema {
    #[serde(default)]
    pub version: String,
    tables: BTreeMap<String, Table>,
}

#[derive(Debug, Clone, Deserialize)]
struct Table {
    columns: BTreeMap<String, Column>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Value")]
struct Column {
    default: Datum,
    holds_many: bool,
}

impl Schema {
    pub fn has_column(&self, table: &str, column: &str) -> bool {
        self.column(table, column).is_some()
    }

    /// What a column holds when an insert does not name it.
    pub fn default_value(&self, table: &str, column: &str) -> Option<&Datum> {
        Some(&self.column(table, column)?.default)
    }

    pub(crate) fn holds_many(&self, table: &str, column: &str) -> bool {
        self.column(table, column).is_some_and(|column| column.holds_many)
    }

    fn column(&self, table: &str, column: &str) -> Option<&Column> {
        self.tables.get(table)?.columns.get(column)
    }
}

impl From<Value> for Column {
    /// A type is written as `"string"`, `{"key": "string", ...}` or `{"key": {"type": "string", ...}, ...}`.
    fn from(column: Value) -> Self {
        let shape = &column["type"];
        let atom = [shape, &shape["key"], &shape["key"]["type"]].into_iter().find_map(Value::as_str);
        let default = match atom {
            _ if shape.get("value").is_some() => Datum::map::<Atom, Atom>([]),
            _ if shape["min"] == 0 => Datum::EMPTY,
            Some("integer") => 0.into(),
            Some("boolean") => false.into(),
            Some("uuid") => Uuid::nil().into(),
            _ => "".into(),
        };
        Self { default, holds_many: shape.get("max").is_some_and(|max| *max != 1) }
    }
}
