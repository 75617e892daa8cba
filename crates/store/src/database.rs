//! The SQL: one table of records as JSON, and one row that names the revision and the format.
//!
//! The statements keep to what SQLite, PostgreSQL and MariaDB have in common.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use baryon_model::{Change, Kind, Snapshot};
use futures_util::TryStreamExt;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, QueryBuilder, Row, SqliteConnection};
use uuid::Uuid;

use crate::Error;

/// The version of the tables and of the records' JSON.
pub const FORMAT: i64 = 1;

/// Rows in one statement. Every length is a prepared statement of its own, which the connection keeps.
const CHUNK: usize = 32;

const SCHEMA: [&str; 2] = [
    "CREATE TABLE baryon_head (format BIGINT NOT NULL, epoch CHAR(36) NOT NULL, revision BIGINT NOT NULL)",
    "CREATE TABLE baryon_records (id CHAR(36) NOT NULL PRIMARY KEY, kind VARCHAR(64) NOT NULL, body TEXT NOT NULL)",
];

pub(crate) struct Database {
    options: SqliteConnectOptions,
    connection: SqliteConnection,
    /// Keeps a second server out, which would go on serving a stale snapshot.
    _lock: File,
}

impl Database {
    pub async fn open(path: &Path) -> Result<Self, Error> {
        let lock = lock(path)?;
        // SQLite's default in WAL mode would lose the last commits in a power cut.
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(SqliteSynchronous::Full)
            .disable_statement_logging();
        let mut database = Self { connection: options.connect().await?, options, _lock: lock };
        if database.exists().await? {
            database.head().await?; // Refuses a newer format before anything is written.
        } else {
            database.create().await?;
        }
        sqlx::query("PRAGMA journal_mode = WAL").execute(&mut database.connection).await?;
        Ok(database)
    }

    /// Drops whatever a failed transaction left behind.
    pub async fn reconnect(&mut self) -> Result<(), Error> {
        let old = std::mem::replace(&mut self.connection, self.options.connect().await?);
        let _ = old.close().await;
        Ok(())
    }

    async fn exists(&mut self) -> Result<bool, Error> {
        let table = sqlx::query("SELECT name FROM sqlite_master WHERE name = 'baryon_head'");
        Ok(table.fetch_optional(&mut self.connection).await?.is_some())
    }

    async fn create(&mut self) -> Result<(), Error> {
        let mut txn = self.connection.begin().await?;
        for statement in SCHEMA {
            sqlx::query(statement).execute(&mut *txn).await?;
        }
        let head = sqlx::query("INSERT INTO baryon_head (format, epoch, revision) VALUES (?, ?, 0)");
        head.bind(FORMAT).bind(Uuid::new_v4().to_string()).execute(&mut *txn).await?;
        Ok(txn.commit().await?)
    }

    /// The epoch and the revision.
    pub async fn head(&mut self) -> Result<(Uuid, u64), Error> {
        // The format is read by itself: a newer one need not have the other columns.
        let format: i64 =
            sqlx::query_scalar("SELECT format FROM baryon_head").fetch_one(&mut self.connection).await?;
        if format > FORMAT {
            return Err(Error::NewerFormat(format));
        }
        let (epoch, revision): (String, i64) =
            sqlx::query_as("SELECT epoch, revision FROM baryon_head").fetch_one(&mut self.connection).await?;
        let epoch = epoch.parse().map_err(|cause| unreadable("epoch", &epoch, cause))?;
        Ok((epoch, revision.cast_unsigned()))
    }

    pub async fn load(&mut self) -> Result<Snapshot, Error> {
        let (epoch, revision) = self.head().await?;
        let mut snapshot = Snapshot { epoch, revision, ..Snapshot::default() };
        let mut rows = sqlx::query("SELECT kind, id, body FROM baryon_records").fetch(&mut self.connection);
        while let Some(row) = rows.try_next().await? {
            let (kind, id, body) = (row.try_get::<&str, _>(0)?, row.try_get(1)?, row.try_get(2)?);
            let known: Kind = kind.parse().map_err(|cause| unreadable(kind, id, cause))?;
            snapshot.apply(&Change::from_stored(known, body).map_err(|cause| unreadable(kind, id, cause))?);
        }
        Ok(snapshot)
    }

    /// Stores the changes as the revision after `base`, unless the database is no longer at `base`.
    pub async fn commit(&mut self, base: u64, changes: &[Change]) -> Result<(), Error> {
        // Each record's last state, and whether it was stored before its first change.
        let mut results: BTreeMap<(Kind, Uuid), (bool, &Change)> = BTreeMap::new();
        for change in changes {
            results.entry(change.key()).or_insert((!change.is_creation(), change)).1 = change;
        }
        let (mut stale, mut fresh) = (Vec::new(), Vec::new());
        for ((kind, id), (was_stored, change)) in results {
            stale.extend(was_stored.then(|| id.to_string()));
            fresh.extend(change.to_stored().transpose()?.map(|body| (id.to_string(), kind.as_str(), body)));
        }

        let mut txn = self.connection.begin().await?;
        let advance =
            sqlx::query("UPDATE baryon_head SET revision = revision + 1 WHERE revision = ? AND format = ?");
        if advance.bind(base.cast_signed()).bind(FORMAT).execute(&mut *txn).await?.rows_affected() != 1 {
            return Err(Error::Overtaken);
        }
        for ids in stale.chunks(CHUNK) {
            let mut delete = QueryBuilder::new("DELETE FROM baryon_records WHERE id IN (");
            let mut list = delete.separated(", ");
            for id in ids {
                list.push_bind(id);
            }
            delete.push(")").build().execute(&mut *txn).await?;
        }
        for rows in fresh.chunks(CHUNK) {
            let mut insert = QueryBuilder::new("INSERT INTO baryon_records (id, kind, body) ");
            insert.push_values(rows, |mut row, (id, kind, body)| {
                row.push_bind(id).push_bind(kind).push_bind(body);
            });
            insert.build().execute(&mut *txn).await?;
        }
        Ok(txn.commit().await?)
    }
}

/// Creates the file for its owner alone, and locks it for as long as the handle lives.
fn lock(path: &Path) -> Result<File, Error> {
    let failed = |cause| Error::Open { path: path.into(), cause };
    let file =
        File::options().write(true).create(true).truncate(false).mode(0o600).open(path).map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(path.into())),
        Err(TryLockError::Error(cause)) => Err(failed(cause)),
    }
}

fn unreadable(kind: &str, id: &str, cause: impl ToString) -> Error {
    Error::Unreadable { kind: kind.into(), id: id.into(), cause: cause.to_string() }
}
