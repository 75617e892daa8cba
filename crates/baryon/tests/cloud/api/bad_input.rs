//! Bad input gets a 4xx that names the cause, and changes nothing.

use baryon_lab::Reply;
use serde_json::{Value, json};

use super::tenant::Tenant;
use super::{assert_refused, everything, serve};

const BAD: &str = "HTTPBadRequest";

#[test]
fn each_refusal_names_its_cause() {
    let server =
        serve("[ml2]\ntenant_network_types = vlan\n[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1:7:7");
    let api = &server.api;
    let network = api.network("only");
    api.subnet(&network, "10.0.0.0/30");
    let id = network.id();
    let subnet = |cidr: &str| json!({"subnet": {"network_id": id, "ip_version": 4, "cidr": cidr}});
    let deep = (0..40).fold(json!({}), |inner, _| json!({"a": inner}));
    let before = everything(api);
    for (collection, body, status, kind, cause) in [
        ("networks", json!([]), 400, BAD, "must be a JSON object"),
        ("networks", json!({"net": {}}), 400, BAD, "under 'network'"),
        ("networks", json!({"network": {"colour": "red"}}), 400, BAD, "colour"),
        ("networks", json!({"network": {"status": "DOWN"}}), 400, BAD, "status"),
        ("networks", json!({"network": {"name": 5}}), 400, BAD, "name"),
        ("networks", json!({"network": {"name": "x".repeat(256)}}), 400, BAD, "255 characters"),
        (
            "networks",
            json!({"network": {"admin_state_up": "maybe"}}),
            400,
            "InvalidInput",
            "'maybe' is not a boolean",
        ),
        ("networks", json!({"network": {}}), 409, "NoNetworkAvailable", "vlan"),
        ("networks", json!({"networks": vec![json!({}); 5001]}), 400, BAD, "5000"),
        ("subnets", json!({"subnet": {"network_id": id}}), 400, BAD, "ip_version"),
        ("subnets", subnet("10.0.0.0/33"), 400, BAD, "cidr"),
        ("subnets", subnet("10.0.0.0/24"), 400, "InvalidInput", "10.0.0.0/30"),
        (
            "subnets",
            json!({"subnets": [subnet("10.1.0.0/24"), subnet("10.1.0.0/25")]}),
            400,
            "InvalidInput",
            "overlaps",
        ),
        (
            "ports",
            json!({"port": {"network_id": id, "fixed_ips": vec![json!({}); 129]}}),
            400,
            "InvalidInput",
            "128 fixed_ips",
        ),
        ("ports", json!({"port": {"network_id": id}}), 409, "IpAddressGenerationFailure", id),
        ("ports", json!({"port": {"network_id": id, "binding:profile": deep}}), 400, BAD, "32 levels"),
        ("ports", json!({"port": {"network_id": id, "fixed_ips": [{"ip": "10.0.0.1"}]}}), 400, BAD, "'ip'"),
    ] {
        assert_refused(api.post(collection, body), status, kind, cause);
    }
    let raw = |body: Vec<u8>| Reply::to(api.request("POST", "networks").body(body)).unwrap();
    assert_refused(raw(b"{\"network\": ".into()), 400, BAD, "line 1 column 12");
    assert_refused(raw(b"\xff\xfe".into()), 400, BAD, "not valid JSON");
    assert_refused(raw(vec![b'['; 100_000]), 400, BAD, "not valid JSON");
    assert_refused(api.put(&format!("networks/{id}"), json!({"network": {"id": id}})), 400, BAD, "read-only");
    assert_refused(api.call("PATCH", "networks", Value::Null), 405, "HTTPMethodNotAllowed", "GET, POST");
    assert_eq!(everything(api), before);
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    use std::io::{Read, Write};
    let server = serve("");
    let mut stream = std::net::TcpStream::connect(server.address()).unwrap();
    write!(stream, "POST /v2.0/networks HTTP/1.1\r\nHost: x\r\nContent-Length: 4194305\r\n\r\n").unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[test]
fn no_value_of_any_attribute_crashes_a_request() {
    let server = serve("");
    let api = &server.api;
    let odd = [
        json!(null),
        json!(true),
        json!(-1),
        json!(0),
        json!(1e99),
        json!(""),
        json!("\0"),
        json!("::/0"),
        json!("0.0.0.0"),
        json!([]),
        json!([null]),
        json!([{}]),
        json!({}),
        json!(["255.255.255.255/32"]),
        json!("ffffffff-ffff-ffff-ffff-ffffffffffff"),
    ];
    for sample in Tenant::populate(api).samples.values() {
        let path = format!("{}/{}", sample.collection, sample.id);
        let shown = api.get(&path).expect(200)[sample.key].take();
        for (name, value) in
            shown.as_object().unwrap().keys().flat_map(|name| odd.iter().map(move |value| (name, value)))
        {
            let mut input = sample.input.clone();
            input[name] = value.clone();
            let replies = [
                api.post(&sample.collection, json!({sample.key: input})),
                api.put(&path, json!({sample.key: {name: value}})),
            ];
            for reply in replies {
                let is_taken = !reply.body.to_string().contains("unknown field");
                assert!(
                    reply.status < 500 && is_taken,
                    "{} with {name} = {value}: {}",
                    sample.key,
                    reply.body
                );
            }
        }
    }
    assert!(!server.log().contains("panicked"), "{}", server.log());
}
