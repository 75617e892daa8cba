//! Addresses, segments and bindings.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::thread;

use baryon_lab::{FakeAgent, Resource};
use serde_json::json;

use super::{assert_refused, serve};

#[test]
fn clients_that_fill_a_subnet_together_get_no_address_twice() {
    let server = serve("[quotas]\nquota_port = -1");
    let api = &server.api;
    let network = api.network("crowded");
    api.subnet(&network, "10.0.0.0/22");
    let fill = || {
        let mut got = Vec::new();
        loop {
            let reply = api.post("ports", json!({"port": {"network_id": network.id()}}));
            if reply.status != 201 {
                assert_refused(reply, 409, "IpAddressGenerationFailure", "");
                return got;
            }
            let port = &reply.body["port"];
            got.push((port["fixed_ips"][0]["ip_address"].to_string(), port["mac_address"].to_string()));
        }
    };
    let all: Vec<_> = thread::scope(|scope| {
        let clients = Vec::from_iter((0..64).map(|_| scope.spawn(fill)));
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let (ips, macs): (BTreeSet<_>, BTreeSet<_>) = all.iter().cloned().unzip();
    // The network, broadcast, gateway and DHCP addresses are not for guests.
    assert_eq!([all.len(), ips.len(), macs.len()], [1020; 3]);
}

#[test]
fn a_port_gets_the_addresses_that_it_asks_for() {
    let server = serve("");
    let api = &server.api;
    let network = api.network("dual");
    let pool = json!({"allocation_pools": [{"start": "10.0.0.10", "end": "10.0.0.11"}]});
    let v4 = api.subnet_with(&network, "10.0.0.0/24", pool);
    api.subnet_with(
        &network,
        "2001:db8::/64",
        json!({"ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"}),
    );
    let ips = |port: &Resource| Vec::from_iter(port.ips().iter().map(IpAddr::to_string));

    let dhcp = api.list("ports?device_owner=network:dhcp");
    assert_eq!(ips(&dhcp[0])[0], "10.0.0.10");
    let usual = api.port_with(&network, json!({"mac_address": "fa:16:3e:12:34:56"}));
    assert_eq!(ips(&usual), ["10.0.0.11", "2001:db8::f816:3eff:fe12:3456"]);
    let chosen = json!({"fixed_ips": [{"subnet_id": v4.id(), "ip_address": "10.0.0.200"}], "network_id": network.id()});
    assert_eq!(ips(&api.create("ports", chosen.clone())), ["10.0.0.200"]);
    assert_refused(
        api.post("ports", json!({"port": chosen})),
        409,
        "IpAddressAlreadyAllocated",
        "10.0.0.200",
    );
    let bare = api.port_with(&network, json!({"fixed_ips": []}));
    assert_eq!((bare.ips(), bare.text("ip_allocation")), (vec![], "none"));

    api.delete("ports", usual.id());
    assert_eq!(ips(&api.port(&network))[0], "10.0.0.11");
}

#[test]
fn a_subnet_pool_gives_from_its_smallest_free_block() {
    let server = serve("");
    let api = &server.api;
    let pool = api.create("subnetpools", json!({"name": "pool", "prefixes": ["10.0.0.0/22", "10.1.0.0/24"]}));
    let network = api.network("net");
    let cut = |length: u8| {
        let wish = json!({"network_id": network.id(), "ip_version": 4, "subnetpool_id": pool.id(), "prefixlen": length});
        api.create("subnets", wish).text("cidr").to_owned()
    };
    assert_eq!([25, 24, 26, 23].map(cut), ["10.1.0.0/25", "10.0.0.0/24", "10.1.0.128/26", "10.0.2.0/23"]);
}

#[test]
fn availability_is_exact_beyond_64_bits() {
    let server = serve("");
    let api = &server.api;
    let network = api.network("dual");
    api.subnet(&network, "10.0.0.0/24");
    api.subnet(&network, "2001:db8::/64");
    let path = format!("network-ip-availabilities/{}?fields=total_ips", network.id());
    let text = api.request("GET", &path).send().unwrap().text().unwrap();
    let total = 253 + (1_u128 << 64) - 2;
    assert_eq!(text, format!(r#"{{"network_ip_availability":{{"total_ips":{total}}}}}"#));
}

#[test]
fn a_freed_vlan_is_given_out_again() {
    let server = serve(
        "[ml2]\ntenant_network_types = vlan,vxlan\n[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1:7:8",
    );
    let api = &server.api;
    let segment =
        |it: &Resource| json!([it["provider:network_type"], it["provider:segmentation_id"], it["mtu"]]);
    let networks = ["a", "b", "c"].map(|name| api.network(name));
    assert_eq!(
        networks.each_ref().map(segment),
        [json!(["vlan", 7, 1500]), json!(["vlan", 8, 1500]), json!(["vxlan", 1, 1450])]
    );
    api.delete("networks", networks[0].id());
    assert_eq!(segment(&api.network("d")), json!(["vlan", 7, 1500]));
}

#[test]
fn a_binding_names_its_driver_and_a_failed_one_its_reason() {
    for vif_type in ["tap", "bridge"] {
        let server = serve(&format!("[linux_bridge]\nvif_type = {vif_type}"));
        let api = &server.api;
        let port = api.port_with(&api.network("net"), json!({"binding:host_id": "late"}));
        assert_eq!(port.text("binding:vif_type"), "binding_failed");
        let diagnosis = api.get(&format!("baryon/ports/{}/diagnosis", port.id())).expect(200);
        let refusal =
            json!({"driver": "linuxbridge", "reason": "no Linux bridge agent has registered as late"});
        assert_eq!(diagnosis["diagnosis"]["bindings"][0]["refusals"], json!([refusal]));

        let _agent = FakeAgent::register(api, "late", [192, 0, 2, 1].into());
        let port = api.show("ports", port.id());
        let details = &port["binding:vif_details"];
        assert_eq!(port.text("binding:vif_type"), vif_type);
        assert_eq!(
            [&details["connectivity"], &details["bound_drivers"]],
            [&json!("l2"), &json!({"0": "linuxbridge"})]
        );
        let other_nic = json!({"port": {"binding:vnic_type": "direct"}});
        assert_refused(api.put(&format!("ports/{}", port.id()), other_nic), 409, "PortInUse", "vnic_type");
    }
}
