//! The server's side of an agent: its credential, its stream, its reports and its liveness.

use std::io::{BufRead, BufReader};
use std::process::Command;

use baryon_lab::{Api, Reply, Resource, Server, eventually, output_of};
use serde_json::{Value, json};

use crate::BARYON;

const WATCH: &str = "/baryon/agent/watch";
const REPORT: &str = "/baryon/agent/report";

fn server(config: &str) -> Server {
    let vxlan = "[ml2]\ntenant_network_types = vxlan\n[ml2_type_vxlan]\nvni_ranges = 1:9";
    Server::builder(BARYON).config(vxlan).config(config).start()
}

fn hello(host: &str) -> Value {
    let linux_bridge = json!({"interface_mappings": {}, "bridge_mappings": {}, "local_ip": "192.0.2.1"});
    json!({"versions": [1], "host": host, "linux_bridge": linux_bridge})
}

fn bearer(server: &Server, token: &str) -> Api {
    Api::new(&server.url()).with_header("authorization", &format!("Bearer {token}"))
}

/// A new agent, and the messages that follow `synced` on its stream, keepalives aside.
fn agent(server: &Server, host: &str) -> (Api, impl Iterator<Item = Value> + use<>) {
    let api = bearer(server, &server.api.token("agent", host));
    (api.clone(), watch(&api, host))
}

fn watch(agent: &Api, host: &str) -> impl Iterator<Item = Value> + use<> {
    let response =
        agent.request("POST", WATCH).json(&hello(host)).send().unwrap().error_for_status().unwrap();
    let lines = BufReader::new(response).lines().map_while(Result::ok);
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line).unwrap());
    assert!(messages.any(|message| message["type"] == "synced"));
    messages.filter(|message| message["type"] != "keepalive")
}

fn next_port(stream: &mut impl Iterator<Item = Value>) -> Value {
    let mut items = stream.flat_map(|batch| batch["put"].as_array().unwrap().clone());
    items.find(|item| item["kind"] == "port").unwrap()
}

fn report_wired(agent: &Api, planned: &Value) {
    let port = json!({"id": planned["id"], "generation": planned["generation"], "state": "wired"});
    agent.post(REPORT, json!({"ports": [port]})).expect(204);
}

fn record_of(server: &Server, host: &str) -> Resource {
    server.api.list(&format!("agents?host={host}")).remove(0)
}

#[test]
fn the_credential_command_issues_lists_and_revokes_and_revoking_ends_the_stream() {
    let server = server("");
    let run = |words: &str| {
        let mut command = Command::new(BARYON);
        command.arg("credential").args(words.split(' ')).env_remove("OS_CLOUD").env("no_proxy", "*");
        output_of(command.envs(server.client_environment()))
    };
    let token = run("issue agent host1");
    let agent = bearer(&server, token.trim());
    let mut stream = watch(&agent, "host1");

    let listing = run("list");
    assert!(!listing.contains(token.trim()));
    let row: Vec<_> = listing.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!((row[1], row[3]), ("agent", "host1"), "{listing}");
    run(&format!("revoke {}", row[0]));
    assert_eq!(stream.next(), None);
    agent.post(REPORT, json!({})).expect(401);
    assert_eq!(run("list").lines().count(), 1);
}

#[test]
fn a_call_needs_that_hosts_token_and_a_known_version() {
    let server = server("");
    let agent = bearer(&server, &server.api.token("agent", "host1"));
    let refusal = |reply: Reply, status, cause: &str| {
        let body = reply.expect(status).to_string();
        assert!(body.contains(cause), "{body}");
    };
    refusal(Api::new(&server.url()).post(WATCH, hello("host1")), 401, "token");
    refusal(bearer(&server, "guess").post(WATCH, hello("host1")), 401, "unknown or revoked");
    refusal(agent.post(WATCH, hello("host2")), 403, "for the host host1");
    refusal(bearer(&server, &server.api.token("driver", "host1")).post(REPORT, json!({})), 403, "driver");
    refusal(agent.post(WATCH, json!({"versions": [99], "host": "host1"})), 400, "version 1");
    assert_eq!(server.api.list("agents"), []);
}

#[test]
fn a_host_hears_only_of_its_own_ports_and_speaks_only_for_their_present_bindings() {
    let server = server("");
    let [(first, mut first_stream), (second, mut second_stream)] =
        ["host1", "host2"].map(|it| agent(&server, it));
    let (api, network) = (&server.api, server.api.network("net"));
    let [port, other] =
        ["host1", "host2"].map(|host| api.port_with(&network, json!({"binding:host_id": host})));
    let status = || api.show("ports", port.id())["status"].clone();
    let planned = next_port(&mut first_stream);
    assert_eq!([&planned["id"], &next_port(&mut second_stream)["id"]], [port.id(), other.id()]);

    report_wired(&second, &planned);
    assert_eq!(status(), "DOWN");
    for host in ["host2", "host1"] {
        api.update("ports", port.id(), json!({"binding:host_id": host}));
    }
    report_wired(&first, &planned);
    assert_eq!(status(), "DOWN", "that was a report on the earlier binding");
    report_wired(&first, &next_port(&mut first_stream));
    assert_eq!(status(), "ACTIVE");
}

#[test]
fn a_silent_agent_is_dead_until_its_next_report_which_binds_what_waited_for_it() {
    let server = server("[DEFAULT]\nagent_down_time = 3");
    let (agent, mut stream) = agent(&server, "host1");
    eventually("the agent is dead", || record_of(&server, "host1")["alive"] == false);
    let port = server.api.port_with(&server.api.network("net"), json!({"binding:host_id": "host1"}));
    assert_eq!(port["binding:vif_type"], "binding_failed");

    agent.post(REPORT, json!({})).expect(204);
    assert_eq!(next_port(&mut stream)["id"], port.id());
    assert_eq!(server.api.show("ports", port.id())["binding:vif_type"], "tap");
}

#[test]
fn deleting_a_running_agent_makes_it_dial_again() {
    let server = server("");
    let (agent, mut stream) = agent(&server, "host1");
    server.api.delete("agents", record_of(&server, "host1").id());
    assert_eq!(stream.next(), None);
    drop(watch(&agent, "host1"));
    assert_eq!(record_of(&server, "host1")["alive"], true);
}

#[test]
fn a_token_without_routers_cannot_offer_its_host_for_them() {
    let server = server("");
    let issue = |role, routers| {
        server.api.post(
            "baryon/credentials",
            json!({"credential": {"role": role, "name": "host1", "routers": routers}}),
        )
    };
    issue("driver", false).expect(400);
    let mut offer = hello("host1");
    offer["routing"] = json!({"election_ip": null});
    for (routers, status) in [(false, 403), (true, 200)] {
        let credential = &issue("agent", routers).expect(201)["credential"];
        assert_eq!(credential["routers"], routers);
        let agent = bearer(&server, credential["token"].as_str().unwrap());
        drop(watch(&agent, "host1"));
        assert_eq!(agent.request("POST", WATCH).json(&offer).send().unwrap().status(), status);
        assert_eq!(server.api.list("agents?agent_type=L3 agent").len(), usize::from(routers));
    }
}
