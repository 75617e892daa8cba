//! Every route, called by those who must not get through. A new route fails here until it is covered.

use baryon_lab::rig::Keystone;
use serde_json::{Value, json};

use super::tenant::{PROJECT, Tenant};
use super::{everything, serve};

/// These need no login.
const PUBLIC: [&str; 6] =
    ["/", "/healthcheck", "/console", "/console/settings", "/console/{*file}", "/console/token"];

/// What these show belongs to no project.
const OPEN_TO_ALL: [&str; 5] = [
    "/v2.0/extensions/{alias}",
    "/v2.0/flavors",
    "/v2.0/flavors/{id}",
    "/v2.0/default-security-group-rules",
    "/v2.0/default-security-group-rules/{id}",
];

/// A valid request for a route, about the tenant's records.
pub fn request(tenant: &Tenant, method: &str, route: &str) -> (String, Value) {
    let Some(short) = route.strip_prefix("/v2.0/") else {
        return (route.into(), json!({"versions": [1], "host": "host", "revision": 0}));
    };
    if short == "baryon/trace" {
        return (format!("{route}?from={}&to=192.0.2.1", tenant.id("ports")), Value::Null);
    }
    let (collection, rest) = short.split_once("/{id}").unwrap_or((short, ""));
    let id = match collection {
        _ if !short.contains("{id}") => "",
        "quotas" | "auto-allocated-topology" => PROJECT,
        "baryon/history" => tenant.id("ports"),
        "policies" => tenant.id("qos/policies"),
        "network-ip-availabilities" => tenant.id("networks"),
        _ => match tenant
            .samples
            .get(collection)
            .or(tenant.samples.get(collection.trim_start_matches("baryon/")))
        {
            Some(sample) => &sample.id,
            None => panic!("{method} {route} is not covered: give the tenant a sample of it"),
        },
    };
    let own = tenant
        .samples
        .get(short.trim_end_matches("/{child}"))
        .or(tenant.samples.get(short.trim_end_matches("/{id}")));
    let child = match rest {
        "/bindings/{child}" | "/bindings/{child}/activate" => "host",
        "/l3-routers/{child}" => tenant.id("routers"),
        "/dhcp-networks/{child}" => tenant.id("networks"),
        "/service_profiles/{child}" => tenant.id("service_profiles"),
        _ => own.map_or("", |sample| &sample.id),
    };
    let path = route
        .replace("{id}", id)
        .replace("{child}", child)
        .replace("{tag}", "x")
        .replace("{alias}", "router");
    let path = path.replace("{type}", "dscp_marking");
    assert!(!path.contains('{') && !path.ends_with('/'), "{method} {route} is not covered: fill in its path");

    let body = match (method, own, rest) {
        ("GET" | "DELETE", ..) | (_, _, "/tags/{tag}" | "/bindings/{child}/activate") => Value::Null,
        ("POST", Some(sample), _) => json!({sample.key: sample.input}),
        ("PUT", Some(sample), _) => json!({sample.key: {}}),
        (.., "/tags") => json!({"tags": ["x"]}),
        (.., "/add_addresses" | "/remove_addresses") => json!({"addresses": ["10.1.0.0/16"]}),
        (.., "/add_router_interface" | "/remove_router_interface") => {
            json!({"subnet_id": tenant.id("subnets")})
        }
        (.., "/add_extraroutes" | "/remove_extraroutes") => json!({"router": {"routes": []}}),
        (.., "/provider") => json!({"provider": "linux"}),
        (.., "/l3-routers") => json!({"router_id": tenant.id("routers")}),
        (.., "/l3-routers/{child}") => json!({"ha_chassis_priority": 7}),
        (.., "/dhcp-networks" | "/onboard_network_subnets") => json!({"network_id": tenant.id("networks")}),
        (.., "/add_prefixes" | "/remove_prefixes") => json!({"prefixes": ["10.7.0.0/16"]}),
        (.., "/add_subports" | "/remove_subports") => {
            json!({"sub_ports": tenant.samples["trunks"].input["sub_ports"]})
        }
        _ if rest.ends_with("_external_gateways") => {
            json!({"router": {"external_gateways": [tenant.samples["routers"].input["external_gateway_info"]]}})
        }
        (.., "/service_profiles") => json!({"service_profile": {"id": tenant.id("service_profiles")}}),
        (.., "/bindings" | "/bindings/{child}") => json!({"binding": {"host": "host"}}),
        _ if collection == "quotas" => json!({"quota": {"port": 1}}),
        _ => panic!("{method} {route} is not covered: give it a valid body"),
    };
    (path, body)
}

fn routes() -> impl Iterator<Item = (String, String)> {
    baryon_api::route_list().into_iter().filter(|(_, route)| !PUBLIC.contains(&route.as_str()))
}

#[test]
fn no_route_answers_without_a_token() {
    let Some(keystone) = Keystone::find() else { return };
    let server = serve("");
    let tenant = Tenant::populate(&server.api);
    for strategy in ["keystone", "http_basic"] {
        server.add_config(&format!(
            "[DEFAULT]\nauth_strategy = {strategy}\n{}",
            keystone.section("keystone_authtoken")
        ));
        server.restart();
        let claims = [("x-roles", "admin"), ("x-project-id", PROJECT), ("x-identity-status", "Confirmed")];
        let stranger =
            claims.iter().fold(server.api.clone(), |api, (name, value)| api.with_header(name, value));
        for (method, route) in routes() {
            let (path, body) = request(&tenant, &method, &route);
            assert_eq!(stranger.call(&method, &path, body).status, 401, "{method} {route} with {strategy}");
        }
    }
}

#[test]
fn a_member_of_another_project_sees_and_changes_nothing() {
    let server = serve("");
    let tenant = Tenant::populate(&server.api);
    let (owner, stranger) = (server.api.member_of(PROJECT), server.api.member_of("stranger"));
    let before = everything(&owner);
    for (method, route) in
        routes().filter(|(method, route)| method != "GET" || !OPEN_TO_ALL.contains(&route.as_str()))
    {
        let (path, mut body) = request(&tenant, &method, &route);
        let sent = format!("{path} {body}");
        let names_a_record =
            tenant.samples.values().any(|sample| sent.contains(&sample.id)) || path.contains(PROJECT);
        let reply = stranger.call(&method, &path, body.clone());
        if names_a_record {
            assert!([403, 404].contains(&reply.status), "{method} {route}: {} {}", reply.status, reply.body);
        } else if let ("POST", Some(sample)) =
            (method.as_str(), tenant.samples.get(route.trim_start_matches("/v2.0/")))
        {
            body[sample.key]["project_id"] = PROJECT.into();
            assert_eq!(stranger.post(&path, body).status, 400, "POST {route} for another project");
        }
        let told = reply.body.to_string();
        for sample in tenant.samples.values().filter(|sample| !sent.contains(&sample.id)) {
            assert!(!told.contains(&sample.id), "{method} {route} reveals a {}: {told}", sample.key);
        }
    }
    assert_eq!(everything(&owner), before);
}

#[test]
fn a_reader_changes_nothing() {
    let server = serve("");
    let tenant = Tenant::populate(&server.api);
    let reader = server.api.acting_as(PROJECT, "reader");
    let before = everything(&server.api);
    for (method, route) in routes().filter(|(_, route)| route.starts_with("/v2.0")) {
        let (path, body) = request(&tenant, &method, &route);
        let reply = reader.call(&method, &path, body);
        let allowed: &[u16] = if method == "GET" { &[200, 403, 404, 409] } else { &[403, 404] };
        assert!(allowed.contains(&reply.status), "{method} {route}: {} {}", reply.status, reply.body);
    }
    assert_eq!(everything(&server.api), before);
    for route in
        ["networks", "subnets", "ports", "routers", "floatingips", "security-groups", "security-group-rules"]
    {
        reader.get(&format!("{route}/{}", tenant.id(route))).expect(200);
    }
}
