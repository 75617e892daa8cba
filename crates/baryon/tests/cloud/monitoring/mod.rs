//! What the server and the agent tell of themselves.

mod logs;
mod metrics;
mod prometheus;

use std::collections::BTreeMap;

use baryon_lab::{Api, eventually};

/// Every address is private to a lab's machine.
const SERVER_METRICS: &str = "[metrics]\nserver_listen = 0.0.0.0:9693";
const AGENT_METRICS: &str = "[metrics]\nagent_listen = 0.0.0.0:9694";

/// Each series, as it is written, with its value.
pub fn scrape(endpoint: &Api) -> BTreeMap<String, f64> {
    let text = endpoint.get("/metrics").expect(200);
    let lines = text.as_str().unwrap().lines().filter(|line| !line.starts_with('#'));
    lines
        .map(|line| line.rsplit_once(' ').unwrap())
        .map(|(name, value)| (name.into(), value.parse().unwrap()))
        .collect()
}

#[track_caller]
fn await_value(endpoint: &Api, series: &str, value: u32) {
    eventually(&format!("{series} is {value}"), || scrape(endpoint).get(series) == Some(&value.into()));
}
