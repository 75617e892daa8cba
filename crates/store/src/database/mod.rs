//! Baryon's tables: the records as JSON, the head row that names their revision, and the log that led there.

mod commit;
mod load;
mod schema;
mod sqlite_file;

use std::net::SocketAddr;
use std::time::Duration;

use baryon_config::Storage;
use baryon_model::Format;
pub use commit::Draft;
use sqlite_file::SqliteFile;
use uuid::Uuid;

use crate::cluster::PeerKey;
use crate::error::{Error, Result};
use crate::log::Entry;
use crate::sql::{Connection, Dialect, Row, Statement};
use crate::{Release, random_id};

/// A server that is further behind than this many commits reloads everything.
const LOG_LENGTH: u64 = 10_000;

/// For statements that touch a whole table.
pub const BULK_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Database {
    pub sql: Connection,
    pub release: Release,
    /// As the head last had it.
    format: i64,
    /// After `sql`, since closing any handle on a file drops the locks that SQLite has on it.
    file: Option<SqliteFile>,
}

#[derive(Debug, Clone)]
pub struct Head {
    pub format: Format,
    pub epoch: Uuid,
    pub revision: u64,
    /// Random, so it names the revision and the whole line of commits that led to it.
    pub commit_id: i64,
    pub lease: Lease,
}

/// Who leads, as the head row has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lease {
    /// A server's id, or 0.
    pub holder: i64,
    pub address: Option<SocketAddr>,
    pub renewals: i64,
    /// The holder may be answering reads without a look at the head.
    pub is_reserved: bool,
}

impl Database {
    /// One more connection to a store. It is made when it is first used.
    pub fn new(storage: &Storage) -> Self {
        Self::of_release(storage, Release::THIS)
    }

    pub fn of_release(storage: &Storage, release: Release) -> Self {
        let sql = Connection::new(storage);
        Self { sql, release, format: release.format, file: None }
    }

    pub fn format(&self) -> i64 {
        self.format
    }

    /// Opens a store that exists, beside any server, and writes nothing.
    pub async fn inspect(storage: &Storage, release: Release) -> Result<Self> {
        let mut database = Self::of_release(storage, release);
        if database.exists().await? { Ok(database) } else { Err(Error::NoStore) }
    }

    /// Opens a store for writing, and creates it if need be.
    pub async fn open(storage: &Storage, release: Release) -> Result<Self> {
        let mut database = Self::of_release(storage, release);
        if let baryon_config::Database::Sqlite(path) = &storage.connection {
            database.file = Some(SqliteFile::lock(path)?);
        }
        if !database.exists().await? {
            let usual = std::mem::replace(&mut database.sql.timeout, BULK_TIMEOUT);
            database.create().await?;
            database.sql.timeout = usual;
        }
        if database.sql.dialect() == Dialect::Sqlite {
            database.sql.command("PRAGMA journal_mode = WAL").await?;
        }
        Ok(database)
    }

    /// Refuses a newer format, which need not have any other column or table.
    async fn exists(&mut self) -> Result<bool> {
        if self.sql.number(&Statement::new(schema::presence(self.sql.dialect()))).await? == Some(0) {
            return Ok(false);
        }
        let query = Statement::new("SELECT format FROM baryon_head");
        let Some(format) = self.sql.number(&query).await? else { return Ok(false) };
        self.format = self.release.check(format)?;
        Ok(true)
    }

    async fn create(&mut self) -> Result<()> {
        for statement in schema::creation(self.sql.dialect()) {
            self.sql.command(&statement).await?;
        }
        let head = Statement::new(
            "INSERT INTO baryon_head \
             (id, format, epoch, revision, commit_id, holder, holder_address, renewals, reserved_for, peer_key) \
             VALUES (1, ?, ?, 0, ?, 0, '', 0, 0, ?)",
        );
        let head = head.bind(self.format).bind(Uuid::new_v4()).bind(random_id()).bind(PeerKey::generate()?);
        self.sql.execute(&head).await.map(drop)
    }

    pub async fn head(&mut self) -> Result<Head> {
        let query = Statement::new(
            "SELECT format, epoch, revision, commit_id, holder, holder_address, renewals, reserved_for \
             FROM baryon_head WHERE id = 1",
        );
        let release = self.release;
        let read = |row: &dyn Row| release.check(row.number(0)?).and_then(|_| read_head(row));
        let head = self.sql.all(&query, read).await?.pop().ok_or(Error::NoStore)?;
        self.format = head.format.0;
        Ok(head)
    }

    pub async fn peer_key(&mut self) -> Result<PeerKey> {
        let query = Statement::new("SELECT peer_key FROM baryon_head");
        self.sql.all(&query, |row| PeerKey::parse(row.text(0)?)).await?.pop().ok_or(Error::NoStore)
    }

    /// The first entries of the log after a revision.
    pub async fn log_after(&mut self, revision: u64) -> Result<Vec<Entry>> {
        let query = Statement::new(
            "SELECT revision, commit_id, parent_id, changes FROM baryon_log \
             WHERE revision > ? ORDER BY revision LIMIT 64",
        );
        let read = |row: &dyn Row| {
            let (revision, commit_id, parent_id) =
                (row.number(0)?.cast_unsigned(), row.number(1)?, row.number(2)?);
            Ok(Entry { revision, commit_id, parent_id, changes: row.text(3)?.into() })
        };
        self.sql.all(&query.bind(revision), read).await
    }

    /// Starts a new line of history, so that servers and agents who saw more of the old one start over.
    pub async fn end_epoch(&mut self, epoch: Uuid) -> Result<()> {
        let update =
            Statement::new("UPDATE baryon_head SET epoch = ?, commit_id = ? WHERE id = 1 AND epoch = ?");
        self.sql.execute(&update.bind(Uuid::new_v4()).bind(random_id()).bind(epoch)).await.map(drop)
    }

    /// Deletes some of the log that is no longer needed. Returns whether there may be more.
    pub async fn prune_log(&mut self, revision: u64) -> Result<bool> {
        const STEP: u64 = 500;
        let oldest = Statement::new("SELECT revision FROM baryon_log ORDER BY revision LIMIT 1");
        let first_needed = revision.saturating_sub(LOG_LENGTH);
        let oldest = self.sql.number(&oldest).await?.map_or(revision, i64::cast_unsigned);
        if oldest < first_needed {
            let delete = Statement::new("DELETE FROM baryon_log WHERE revision < ?");
            self.sql.execute(&delete.bind(first_needed.min(oldest + STEP))).await?;
        }
        Ok(oldest + STEP < first_needed)
    }
}

fn read_head(row: &dyn Row) -> Result<Head> {
    let epoch = row.text(1)?;
    Ok(Head {
        format: Format(row.number(0)?),
        epoch: epoch.parse().map_err(|cause| Error::unreadable("epoch", epoch, cause))?,
        revision: row.number(2)?.cast_unsigned(),
        commit_id: row.number(3)?,
        lease: Lease {
            holder: row.number(4)?,
            address: row.text(5)?.parse().ok(),
            renewals: row.number(6)?,
            is_reserved: row.number(7)? != 0,
        },
    })
}
