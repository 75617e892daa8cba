//! What is peculiar to SQLite.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{Row, Statement, Take, Value};
use crate::error::{Error, Result};

pub fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    // Anything less than FULL would lose the last commits in a power cut. Rare checkpoints copy a busy page once.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 4000")?;
    Ok(connection)
}

pub fn run(connection: &Connection, statement: &Statement, take: &mut Take<'_>) -> Result<u64> {
    let mut prepared = connection.prepare_cached(&statement.sql)?;
    for (position, value) in (1..).zip(&statement.values) {
        match value {
            Value::Number(number) => prepared.raw_bind_parameter(position, number)?,
            Value::Text(text) => prepared.raw_bind_parameter(position, text)?,
        }
    }
    let mut rows = prepared.raw_query();
    while let Some(row) = rows.next()? {
        take(row)?;
    }
    Ok(connection.changes())
}

impl Row for rusqlite::Row<'_> {
    fn number(&self, column: usize) -> Result<i64> {
        Ok(self.get(column)?)
    }

    fn text(&self, column: usize) -> Result<&str> {
        self.get_ref(column)?.as_str().map_err(|cause| Error::unreadable("column", column, cause))
    }
}
