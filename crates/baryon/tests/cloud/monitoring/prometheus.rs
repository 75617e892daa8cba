//! The alert rules, the dashboard and the manual, beside a real Prometheus.

use std::collections::BTreeSet;
use std::process::Command;

use baryon_lab::{Api, CONTROLLER_IP, Reply, eventually, output_of, require, require_lab};
use serde_json::{Value, json};

use super::{AGENT_METRICS, SERVER_METRICS};

const ALERTS: &str = include_str!("../../../../../monitoring/alerts.yml");
const ALERT_TESTS: &str = include_str!("../../../../../monitoring/alerts.test.yml");
const DASHBOARD: &str = include_str!("../../../../../monitoring/dashboard.json");
const MANUAL: &str = include_str!("../../../../../docs/monitoring.md");

#[test]
fn each_alert_fires_at_its_fault_and_none_in_a_healthy_cloud() {
    require!("promtool");
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../../monitoring");
    for words in [["check", "rules", "alerts.yml"], ["test", "rules", "alerts.test.yml"]] {
        output_of(Command::new("promtool").args(words).current_dir(directory));
    }
    for (_, alert) in ALERTS.lines().filter_map(|line| line.split_once("- alert: ")) {
        assert!(
            ALERT_TESTS.contains(alert) && MANUAL.contains(alert),
            "{alert} lacks a test or a line in the manual"
        );
    }
}

#[test]
fn the_alerts_the_dashboard_and_the_manual_name_real_metrics() {
    require_lab!("prometheus", "ovn-northd");
    let cloud =
        crate::ovn::cloud().hosts(1).server_config(SERVER_METRICS).agent_config(AGENT_METRICS).start();
    let job = |name, target: String| json!({"job_name": name, "static_configs": [{"targets": [target]}]});
    let config = json!({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [cloud.controller.write("alerts.yml", ALERTS)],
        "scrape_configs": [
            job("baryon-server", format!("{CONTROLLER_IP}:9693")),
            job("baryon-agent", format!("{}:9694", cloud.hosts[0].management_ip())),
        ],
    });
    let _prometheus = cloud.controller.spawn(
        "prometheus",
        [
            "prometheus".into(),
            format!(
                "--config.file={}",
                cloud.controller.write("prometheus.yml", config.to_string()).display()
            ),
            format!("--storage.tsdb.path={}/prometheus", cloud.controller.directory().display()),
            "--web.listen-address=127.0.0.1:9090".into(),
        ],
    );
    let prometheus = cloud.controller.enter(|| Api::new("http://127.0.0.1:9090"));
    let await_series = |query: &str| {
        eventually(&format!("Prometheus has {query}"), || {
            let reply = Reply::to(prometheus.request("GET", "/api/v1/query").query(&[("query", query)]));
            reply.is_ok_and(|reply| reply.body["data"]["result"][0].is_object())
        });
    };

    selectors(ALERTS).for_each(await_series);
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
    let queries = Vec::from_iter(targets.flatten().map(|target| target["expr"].as_str().unwrap()));
    assert!(queries.len() > 20);
    for query in queries {
        await_series(&query.replace("$__rate_interval", "1m"));
    }

    let metadata = prometheus.get("/api/v1/metadata").expect(200);
    let exported =
        metadata["data"].as_object().unwrap().iter().map(|(name, about)| match about[0]["type"].as_str() {
            Some("counter") => format!("{name}_total"),
            Some("info") => format!("{name}_info"),
            _ => name.clone(),
        });
    let rows = MANUAL.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0));
    let listed = rows.filter(|name| name.starts_with("baryon_") || name.starts_with("process_"));
    assert_eq!(BTreeSet::from_iter(listed.map(String::from)), BTreeSet::from_iter(exported));

    cloud.api.port_with(&cloud.api.network("net"), json!({"binding:host_id": "nowhere"}));
    await_series(r#"ALERTS{alertname="BaryonBindingsFailed"}"#);
}

/// Each of Baryon's metrics in a text, with its labels where those are exact.
fn selectors(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("baryon_").map(|(start, _)| {
        let rest = &text[start..];
        let (name, after) =
            rest.split_at(rest.find(|it: char| !it.is_ascii_lowercase() && it != '_').unwrap());
        let labels = after.split_inclusive('}').next().filter(|it| it.starts_with('{') && !it.contains('~'));
        &rest[..name.len() + labels.map_or(0, str::len)]
    })
}
