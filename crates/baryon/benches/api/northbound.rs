//! How fast writes reach OVN's northbound database.

use std::process::Command;
use std::time::{Duration, Instant};

use baryon_lab::{Api, SEARCH_PATH, output_of};
use serde_json::json;

#[derive(Clone, Copy)]
pub struct Arrival {
    /// Writes a second, from the first request until the database has the last.
    pub rate: f64,
    pub lag: Duration,
}

/// Call this as soon as a load, which began at `start` and was answered at `rate`, has ended.
///
/// A monitor of the ports would slow the database down. So this makes later changes, and waits for those.
pub fn arrival(address: &str, api: &Api, start: Instant, rate: f64) -> Arrival {
    let answered = start.elapsed();
    let await_new_network = || {
        let name = format!("neutron-{}", api.create("networks", json!({})).id());
        let mut wait = Command::new("ovsdb-client");
        let condition = json!({
            "op": "wait", "table": "Logical_Switch", "where": [["name", "==", name]],
            "columns": ["name"], "until": "==", "rows": [{"name": name}], "timeout": 600_000,
        });
        wait.env("PATH", &*SEARCH_PATH).args([
            "transact",
            address,
            &json!(["OVN_Northbound", condition]).to_string(),
        ]);
        assert_eq!(output_of(&mut wait).trim(), "[{}]");
    };
    // A pass writes its networks before its ports. The second is in a later pass than the first.
    await_new_network();
    await_new_network();
    let arrived = start.elapsed();
    Arrival { rate: rate * answered.div_duration_f64(arrived), lag: arrived - answered }
}
