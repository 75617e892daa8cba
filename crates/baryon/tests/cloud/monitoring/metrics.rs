//! The metrics follow what happens in the cloud.

use std::net::TcpListener;
use std::process::Command;

use baryon_lab::{
    Api, Cloud, FakeAgent, FakeServer, Machine, Ovn, Reply, Server, eventually, loopback_address, require_lab,
};
use baryon_model::Uuid;
use serde_json::json;

use super::{AGENT_METRICS, SERVER_METRICS, await_value, scrape};
use crate::BARYON;

fn serve(config: &str) -> (Server, Api) {
    let address = loopback_address();
    let server =
        Server::builder(BARYON).config(&format!("{config}\n[metrics]\nserver_listen = {address}")).start();
    (server, Api::new(&format!("http://{address}")))
}

fn endpoint(machine: &Machine, port: u16) -> Api {
    machine.enter(|| Api::new(&format!("http://127.0.0.1:{port}")))
}

#[test]
fn requests_are_counted_by_route_and_callers_cannot_add_series() {
    let (server, metrics) = serve("");
    let mischief = |round: u32| {
        let api = server.api.member_of(&format!("project{round}"));
        let network = api.network(&format!("name{round}\"}} 1\n"));
        api.show("networks", network.id());
        api.get(&format!("networks/nothing{round}")).expect(404);
        api.get(&format!("/nowhere{round}")).expect(404);
        api.call(&format!("VERB{round}"), "networks", json!(null)).expect(405);
        scrape(&metrics)
    };
    let (first, _, last) = (mischief(1), mischief(2), mischief(3));
    assert_eq!(Vec::from_iter(first.keys()), Vec::from_iter(last.keys()));
    for (series, count) in [
        (r#"baryon_http_requests_total{method="POST",route="/v2.0/networks",status="201"}"#, 3.0),
        (r#"baryon_http_requests_total{method="GET",route="/v2.0/networks/{id}",status="404"}"#, 3.0),
        (r#"baryon_http_requests_total{method="any",route="unknown",status="405"}"#, 3.0),
        (r#"baryon_http_request_duration_seconds_count{method="GET",route="/v2.0/networks/{id}"}"#, 6.0),
        (r#"baryon_resources{kind="network"}"#, 3.0),
        ("baryon_leading", 1.0),
    ] {
        assert_eq!(last[series], count, "{series}");
    }
    for series in ["baryon_revision", "baryon_commit_duration_seconds_count", "baryon_commands_total"] {
        assert_eq!(last[series] - first[series], 2.0, "{series}");
    }
    assert!(last["process_resident_memory_bytes"] > 1e6);
}

#[test]
fn the_api_has_no_metrics_and_the_metrics_have_no_api() {
    let (server, metrics) = serve("");
    server.api.get("/metrics").expect(404);
    metrics.get("networks").expect(404);
}

#[test]
fn an_address_that_is_taken_stops_the_start_and_names_its_key() {
    let (taken, directory) = (TcpListener::bind(loopback_address()).unwrap(), tempfile::tempdir().unwrap());
    let (file, address) = (directory.path().join("server.conf"), taken.local_addr().unwrap());
    let state = directory.path().display();
    let config = format!(
        "[DEFAULT]\nstate_path = {state}\nbind_port = 0\nuse_json = true\n[metrics]\nserver_listen = {address}"
    );
    std::fs::write(&file, config).unwrap();
    let output = Command::new(BARYON).args(["serve", "--config-file"]).arg(file).output().unwrap();
    let last: serde_json::Value =
        serde_json::from_str(str::from_utf8(&output.stderr).unwrap().lines().last().unwrap()).unwrap();
    assert_eq!((output.status.code(), last["levelname"].as_str()), (Some(1), Some("ERROR")));
    assert!(
        last["message"].as_str().unwrap().starts_with("[metrics] server_listen: cannot listen"),
        "{last}"
    );
}

#[test]
fn events_that_nova_does_not_take_show_as_a_backlog() {
    let nova = FakeServer::start(|_| Some(Reply::new(503, json!({}))));
    let (server, metrics) = serve(&format!("[nova]\nauth_type = none\nendpoint_override = {}", nova.url()));
    let agent = FakeAgent::register(&server.api, "host1", [192, 0, 2, 1].into());
    let guest =
        json!({"device_owner": "compute:nova", "device_id": Uuid::new_v4(), "binding:host_id": "host1"});
    let port = server.api.port_with(&server.api.network("net"), guest);
    await_value(&metrics, r#"baryon_port_bindings{state="bound"}"#, 1);
    agent.report_wired(&port);
    eventually("the event grows old", || scrape(&metrics)["baryon_outbox_oldest_age_seconds"] >= 1.0);
    let now = scrape(&metrics);
    assert!(now["baryon_outbox_events"] >= 1.0 && now["baryon_outbox_oldest_age_seconds"] < 600.0);
}

#[test]
fn ports_and_agents_are_counted_as_they_come_and_go() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).server_config("[DEFAULT]\nagent_down_time = 8");
    let cloud = cloud.server_config(SERVER_METRICS).agent_config(AGENT_METRICS).start();
    let (server, agent) = (endpoint(&cloud.controller, 9693), endpoint(&cloud.hosts[0], 9694));
    let network = cloud.api.network("net");
    let _guest = cloud.plug(0, &cloud.api.port(&network));
    cloud.api.port_with(&network, json!({"binding:host_id": "nowhere"}));
    for series in [
        r#"baryon_ports{status="ACTIVE"}"#,
        r#"baryon_ports{status="DOWN"}"#,
        r#"baryon_port_bindings{state="wired"}"#,
        r#"baryon_port_bindings{state="failed"}"#,
        r#"baryon_agents{kind="linuxbridge",state="alive"}"#,
        r#"baryon_watch_streams{role="agent"}"#,
    ] {
        await_value(&server, series, 1);
    }
    await_value(&agent, r#"baryon_agent_ports{state="wired"}"#, 1);
    await_value(&agent, "baryon_agent_connected", 1);

    cloud.server.kill();
    await_value(&agent, "baryon_agent_connected", 0);
    cloud.server.start();
    await_value(&server, r#"baryon_watch_streams{role="agent"}"#, 1);
    cloud.hosts[0].kill_agent();
    await_value(&server, r#"baryon_watch_streams{role="agent"}"#, 0);
    await_value(&server, r#"baryon_agents{kind="linuxbridge",state="dead"}"#, 1);
}

#[test]
fn an_outage_of_ovn_shows_with_its_backlog() {
    require_lab!("ovn-northd");
    let cloud = crate::ovn::cloud().hosts(0).server_config(SERVER_METRICS).start();
    let (server, connected) =
        (endpoint(&cloud.controller, 9693), r#"baryon_ovn_connected{database="northbound"}"#);
    crate::ovn::await_northbound(&cloud, cloud.api.network("before").id(), true);
    await_value(&server, "baryon_ovn_backlog_commits", 0);

    Ovn::kill(&cloud.controller, "nb");
    await_value(&server, connected, 0);
    cloud.api.network("one");
    cloud.api.network("two");
    await_value(&server, "baryon_ovn_backlog_commits", 2);
    await_value(&server, r#"baryon_ovn_connected{database="southbound"}"#, 1);

    Ovn::start_database(&cloud.controller, "nb");
    await_value(&server, connected, 1);
    await_value(&server, "baryon_ovn_backlog_commits", 0);
}
