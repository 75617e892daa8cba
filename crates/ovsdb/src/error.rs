//! What can go wrong between a client and its database.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("'{0}' is not an OVSDB address: write unix:PATH, tcp:HOST:PORT or ssl:HOST:PORT")]
    BadRemote(String),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    /// `reasons` has one for each address that was tried.
    #[error("cannot reach {database}: {}", reasons.join("; "))]
    Unreachable { database: String, reasons: Vec<String> },
    /// The client is of no more use. A transaction that was under way may have committed or not.
    #[error("{0}")]
    Disconnected(String),
    /// Nothing was changed. `operation` is the one at fault, unless it was the commit's own checks.
    #[error("{error}: {details}")]
    Rejected { operation: Option<usize>, error: String, details: String },
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Disconnected(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Disconnected(format!("the server does not speak OVSDB: {error}"))
    }
}
