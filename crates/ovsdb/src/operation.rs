//! The steps of a transaction (RFC 7047, section 5.2).

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Datum, Row};

/// Made by the functions below. A transaction commits all of its operations or none.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Operation {
    Insert {
        table: &'static str,
        uuid: Uuid,
        row: Row,
    },
    Select {
        table: &'static str,
        r#where: Vec<Condition>,
        columns: &'static [&'static str],
    },
    Update {
        table: &'static str,
        r#where: Vec<Condition>,
        row: Row,
    },
    Mutate {
        table: &'static str,
        r#where: Vec<Condition>,
        mutations: Vec<Mutation>,
    },
    Delete {
        table: &'static str,
        r#where: Vec<Condition>,
    },
    Wait {
        table: &'static str,
        r#where: Vec<Condition>,
        until: &'static str,
        columns: [(); 0],
        rows: [(); 0],
        timeout: u32,
    },
}

impl Operation {
    /// The client chooses the UUID, so any operation of the transaction can refer to the row.
    pub fn insert(table: &'static str, uuid: Uuid, row: Row) -> Self {
        Self::Insert { table, uuid, row }
    }

    pub fn select(table: &'static str, rows: impl Rows, columns: &'static [&'static str]) -> Self {
        Self::Select { table, r#where: rows.conditions(), columns }
    }

    pub fn update(table: &'static str, rows: impl Rows, row: Row) -> Self {
        Self::Update { table, r#where: rows.conditions(), row }
    }

    pub fn mutate(table: &'static str, rows: impl Rows, mutations: impl Into<Vec<Mutation>>) -> Self {
        Self::Mutate { table, r#where: rows.conditions(), mutations: mutations.into() }
    }

    pub fn delete(table: &'static str, rows: impl Rows) -> Self {
        Self::Delete { table, r#where: rows.conditions() }
    }

    /// Fails the transaction unless there is such a row.
    pub fn require(table: &'static str, rows: impl Rows) -> Self {
        Self::Wait { table, r#where: rows.conditions(), until: "!=", columns: [], rows: [], timeout: 0 }
    }
}

/// The rows that an operation is about: one by its [`Uuid`], those that meet a [`Condition`], or `..` for all.
pub trait Rows {
    fn conditions(self) -> Vec<Condition>;
}

impl Rows for Uuid {
    fn conditions(self) -> Vec<Condition> {
        vec![Condition::equals("_uuid", self)]
    }
}

impl Rows for Condition {
    fn conditions(self) -> Vec<Condition> {
        vec![self]
    }
}

impl Rows for std::ops::RangeFull {
    fn conditions(self) -> Vec<Condition> {
        Vec::new()
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Condition(&'static str, &'static str, Datum);

impl Condition {
    pub fn equals(column: &'static str, value: impl Into<Datum>) -> Self {
        Self(column, "==", value.into())
    }

    pub fn differs(column: &'static str, value: impl Into<Datum>) -> Self {
        Self(column, "!=", value.into())
    }

    /// The set has all of these members, or the map all of these pairs.
    pub fn includes(column: &'static str, value: impl Into<Datum>) -> Self {
        Self(column, "includes", value.into())
    }
}

/// A change to a column that does not need to know the rest of its value.
#[derive(Debug, Clone, Serialize)]
pub struct Mutation(&'static str, &'static str, Datum);

impl Mutation {
    /// Adds members to a set, or pairs to a map. A key that is there already keeps its value.
    pub fn insert(column: &'static str, value: impl Into<Datum>) -> Self {
        Self(column, "insert", value.into())
    }

    /// Takes members from a set, or keys from a map.
    pub fn delete(column: &'static str, value: impl Into<Datum>) -> Self {
        Self(column, "delete", value.into())
    }

    pub fn increment(column: &'static str) -> Self {
        Self(column, "+=", 1.into())
    }
}

/// What one operation found.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// Of a select.
    pub rows: Vec<Row>,
    /// How many rows an update, mutate or delete was about.
    pub count: usize,
    pub(crate) error: Option<String>,
    pub(crate) details: String,
}
