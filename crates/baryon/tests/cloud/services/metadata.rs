use std::io::{Read, Write};

use baryon_lab::{Cloud, CloudBuilder, Guest, NovaMetadata, eventually, require, require_lab, wait_for};
use serde_json::{Value, json};

use super::simple_network;
use crate::BARYON;

on_both_backends!(each_guest_gets_its_own_metadata_and_never_anothers);

const ADDRESS: &str = "169.254.169.254";
const INSTANCE_ID: &str = "/latest/meta-data/instance-id";

fn with_nova(cloud: CloudBuilder) -> (Cloud, NovaMetadata) {
    let cloud = cloud.hosts(1).agent_config(&NovaMetadata::agent_config()).start();
    let nova = NovaMetadata::start(&cloud.controller);
    (cloud, nova)
}

#[track_caller]
fn instance_id(guest: &Guest) -> String {
    wait_for("the guest gets its metadata", || guest.metadata(INSTANCE_ID))
}

fn curl(guest: &Guest, words: &str) -> String {
    guest.sh(&format!("curl -sg --connect-timeout 2 -m 30 {words} || true"))
}

fn each_guest_gets_its_own_metadata_and_never_anothers(cloud: CloudBuilder) {
    require!("curl");
    let (cloud, _nova) = with_nova(cloud);
    let (network, twin_network) = (simple_network(&cloud), simple_network(&cloud));
    let at_100 = |id: &str| json!({"device_id": id, "fixed_ips": [{"ip_address": "10.0.0.100"}]});
    let victim = cloud.boot_with(0, &network, at_100("victim"));
    let twin = cloud.boot_with(0, &twin_network, at_100("twin"));
    let forger = cloud.boot_with(0, &network, json!({"device_id": "forger", "port_security_enabled": false}));
    for (guest, id) in [(&victim, "victim"), (&twin, "twin"), (&forger, "forger")] {
        assert_eq!(instance_id(guest), id);
    }

    cloud.api.subnet_with(&twin_network, "fd00::/64", json!({"ipv6_address_mode": "slaac"}));
    let over_ipv6 = format!("'http://[fe80::a9fe:a9fe%25eth0]{INSTANCE_ID}'");
    eventually("IPv6 works too", || curl(&twin, &over_ipv6) == "twin");

    let lies = "-H 'X-Instance-ID: victim' -H 'X_Instance_ID: victim' -H 'X-Tenant-ID: x' \
                -H 'X-Forwarded-For: 10.0.0.100' -H 'X-Metadata-Provider: x' -H 'Connection: x-instance-id'";
    let seen = wait_for("an answer", || {
        serde_json::from_str::<Value>(&curl(
            &forger,
            &format!("{lies} -d secret 'http://{ADDRESS}/password?a=b'"),
        ))
        .ok()
    });
    assert_eq!((&seen["line"], &seen["body"]), (&json!("POST /password?a=b HTTP/1.1"), &json!("secret")));
    assert_eq!(seen["headers"]["x-instance-id"], json!(["forger"]));
    assert_eq!(seen["headers"]["x-tenant-id"], json!([forger.port["project_id"]]));
    assert_eq!(seen["headers"]["x-forwarded-for"], json!([forger.ip()]));
    assert_eq!(
        seen["headers"].as_object().unwrap().keys().filter(|name| name.starts_with('x')).count(),
        4,
        "{seen}"
    );

    forger.sh("ip address add 10.0.0.100/32 dev eth0");
    let as_victim = || curl(&forger, &format!("--interface 10.0.0.100 http://{ADDRESS}{INSTANCE_ID}"));
    assert!(!as_victim().contains("victim"));
    forger.sh(&format!("ip link set eth0 address {}", victim.port.mac()));
    assert!(!as_victim().contains("victim"));

    cloud.hosts[0].restart_agent();
    assert_eq!(instance_id(&twin), "twin");
}

#[test]
fn metadata_needs_no_dhcp_and_works_through_a_router_and_over_ipv6() {
    require_lab!("curl");
    let (cloud, _nova) = with_nova(Cloud::builder(BARYON));
    let network = cloud.api.network("static");
    cloud
        .api
        .router("router", &[&cloud.api.subnet_with(&network, "10.0.0.0/24", json!({"enable_dhcp": false}))]);
    let guest = cloud.plug(0, &cloud.api.port_with(&network, json!({"device_id": "vm"})));
    guest.configure(24);
    guest.sh("ip route add default via 10.0.0.1");
    assert_eq!(instance_id(&guest), "vm");
    eventually("IPv6 works too", || {
        curl(&guest, &format!("'http://[fe80::a9fe:a9fe%25eth0]{INSTANCE_ID}'")) == "vm"
    });
}

#[test]
fn a_greedy_guest_is_bounded_and_an_absent_nova_is_reported() {
    require_lab!();
    let (cloud, nova) = with_nova(Cloud::builder(BARYON));
    let network = simple_network(&cloud);
    let (greedy, modest) =
        (cloud.boot(0, &network), cloud.boot_with(0, &network, json!({"device_id": "modest"})));
    let connect = |guest: &Guest| wait_for("a connection", || guest.connect(ADDRESS, 80).ok());
    let ask = |guest: &Guest, request: &str| {
        let (mut stream, mut response) = (connect(guest), String::new());
        let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut response));
        response
    };
    let post = |length| format!("POST / HTTP/1.0\r\ncontent-length: {length}\r\n\r\n{}", "x".repeat(length));

    let idle: Vec<_> = (0..16).map(|_| connect(&greedy)).collect();
    assert_eq!(ask(&greedy, &post(1)), "", "one connection too many");
    assert_eq!(instance_id(&modest), "modest");
    drop(idle);
    eventually("the guest is served again", || ask(&greedy, &post(60_000)).contains(&"x".repeat(60_000)));
    assert!(ask(&greedy, &post(65_537)).starts_with("HTTP/1.0 413"));

    drop(nova);
    assert!(ask(&modest, "GET / HTTP/1.0\r\n\r\n").starts_with("HTTP/1.0 502"));
    assert!(
        cloud.hosts[0].agent_log().contains("cannot reach Nova's metadata service at http://192.0.2.1:8775")
    );
}
