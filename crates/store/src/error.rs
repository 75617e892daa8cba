//! What can go wrong with the database, and with a command.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use baryon_model::{Damage, Format, Kind};
use sqlx::mysql::MySqlDatabaseError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("{0}")]
    Sql(#[from] sqlx::Error),
    #[error("the database did not answer within {0:?}")]
    Silent(Duration),
    #[error("cannot open {}: {cause}", .path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error("another server is using {}: a SQLite database serves one at a time", .0.display())]
    InUse(PathBuf),
    #[error("the database could lose answered writes, because {0}")]
    NotDurable(String),
    #[error("the database's disk is nearly full, so only deletions are stored")]
    NearlyFull,
    #[error("the database is a read-only standby: connect to the primary")]
    Standby,
    #[error("the database holds no store of Baryon's")]
    NoStore,
    #[error("the database has format {found}, and this version reads up to {known}: upgrade Baryon")]
    NewerFormat { found: i64, known: i64 },
    #[error("these servers cannot read format {format}, so upgrade or stop them first: {servers}")]
    OlderServers { format: i64, servers: String },
    #[error("a {kind}'s {field} needs format {since} of the store: run `baryon db upgrade`")]
    NeedsUpgrade { kind: Kind, field: &'static str, since: Format },
    #[error("no server can run on these records, because {count} are damaged, such as {first}")]
    Damaged { count: usize, first: Damage },
    #[error("the stored {kind} {id} cannot be read: {cause}")]
    Unreadable { kind: String, id: String, cause: String },
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("the database was changed by someone else")]
    Overtaken,
    #[error("cannot listen for other servers on {address} ({cause}): set [baryon] peer_host and peer_port")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("contact with the leading server was lost")]
    LeaderLost,
    /// What went wrong on the leading server.
    #[error("{0}")]
    Relayed(String),
    #[error("the server is shutting down")]
    Closed,
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("line {line} of the backup: {cause}")]
    BadBackup { line: u64, cause: String },
    #[error(
        "the records were restored, but only part of their history, so run this again without --replace: {0}"
    )]
    HistoryIncomplete(Box<Error>),
    #[error("the database already holds {0} records")]
    NotEmpty(i64),
}

impl Error {
    /// Whether the database refused a statement, and not the login.
    pub(crate) fn may_be_a_conflict(&self) -> bool {
        const BAD_LOGIN: &str = "28";
        let Self::Sql(sqlx::Error::Database(error)) = self else { return false };
        !error.code().is_some_and(|state| state.starts_with(BAD_LOGIN))
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull),
            // PostgreSQL's `disk_full`, and MariaDB's `ER_DISK_FULL` and `ER_RECORD_FILE_FULL`.
            Self::Sql(sqlx::Error::Database(error)) => match error.try_downcast_ref::<MySqlDatabaseError>() {
                Some(error) => [1021, 1114].contains(&error.number()),
                None => error.code().is_some_and(|state| state == "53100"),
            },
            _ => false,
        }
    }

    pub(crate) fn unreadable(kind: &str, id: impl ToString, cause: impl ToString) -> Self {
        Self::Unreadable { kind: kind.into(), id: id.to_string(), cause: cause.to_string() }
    }
}

/// Why a command has no result. It had no effect either, unless it is `InDoubt`.
#[derive(Debug, thiserror::Error)]
pub enum Failure<E> {
    #[error("{0}")]
    Refused(E),
    #[error("the change could not be stored: {0}")]
    NotStored(Arc<Error>),
    #[error("it is not known whether the change was stored: {0}")]
    InDoubt(Arc<Error>),
    #[error("too many changes are waiting to be stored")]
    Overloaded,
    #[error("the command ran into a bug: see the server's log")]
    Crashed,
}

impl<E> Failure<E> {
    pub(crate) fn not_stored(error: impl Into<Error>) -> Self {
        Self::NotStored(Arc::new(error.into()))
    }
}

/// How a commit failed.
#[derive(Debug)]
pub(crate) struct CommitError {
    pub cause: Error,
    /// It may have taken effect all the same.
    pub in_doubt: bool,
}

impl From<Error> for CommitError {
    fn from(cause: Error) -> Self {
        Self { cause, in_doubt: false }
    }
}
