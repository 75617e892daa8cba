//! Why a call to another service failed.

use reqwest::{Response, StatusCode};
use serde_json::Value;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Trying again will not help until the operator changes something.
    #[error("{0}")]
    Settings(String),
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{url} answered {status}: {message}")]
    Refused { url: String, status: StatusCode, kind: String, message: String },
    #[error("{url} gave an answer that makes no sense: {cause}")]
    Garbled { url: String, cause: String },
}

impl Error {
    /// The HTTP status, if the service answered with an error.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused { status, .. } => Some(status.as_u16()),
            _ => None,
        }
    }

    /// Every service wraps its message in one key: `NeutronError`, Keystone's `error`, Nova's `itemNotFound`.
    /// Placement has a list, and Designate no wrapper.
    pub(crate) async fn refusal(response: Response) -> Self {
        let (url, status) = (response.url().to_string(), response.status());
        let body: Value = response.json().await.unwrap_or_default();
        let fault = body.as_object().into_iter().flatten().find_map(|(key, fault)| {
            Some((fault["type"].as_str().unwrap_or(key), fault["message"].as_str()?))
        });
        let placements =
            || Some((body["errors"][0]["title"].as_str()?, body["errors"][0]["detail"].as_str()?));
        let designates =
            || body["type"].as_str().map(|kind| (kind, body["message"].as_str().unwrap_or(kind)));
        let (kind, message) =
            fault.or_else(placements).or_else(designates).unwrap_or(("", "no reason was given"));
        Self::Refused { url, status, kind: kind.into(), message: message.into() }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let url = error.url().map_or("the service".into(), ToString::to_string);
        let cause = crate::https::root_cause(&error);
        if error.is_decode() { Self::Garbled { url, cause } } else { Self::Unreachable { url, cause } }
    }
}
