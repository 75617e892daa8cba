//! Errors here end up in a log or as the reason why a port is down, so each is a sentence for an operator.

use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `action` completes "cannot ...".
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
    #[error("{program} failed: {message}")]
    Program { program: &'static str, message: String },
    /// The host or the plan does not allow it. Says what to change.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// Whether the system says that the link, address, route or entry does not exist.
    pub fn is_absent(&self) -> bool {
        matches!(self, Self::System { cause, .. } if crate::netlink::is_absent(cause))
    }

    /// The kind of the system's error, if the system is the cause.
    pub fn kind(&self) -> Option<io::ErrorKind> {
        match self {
            Self::System { cause, .. } => Some(cause.kind()),
            Self::Program { .. } | Self::Refused(_) => None,
        }
    }
}

/// Says what a failed system call was for.
pub trait Context<T> {
    /// `action` completes "cannot ...".
    fn to<A: Into<String>>(self, action: impl FnOnce() -> A) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn to<A: Into<String>>(self, action: impl FnOnce() -> A) -> Result<T> {
        self.map_err(|cause| Error::System { action: action().into(), cause: cause.into() })
    }
}
