//! What Nova asks of the API.

use serde_json::{Value, json};

use super::{assert_refused, serve};

#[test]
fn a_project_gets_a_network_by_asking_for_one() {
    let server = serve("");
    let (admin, member) = (&server.api, server.api.member_of("a"));
    let (path, dry_run) = ("auto-allocated-topology/a", "auto-allocated-topology/a?fields=dry-run");
    assert_refused(member.get(dry_run), 409, "AutoAllocationFailure", "default external network");
    let public = admin.create("networks", json!({"router:external": true, "is_default": true}));
    admin.subnet(&public, "203.0.113.0/24");
    assert_refused(member.get(dry_run), 409, "AutoAllocationFailure", "default subnet pool");
    let pool = json!({"name": "pool", "prefixes": ["10.0.0.0/16"], "default_prefixlen": 24, "shared": true, "is_default": true});
    admin.create("subnetpools", pool);
    assert_eq!(member.get(dry_run).expect(200)["auto_allocated_topology"]["id"], "dry-run=pass");
    assert!(member.list("routers").is_empty());

    let made = member.get(path).expect(200);
    assert_eq!(member.get(path).expect(200), made);
    let network = made["auto_allocated_topology"]["id"].as_str().unwrap();
    assert_eq!(member.list(&format!("subnets?network_id={network}"))[0]["cidr"], "10.0.0.0/24");
    assert_eq!(member.list("routers")[0]["external_gateway_info"]["network_id"], public.id());
    member.call("DELETE", path, Value::Null).expect(204);
    assert!(member.list("routers").is_empty());
}

#[test]
fn ports_floating_ips_and_groups_are_found_as_nova_looks_for_them() {
    let server = serve("");
    let api = &server.api;
    let (public, network) = (api.create("networks", json!({"router:external": true})), api.network("net"));
    api.subnet(&public, "203.0.113.0/24");
    let router = api.router("router", &[&api.subnet(&network, "10.0.0.0/24")]);
    api.update("routers", router.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
    let port =
        api.port_with(&network, json!({"device_id": "guest", "fixed_ips": [{"ip_address": "10.0.0.177"}]}));
    let found = api.list(&format!("ports?network_id={}&fixed_ips=ip_address_substr%3D.0.17", network.id()));
    assert_eq!(Vec::from_iter(found.iter().map(|port| port.id())), [port.id()]);

    api.create("floatingips", json!({"floating_network_id": public.id(), "port_id": port.id()}));
    let floating = api.list(&format!("floatingips?fixed_ip_address=10.0.0.177&port_id={}", port.id()));
    assert_eq!(floating[0]["port_details"]["device_id"], "guest");

    let group = api.group("lent");
    let grant = json!({"object_type": "security_group", "object_id": group.id(), "action": "access_as_shared", "target_tenant": "a"});
    api.create("rbac-policies", grant);
    assert_eq!(api.member_of("a").list("security-groups?shared=true")[0].id(), group.id());
}

#[test]
fn only_a_network_with_several_segments_lists_them() {
    let server = serve("[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1");
    assert!(server.api.network("plain")["segments"].is_null());
    let segments = json!([
        {"provider:network_type": "vlan", "provider:physical_network": "physnet1", "provider:segmentation_id": 5},
        {"provider:network_type": "vxlan", "provider:physical_network": null, "provider:segmentation_id": 9},
    ]);
    assert_eq!(server.api.create("networks", json!({"segments": segments}))["segments"], segments);
    assert_eq!(server.api.list("networks?provider:physical_network=physnet1").len(), 1);
}
