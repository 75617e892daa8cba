//! What the operator is told about their files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

pub type Result<T> = std::result::Result<T, Error>;

/// A line of a config file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: Arc<Path>,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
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
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    pub place: Place,
    pub message: String,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}
