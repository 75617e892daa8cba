//! Counts the requests of one route. It keeps its series at hand, so a request looks up no labels.

use std::sync::{OnceLock, PoisonError, RwLock};
use std::time::Duration;

use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use super::SERVER;

pub struct RouteMeter {
    method: String,
    route: String,
    duration: OnceLock<Histogram>,
    answers: RwLock<Vec<(StatusCode, Counter)>>,
}

impl RouteMeter {
    pub fn new(method: &str, route: &str) -> Self {
        Self {
            method: method.into(),
            route: route.into(),
            duration: OnceLock::new(),
            answers: RwLock::default(),
        }
    }

    pub fn record(&self, status: StatusCode, time: Duration) {
        let Self { method, route, duration, answers } = self;
        duration
            .get_or_init(|| SERVER.http_request_duration_seconds.with([method, route]))
            .observe(time.as_secs_f64());

        let known = answers.read().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, counter)) = known.iter().find(|(known, _)| *known == status) {
            counter.inc();
            return;
        }
        drop(known);
        let counter = SERVER.http_requests.with([method, route, status.as_str()]);
        counter.inc();
        answers.write().unwrap_or_else(PoisonError::into_inner).push((status, counter));
    }
}
