//! The OpenAPI document, before a real validator and beside real answers.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use baryon_lab::{FakeAgent, output_of, rig};
use serde_json::{Value, json};

use super::every_route::request;
use super::serve;
use super::tenant::{PROJECT, Tenant};

#[test]
fn the_document_has_every_route_and_no_other() {
    let document = serve("").api.get("baryon/openapi.json").expect(200);
    let paths = document["paths"].as_object().unwrap().iter();
    let listed = paths.flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(|it| (it.to_uppercase(), path.clone()))
    });
    let routes = baryon_api::route_list().into_iter().map(|(method, path)| (method, path.replace("{*", "{")));
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(routes));
}

#[test]
fn the_document_is_valid_and_real_exchanges_fit_it() {
    let Some(python) = rig::python("openapi") else { return };
    let server = serve("");
    let tenant = Tenant::populate(&server.api);
    let (api, mut exchanges) = (server.api.acting_as(PROJECT, "admin,service,member,reader"), Vec::new());
    let mut call = |method: &str, route: &str, path: &str, body: Value| {
        let reply = api.call(method, path, body.clone());
        exchanges.push(json!({"method": method, "route": route, "sent": body, "status": reply.status, "answer": reply.body}));
        reply
    };

    // What the walk below would only be refused, and attributes that the tenant's samples leave unset.
    let _agent = FakeAgent::register(&server.api, "other", [192, 0, 2, 2].into());
    let (network, port, router) = (tenant.id("networks"), tenant.id("ports"), tenant.id("routers"));
    let mut succeed = |method: &str, route: &str, id: &str, body: Value| {
        let path = route.replace("{id}", id).replace("{child}", "other");
        let reply = call(method, &format!("/v2.0/{route}"), &path, body);
        assert!(reply.status < 300, "{method} {route}: {}", reply.body);
        reply.body
    };
    let guest = json!({
        "device_owner": "compute:nova", "binding:host_id": "host", "dns_name": "web",
        "allowed_address_pairs": [{"ip_address": "10.9.0.0/24"}],
        "extra_dhcp_opts": [{"opt_name": "mtu", "opt_value": "1400"}],
    });
    succeed("PUT", "ports/{id}", port, json!({"port": guest}));
    succeed("POST", "ports/{id}/bindings", port, json!({"binding": {"host": "other"}}));
    succeed("PUT", "ports/{id}/bindings/{child}/activate", port, Value::Null);
    succeed("POST", "ports", "", json!({"port": {"network_id": network}}));
    succeed("POST", "routers", "", json!({"routers": [{"name": "without a gateway"}, {}]}));
    let ipv6 = json!({"network_id": network, "ip_version": 6, "cidr": "2001:db8::/64"});
    let subnet = succeed("POST", "subnets", "", json!({"subnet": ipv6}))["subnet"]["id"].take();
    for route in ["routers/{id}/add_router_interface", "routers/{id}/remove_router_interface"] {
        succeed("PUT", route, router, json!({"subnet_id": subnet}));
    }
    let rule = json!({
        "security_group_id": tenant.id("security-groups"), "direction": "ingress",
        "protocol": 6, "port_range_min": 1, "port_range_max": 2, "remote_ip_prefix": "10.0.0.1",
    });
    succeed("POST", "security-group-rules", "", json!({"security_group_rule": rule}));
    succeed("PUT", "quotas/{id}", PROJECT, json!({"quota": {"port": 99}}));
    call("GET", "/v2.0/routers", "routers?limit=1&fields=name", Value::Null).expect(200);

    // Deletions come last, and the inner records before the outer.
    let mut routes = baryon_api::route_list();
    routes.sort_by_key(|(_, route)| usize::MAX - route.len());
    for round in ["GET", "POST", "PUT", "GET", "DELETE"] {
        for (method, route) in
            routes.iter().filter(|(method, route)| method == round && route.starts_with("/v2.0"))
        {
            let (path, body) = request(&tenant, method, route);
            call(method, route, &path, if method == "GET" { Value::Null } else { body });
        }
    }
    assert!(exchanges.iter().filter(|exchange| exchange["status"].as_u64() < Some(300)).count() > 250);

    let file = server.state_path().join("exchanges.json");
    let document = api.get("baryon/openapi").expect(200);
    fs::write(&file, json!({"document": document, "exchanges": exchanges}).to_string()).unwrap();
    output_of(
        Command::new(python)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cloud/api/openapi.py"))
            .arg(file),
    );
}
