//! SQL with `?` for each value. No value is ever written into the text.

use std::borrow::Cow;
use std::iter::repeat_n;

use uuid::Uuid;

use super::Dialect;

/// A statement ends once it has this many rows or bytes. MariaDB takes 16 MiB by default.
const MAX_ROWS: usize = 64;
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Statement {
    pub(super) sql: Cow<'static, str>,
    pub(super) values: Vec<Value>,
}

#[derive(Debug)]
pub enum Value {
    Number(i64),
    Text(String),
}

impl Statement {
    pub fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }
}

impl Dialect {
    pub fn insert<const N: usize>(
        self,
        table: &str,
        columns: [&str; N],
        rows: Vec<[Value; N]>,
    ) -> Vec<Statement> {
        self.insert_then(table, columns, rows, "")
    }

    /// Inserts rows, or sets the last column of those whose key, the first column, is there.
    pub fn upsert<const N: usize>(
        self,
        table: &str,
        columns: [&str; N],
        rows: Vec<[Value; N]>,
    ) -> Vec<Statement> {
        let (key, last) = (columns[0], columns[N - 1]);
        let otherwise = match self {
            Self::MariaDb => format!(" ON DUPLICATE KEY UPDATE {last} = VALUES({last})"),
            _ => format!(" ON CONFLICT ({key}) DO UPDATE SET {last} = excluded.{last}"),
        };
        self.insert_then(table, columns, rows, &otherwise)
    }

    pub fn delete(self, table: &str, key: &str, keys: Vec<[Value; 1]>) -> Vec<Statement> {
        self.for_rows(&format!("DELETE FROM {table} WHERE {key} IN ("), "?", ")", keys)
    }

    fn insert_then<const N: usize>(
        self,
        table: &str,
        columns: [&str; N],
        rows: Vec<[Value; N]>,
        end: &str,
    ) -> Vec<Statement> {
        let start = format!("INSERT INTO {table} ({}) VALUES ", columns.join(", "));
        self.for_rows(&start, &format!("({})", ["?"; N].join(", ")), end, rows)
    }

    /// As few statements as will hold the rows, to save round trips. SQLite has none, and is faster row by row.
    fn for_rows<const N: usize>(
        self,
        start: &str,
        row: &str,
        end: &str,
        rows: Vec<[Value; N]>,
    ) -> Vec<Statement> {
        let max_values = if self == Self::Sqlite { N } else { N * MAX_ROWS };
        let (mut statements, mut rows) = (Vec::new(), rows.into_iter().peekable());
        while rows.peek().is_some() {
            let (mut values, mut bytes) = (Vec::new(), 0);
            while let Some(row) = rows.next_if(|_| values.len() < max_values && bytes < MAX_BYTES) {
                bytes += row.iter().map(Value::size).sum::<usize>();
                values.extend(row);
            }
            let list = Vec::from_iter(repeat_n(row, values.len() / N)).join(", ");
            statements.push(Statement { sql: [start, &list, end].concat().into(), values });
        }
        statements
    }
}

impl Value {
    fn size(&self) -> usize {
        match self {
            Self::Number(number) => size_of_val(number),
            Self::Text(text) => text.len(),
        }
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Number(number.cast_signed())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Uuid> for Value {
    fn from(id: Uuid) -> Self {
        Self::Text(id.into())
    }
}
