//! A small store of each format, which every later build must open.
//!
//! `UPDATE_STORE=1` writes the file of the present format. Once a format is released, its file never changes.

use std::fs;
use std::path::{Path, PathBuf};

use baryon_lab::{FakeAgent, FakeServer, Server, eventually};
use baryon_model::Uuid;

const FORMAT: i64 = 1;
use serde_json::json;

use super::VXLAN;
use crate::BARYON;

fn file_of(format: i64) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/format-{format}.db"))
}

#[test]
fn stores_of_every_format_open() {
    if std::env::var_os("UPDATE_STORE").is_some() {
        write_store(&file_of(FORMAT));
    }
    for format in 1..=FORMAT {
        let directory = tempfile::tempdir().unwrap();
        let copy = directory.path().join("baryon.db");
        fs::copy(file_of(format), &copy).unwrap();
        let database = format!("[database]\nconnection = sqlite:///{}", copy.display());
        let server = Server::builder(BARYON).config(VXLAN).config(&database).start();
        let api = &server.api;

        let (web, guest) = (&api.list("networks?name=web")[0], &api.list("ports?name=guest")[0]);
        assert_eq!((guest.text("status"), guest.text("binding:host_id")), ("ACTIVE", "host1"));
        assert_eq!(api.list("floatingips?fixed_ip_address=10.0.0.5")[0]["port_id"], guest.id());
        let same_address = json!({"network_id": web.id(), "fixed_ips": [{"ip_address": "10.0.0.5"}]});
        api.post("ports", json!({"port": same_address})).expect(409);
        api.delete("ports", guest.id());
        api.create("ports", same_address);
    }
}

/// With as many kinds of record as a server without drivers can make.
fn write_store(path: &Path) {
    let absent_nova = FakeServer::start(|_| None);
    let nova = format!("[nova]\nauth_type = none\nendpoint_override = {}", absent_nova.url());
    let server = Server::builder(BARYON).config(VXLAN).config(&nova).start();
    let (api, agent) = (&server.api, FakeAgent::register(&server.api, "host1", [192, 0, 2, 1].into()));

    let public = api.create("networks", json!({"router:external": true, "is_default": true}));
    api.subnet(&public, "203.0.113.0/24");
    let pool =
        json!({"name": "pool", "prefixes": ["10.8.0.0/16"], "default_prefixlen": 24, "is_default": true});
    api.create("subnetpools", pool);
    api.get("auto-allocated-topology/admin").expect(200);
    api.put("quotas/admin", json!({"quota": {"port": 99}})).expect(200);

    let web = api.network("web");
    let route = json!({"destination": "10.9.0.0/16", "nexthop": "10.0.0.9"});
    let subnet = api.subnet_with(
        &web,
        "10.0.0.0/24",
        json!({"host_routes": [route], "dns_nameservers": ["192.0.2.53"]}),
    );
    api.subnet_with(&web, "fd00::/64", json!({"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}));
    let sharing = json!({"object_type": "network", "object_id": web.id(), "action": "access_as_shared", "target_tenant": "ada"});
    api.create("rbac-policies", sharing);
    let router = api.router("router", &[&subnet]);
    api.update(
        "routers",
        router.id(),
        json!({"external_gateway_info": {"network_id": public.id()}, "routes": [route]}),
    );

    let (group, friends) =
        (api.group("web"), api.create("address-groups", json!({"addresses": ["192.0.2.0/24"]})));
    let https = json!({"protocol": "tcp", "port_range_min": 443, "port_range_max": 443, "remote_address_group_id": friends.id()});
    api.rule(&group, https);
    let policy = api.create("qos/policies", json!({"name": "slow"}));
    api.create(&format!("qos/policies/{}/bandwidth_limit_rules", policy.id()), json!({"max_kbps": 1000}));
    api.create("flavors", json!({"name": "special", "service_type": "L3_ROUTER_NAT"}));
    api.create("service_profiles", json!({"metainfo": "5g"}));

    let guest = api.port_with(&web, json!({
        "name": "guest", "device_owner": "compute:nova", "device_id": Uuid::new_v4(), "binding:host_id": "host1",
        "fixed_ips": [{"ip_address": "10.0.0.5"}], "security_groups": [group.id()], "binding:profile": {"a": 1},
        "allowed_address_pairs": [{"ip_address": "10.0.0.64/28"}], "extra_dhcp_opts": [{"opt_name": "mtu", "opt_value": "1400"}],
    }));
    agent.report_wired(&guest);
    api.create("floatingips", json!({"floating_network_id": public.id(), "port_id": guest.id()}));
    let (unbound, forwarder) = (
        api.port_with(&web, json!({"binding:host_id": "nowhere"})),
        api.create("floatingips", json!({"floating_network_id": public.id()})),
    );
    api.create(
        &format!("floatingips/{}/port_forwardings", forwarder.id()),
        json!({
            "protocol": "tcp", "external_port": 2222, "internal_port": 22,
            "internal_port_id": unbound.id(), "internal_ip_address": unbound.ip(),
        }),
    );

    assert!(server.terminate().success());
    eventually("the file is whole", || !server.state_path().join("baryon.db-wal").exists());
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, fs::read(server.state_path().join("baryon.db")).unwrap()).unwrap();
}
