//! What projects may see and do: the policy, RBAC and quotas.

use std::{fs, thread};

use serde_json::{Value, json};

use super::{assert_refused, serve};

const DENIED: &str = "PolicyNotAuthorized";

#[test]
fn the_default_policy_guards_single_attributes() {
    let server = serve("");
    let (admin, member) = (&server.api, server.api.member_of("a"));
    let shared = admin.create("networks", json!({"shared": true}));
    admin.subnet(&shared, "10.0.0.0/24");
    let own = member.create("networks", json!({"shared": false}));
    assert!(
        own["provider:network_type"].is_null()
            && admin.show("networks", own.id())["provider:network_type"] == "vxlan"
    );

    let port = |attribute: &str, value: Value| json!({"port": {"network_id": shared.id(), attribute: value}});
    for (collection, body, rule) in [
        ("networks", json!({"network": {"shared": true}}), "create_network:shared"),
        (
            "networks",
            json!({"network": {"provider:network_type": "local"}}),
            "create_network:provider:network_type",
        ),
        (
            "subnets",
            json!({"subnet": {"network_id": shared.id(), "ip_version": 4, "cidr": "10.1.0.0/24"}}),
            "create_subnet",
        ),
        ("ports", port("binding:host_id", json!("host")), "create_port:binding:host_id"),
        ("ports", port("mac_address", json!("fa:16:3e:00:00:01")), "create_port:mac_address"),
        ("ports", port("device_owner", json!("network:dhcp")), "create_port:device_owner"),
        ("ports", port("fixed_ips", json!([{"ip_address": "10.0.0.9"}])), "create_port:fixed_ips:ip_address"),
        ("ports", port("port_security_enabled", json!(false)), "create_port:port_security_enabled"),
        (
            "ports",
            port("allowed_address_pairs", json!([{"ip_address": "0.0.0.0/0"}])),
            "create_port:allowed_address_pairs",
        ),
    ] {
        assert_refused(member.post(collection, body), 403, DENIED, rule);
    }
    let guest = member.port(&shared);
    let service = admin.acting_as("service", "service");
    service.update("ports", guest.id(), json!({"binding:host_id": "host", "binding:profile": {"a": 1}}));
    assert_refused(
        member.call("DELETE", &format!("networks/{}", shared.id()), Value::Null),
        403,
        DENIED,
        "delete_network",
    );

    let manager = admin.acting_as("a", "manager,member,reader");
    let (own_port, mac) = (member.port(&own), json!({"port": {"mac_address": "fa:16:3e:00:00:02"}}));
    assert_eq!(member.put(&format!("ports/{}", own_port.id()), mac.clone()).status, 403);
    manager.put(&format!("ports/{}", own_port.id()), mac).expect(200);
}

#[test]
fn no_query_reveals_what_the_caller_may_not_read() {
    let server = serve("");
    let (admin, member) = (&server.api, server.api.member_of("a"));
    let network = member.network("own");
    let mut ports = Vec::from_iter((0..6).map(|_| member.port(&network).id().to_owned()));
    ports.sort();
    for (id, host) in ports.iter().zip(["f", "e", "d", "c", "b", "a"]) {
        admin.update("ports", id, json!({"binding:host_id": host}));
    }
    assert_eq!(
        (admin.list("ports?binding:host_id=a").len(), member.list("ports?binding:host_id=a").len()),
        (1, 0)
    );
    let sorted = member.list("ports?sort_key=binding:host_id&sort_dir=asc");
    assert_eq!(Vec::from_iter(sorted.iter().map(|port| port.id())), ports);
    assert_eq!(member.get("ports?fields=binding:host_id&limit=1").expect(200)["ports"], json!([{}]));

    let (hidden, absent) = (admin.network("hidden"), "00000000-0000-4000-8000-000000000000");
    for ask in [
        "networks/ID",
        "networks?limit=1&marker=ID",
        "networks?id=ID",
        "subnets?network_id=ID",
        "networks/ID/tags",
    ] {
        let answer = |id: &str| member.get(&ask.replace("ID", id)).body.to_string().replace(id, "ID");
        assert_eq!(answer(hidden.id()), answer(absent), "{ask}");
    }
}

#[test]
fn the_operators_policy_file_overrides_the_defaults() {
    let server = serve("");
    let rules = "\"create_network\": \"role:builder\"\n\"get_network:mtu\": \"role:builder\"\n";
    fs::write(server.state_path().join("policy.yaml"), rules).unwrap();
    server.restart();
    let (member, builder) = (server.api.member_of("a"), server.api.acting_as("a", "builder,reader"));
    assert_refused(member.post("networks", json!({"network": {}})), 403, DENIED, "create_network");
    let network = builder.network("built");
    assert_eq!(
        [&network["mtu"], &member.show("networks", network.id())["mtu"]],
        [&json!(1450), &Value::Null]
    );
}

#[test]
fn a_directory_of_policy_counts_with_old_names_token_attributes_and_the_clouds_own_records() {
    let server = serve("");
    let dir = server.state_path().join("policy.d");
    fs::create_dir(&dir).unwrap();
    let rules = r#"{"create_network": "project_name:netops", "update_networks_tags": "rule:admin_only",
                    "get_agent": "role:reader", "get_segment": "role:reader"}"#;
    fs::write(dir.join("10-networks.yaml"), rules).unwrap();
    server.restart();
    let _agent = baryon_lab::FakeAgent::register(&server.api, "host1", [192, 0, 2, 1].into());
    let [member, netops] = ["a", "netops"].map(|project| server.api.member_of(project));
    assert_refused(member.post("networks", json!({"network": {}})), 403, DENIED, "create_network");
    let tags = format!("networks/{}/tags", netops.network("built").id());
    netops.put(&tags, json!({"tags": ["red"]})).expect(403);
    for list in ["agents", "segments"] {
        assert!(
            member.list(list).len() == server.api.list(list).len() && !member.list(list).is_empty(),
            "{list}"
        );
    }
    assert!(member.list("baryon/credentials").is_empty());
}

#[test]
fn a_grant_reaches_its_target_alone_and_stays_while_it_is_used() {
    let server = serve("");
    let [owner, friend, stranger] =
        ["owner", "friend", "stranger"].map(|project| server.api.member_of(project));
    let network = owner.network("lent");
    owner.subnet(&network, "10.0.0.0/24");
    let grant = |target: &str| {
        let grant = json!({"object_type": "network", "object_id": network.id(), "action": "access_as_shared", "target_tenant": target});
        owner.post("rbac-policies", json!({"rbac_policy": grant}))
    };
    assert_refused(grant("*"), 403, DENIED, "target_tenant");
    let path =
        format!("rbac-policies/{}", grant("friend").expect(201)["rbac_policy"]["id"].as_str().unwrap());
    assert_eq!([&friend, &stranger].map(|api| api.list("subnets").len()), [1, 0]);
    assert_eq!(friend.list("networks?shared=true").len(), 1);

    let port = friend.port(&network);
    let pair = json!([{"ip_address": "10.0.0.9", "mac_address": port.mac()}]);
    let thief = json!({"port": {"network_id": network.id(), "allowed_address_pairs": pair}});
    assert_refused(owner.post("ports", thief), 409, "MacAddressInUse", port.mac());
    assert_refused(owner.call("DELETE", &path, Value::Null), 409, "RbacPolicyInUse", "");
    friend.delete("ports", port.id());
    owner.call("DELETE", &path, Value::Null).expect(204);
    assert!(friend.list("networks").is_empty());
}

#[test]
fn a_quota_holds_under_concurrent_requests() {
    let server = serve("");
    let member = server.api.member_of("a");
    server.api.put("quotas/a", json!({"quota": {"network": 10}})).expect(200);
    let statuses: Vec<u16> = thread::scope(|scope| {
        let clients = Vec::from_iter(
            (0..64).map(|_| scope.spawn(|| member.post("networks", json!({"network": {}})).status)),
        );
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(
        [201, 409].map(|wanted| statuses.iter().filter(|status| **status == wanted).count()),
        [10, 54]
    );
    assert_eq!(
        member.get("quotas/a/details").expect(200)["quota"]["network"],
        json!({"limit": 10, "used": 10, "reserved": 0})
    );
    assert_eq!(member.get("quotas/a/default").expect(200)["quota"]["network"], 100);
    assert_refused(member.put("quotas/a", json!({"quota": {"network": 11}})), 403, DENIED, "update_quota");
}

#[test]
fn an_admin_sees_the_floating_ip_pool_that_only_one_project_may_use() {
    let server = serve("");
    let (admin, network) = (&server.api, server.api.network("theirs"));
    admin.subnet(&network, "203.0.113.0/24");
    let grant = json!({"object_type": "network", "object_id": network.id(), "action": "access_as_external", "target_tenant": "a"});
    admin.post("rbac-policies", json!({"rbac_policy": grant})).expect(201);
    let pools = |api: &baryon_lab::Api| {
        api.get("floatingip-pools").expect(200)["floatingip_pools"].as_array().unwrap().len()
    };
    assert_eq!([admin, &admin.member_of("a"), &admin.member_of("b")].map(pools), [1, 1, 0]);
}
