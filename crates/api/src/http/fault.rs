//! Errors, as Neutron's clients expect them.

use std::borrow::Cow;

use baryon_rules::Class;
use baryon_store::Failure;
use http::header::RETRY_AFTER;
use http::{HeaderName, HeaderValue, StatusCode};
use serde_json::json;

use super::Reply;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// A message may quote the request, and a refusal is charged to nobody.
const MAX_MESSAGE_BYTES: usize = 4096;

#[derive(Debug)]
pub struct Fault {
    status: StatusCode,
    name: Cow<'static, str>,
    message: String,
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

impl Fault {
    pub fn new(status: StatusCode, name: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if message.len() > MAX_MESSAGE_BYTES {
            message = format!("{}...", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]);
        }
        Self { status, name: name.into(), message, header: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "HTTPBadRequest", message)
    }

    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "HTTPUnauthorized", message)
    }

    pub fn denied(rule: &str) -> Self {
        Self::new(
            StatusCode::FORBIDDEN,
            "PolicyNotAuthorized",
            format!("rule:{rule} is disallowed by policy"),
        )
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "HTTPNotFound", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable", message)
            .with_header(RETRY_AFTER, "1")
    }

    /// The cause is in the log: strangers can get this answer too.
    pub fn no_database() -> Self {
        Self::unavailable("This server cannot reach its database.")
    }

    pub fn bug() -> Self {
        let message = "The request ran into a bug. The server's log has the details.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "HTTPInternalServerError", message)
    }

    pub(super) fn name(&self) -> Cow<'static, str> {
        self.name.clone()
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn with_header(self, name: HeaderName, value: &str) -> Self {
        Self { header: value.parse().ok().map(|value| Box::new((name, value))), ..self }
    }
}

impl From<baryon_rules::Error> for Fault {
    fn from(error: baryon_rules::Error) -> Self {
        let status = match error.class {
            Class::Invalid => StatusCode::BAD_REQUEST,
            Class::Forbidden => StatusCode::FORBIDDEN,
            Class::NotFound => StatusCode::NOT_FOUND,
            Class::Conflict => StatusCode::CONFLICT,
            Class::Stale => StatusCode::PRECONDITION_FAILED,
        };
        Self::new(status, error.name, error.message)
    }
}

impl From<Failure<baryon_rules::Error>> for Fault {
    fn from(failure: Failure<baryon_rules::Error>) -> Self {
        match failure {
            Failure::Refused(error) => error.into(),
            Failure::Crashed => Self::bug(),
            outage => Self::unavailable(outage.to_string()),
        }
    }
}

impl From<Fault> for Reply {
    fn from(Fault { status, name, message, header }: Fault) -> Self {
        let body = json!({"NeutronError": {"type": name, "message": message, "detail": ""}});
        let mut reply = Self::ok(&body).with_status(status);
        reply.0.headers_mut().extend(header.map(|header| *header));
        reply
    }
}
