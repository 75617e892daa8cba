//! What is kept of each request: its ids, its line in the log, and its share of the metrics.
//!
//! The line has no query, header or body, and of a refusal only its name, since any of those may hold a secret.

use std::time::{Duration, Instant};

use baryon_model::{Text, Uuid};
use baryon_telemetry::metrics::RouteMeter;
use baryon_telemetry::request::Request;
use http::request::Parts;
use http::{HeaderName, Method, StatusCode, Uri};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-openstack-request-id");

/// A log of every request, without the rest of `debug`: `RUST_LOG=info,baryon::requests=debug`.
const TARGET: &str = "baryon::requests";
const MAX_PATH_CHARS: usize = 256;

pub struct Entry {
    pub id: Text,
    global_id: Option<Text>,
    method: Method,
    uri: Uri,
    started: Instant,
}

impl Entry {
    pub fn open(head: &Parts) -> Self {
        let id = uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid();
        let id: Text = ["req-", id.hyphenated().encode_lower(&mut Uuid::encode_buffer())].concat().into();
        let given = head.headers.get(REQUEST_ID).and_then(|value| value.to_str().ok());
        Self {
            id,
            global_id: given.filter(|text| is_request_id(text)).map(Text::from),
            method: head.method.clone(),
            uri: head.uri.clone(),
            started: Instant::now(),
        }
    }

    pub fn request(&self) -> Request {
        Request::new(self.id.clone(), self.global_id.clone())
    }

    /// To be called [during](Request::during) the request.
    pub fn close(&self, meter: &RouteMeter, status: StatusCode, fault: Option<&str>) {
        let time = self.started.elapsed();
        meter.record(status, time);
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    target: TARGET, status = status.as_u16(), seconds = in_seconds(time), error = fault,
                    "{:.16} {:.MAX_PATH_CHARS$}", self.method.as_str(), self.uri.path()
                )
            };
        }
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            log!(error);
        } else if self.is_noteworthy(status) {
            log!(info);
        } else {
            log!(debug);
        }
    }

    /// Other changes are in the history. Strangers, and floods that are turned away, must not fill the log.
    fn is_noteworthy(&self, status: StatusCode) -> bool {
        !self.method.is_safe()
            && (self.global_id.is_some() || !status.is_success())
            && status != StatusCode::TOO_MANY_REQUESTS
            && Request::has_caller()
    }
}

/// As in oslo.middleware, a caller's id in any other form is ignored.
fn is_request_id(text: &str) -> bool {
    text.strip_prefix("req-").is_some_and(|id| id.len() == 36 && Uuid::try_parse(id).is_ok())
}

fn in_seconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e6
}
