//! What can go wrong with the database, and with a command.

use std::path::PathBuf;
use std::sync::Arc;

use crate::FORMAT;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Sql(#[from] sqlx::Error),
    #[error("cannot open {}: {cause}", .path.display())]
    Open { path: PathBuf, cause: std::io::Error },
    #[error("another server is using {}: a SQLite database serves one at a time", .0.display())]
    InUse(PathBuf),
    #[error("the database has format {0}, and this version reads up to {FORMAT}: upgrade Baryon")]
    NewerFormat(i64),
    #[error("the stored {kind} {id} cannot be read: {cause}")]
    Unreadable { kind: String, id: String, cause: String },
    #[error("a record cannot be written: {0}")]
    Unwritable(#[from] serde_json::Error),
    #[error("the database was changed by someone else")]
    Overtaken,
}

/// Why a command had no effect.
#[derive(Debug, thiserror::Error)]
pub enum Failure<E> {
    #[error("{0}")]
    Refused(E),
    #[error("the change could not be stored: {0}")]
    NotStored(Arc<Error>),
    #[error("the command ran into a bug: see the server's log")]
    Crashed,
}
