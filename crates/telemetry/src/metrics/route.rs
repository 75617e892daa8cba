//! Counts the requests of one route. It keeps its series at hand, so a request looks up no labels.

use std::sync::OnceLock;
use std::time::Duration;

use http::StatusCode;
use parking_lot::RwLock;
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
        let (duration, answers) = Default::default();
        Self { method: method.into(), route: route.into(), duration, answers }
    }

    pub fn record(&self, status: StatusCode, time: Duration) {
        let Self { method, route, duration, answers } = self;
        let duration = duration.get_or_init(|| SERVER.http_request_duration_seconds.with([method, route]));
        duration.observe(time.as_secs_f64());

        if let Some((_, counter)) = answers.read().iter().find(|(known, _)| *known == status) {
            counter.inc();
            return;
        }
        let counter = SERVER.http_requests.with([method, route, status.as_str()]);
        counter.inc();
        answers.write().push((status, counter));
    }
}
