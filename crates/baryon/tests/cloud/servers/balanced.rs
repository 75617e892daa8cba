//! Three servers, as clients and agents meet them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use baryon_lab::{Api, Product, eventually, loopback_address, require};
use serde_json::json;

use super::agent::{HOST, RoamingAgent};
use super::trio::Trio;
use super::{NO_QUOTAS, VXLAN};

#[test]
fn behind_haproxy_servers_restart_one_at_a_time_and_no_request_fails() {
    if !Product::Postgres.require() || !require("haproxy") {
        return;
    }
    let (nodes, address) = (Product::Postgres.start(), loopback_address());
    let trio = Trio::start(&nodes, &format!("{VXLAN}\n{NO_QUOTAS}"));
    let (_haproxy, url) = (trio.haproxy(address), format!("http://{address}"));
    let api = Api::new(&url);
    let (agent, network, is_over) =
        (RoamingAgent::start(&api, &[url]), api.network("net"), AtomicBool::new(false));

    let client = || {
        let mut port = api.port_with(&network, json!({"binding:host_id": HOST}));
        while !is_over.load(Relaxed) {
            api.delete("ports", port.id());
            api.get(&format!("ports/{}", port.id())).expect(404);
            port = api.port_with(&network, json!({"binding:host_id": HOST}));
            assert_eq!(api.show("ports", port.id()).mac(), port.mac());
        }
        port
    };
    let last_ports = thread::scope(|scope| {
        let clients = [(); 2].map(|()| scope.spawn(client));
        let restarts = scope.spawn(|| {
            for server in trio.servers.iter().cycle().skip(trio.leader()).take(3) {
                assert!(server.terminate().success());
                server.start();
            }
        });
        let restarted = restarts.join();
        is_over.store(true, Relaxed);
        restarted.unwrap();
        clients.map(|client| client.join().unwrap())
    });
    last_ports.iter().for_each(|port| drop(api.await_active(port)));
    assert!(agent.syncs() > 1);
}

#[test]
fn a_server_without_its_database_says_so_and_sends_its_agents_away() {
    if !Product::Postgres.require() {
        return;
    }
    let nodes = Product::Postgres.start();
    let trio = Trio::start(&nodes, &format!("{VXLAN}\n[DEFAULT]\nagent_down_time = 4"));
    let (cut_off, other) = (trio.leader(), (trio.leader() + 1) % 3);
    let (api, elsewhere) = (&trio.servers[cut_off].api, &trio.servers[other].api);
    let agent = RoamingAgent::start(api, &[cut_off, other].map(|place| trio.servers[place].url()));
    let servers = elsewhere.get("baryon/diagnosis").expect(200)["diagnosis"]["servers"].clone();
    let roles = Vec::from_iter(servers.as_array().unwrap().iter().map(|it| it["leads"] == true));
    assert_eq!((roles.len(), roles.iter().filter(|&&leads| leads).count()), (3, 1), "{servers}");
    assert_eq!(servers[2]["release"], env!("CARGO_PKG_VERSION"));

    trio.relays[cut_off].block();
    eventually("its health check fails", || api.get("/healthcheck").status == 503);
    for reply in [api.get("/healthcheck"), api.get("networks"), api.post("networks", json!({"network": {}}))]
    {
        assert_eq!((reply.status, reply.headers["retry-after"].to_str().unwrap()), (503, "1"));
        assert!(reply.error_message().contains("cannot reach its database"));
    }
    eventually("the agent has moved", || agent.syncs() > 1);
    assert_ne!(trio.leader(), cut_off);
    let port = elsewhere.port_with(&elsewhere.network("net"), json!({"binding:host_id": HOST}));
    elsewhere.await_active(&port);

    trio.relays[cut_off].unblock();
    eventually("it is healthy again", || api.get("/healthcheck").status == 200);
    assert_eq!(api.show("ports", port.id())["status"], "ACTIVE");
    drop(agent);
    eventually("a silent agent is dead on every server", || api.list("agents")[0]["alive"] == false);
}

#[test]
fn a_router_is_down_only_if_no_server_has_its_driver() {
    if !Product::Postgres.require() {
        return;
    }
    let nodes = Product::Postgres.start();
    let config = "[DEFAULT]\nagent_down_time = 4\n[service_providers]\nservice_provider = L3_ROUTER_NAT:5g:telco.5g:default";
    let trio = Trio::start(&nodes, config);
    let (api, other) = (&trio.servers[0].api, &trio.servers[1].api);
    api.router("core", &[]);
    let outages = || api.list("baryon/outages").len();
    assert_eq!(outages(), 1);

    let driver = other.with_header("authorization", &format!("Bearer {}", api.token("driver", "5g")));
    let stream =
        driver.request("POST", "/baryon/driver/watch").json(&json!({"versions": [1]})).send().unwrap();
    eventually("the router runs", || outages() == 0);
    assert_eq!(api.list("baryon/drivers")[0]["elsewhere"], true);
    drop(stream);
    eventually("it is down again", || outages() == 1);
}
