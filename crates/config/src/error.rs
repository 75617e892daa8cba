//! What the operator is told about their files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A line of a config file.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Display)]
#[display("{}:{line}", file.display())]
pub struct Place {
    pub file: Arc<Path>,
    pub line: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    /// Never quotes the line, which may hold a password.
    #[error("{place}: {problem}")]
    Syntax { place: Place, problem: &'static str },
    #[error("{place}: {key}: {problem}")]
    Value { place: Place, key: String, problem: String },
    /// The trouble is with a key that no file sets.
    #[error("[{section}] {key}: {problem}")]
    Unset { section: String, key: String, problem: String },
}

/// Something in a file that has no effect.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
#[display("{place}: {message}")]
pub struct Warning {
    pub place: Place,
    pub message: String,
}
