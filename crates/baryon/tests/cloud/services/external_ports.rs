//! Machines on a physical network, which have no tap on any host.

use std::net::IpAddr;

use baryon_lab::{Cloud, CloudBuilder, NovaMetadata, PHYSNET, Resource, eventually, require_lab, wait_for};
use serde_json::{Value, json};

use super::{has_address, service_port};
use crate::BARYON;

on_both_backends!(
    bare_metal_boots_by_pxe_and_gets_its_metadata_from_whichever_host_is_left,
    bare_metal_reaches_its_routers_gateway
);

const INSTANCE_ID: &str = "/latest/meta-data/instance-id";

fn physical_network(cloud: &Cloud) -> Resource {
    let network = json!({"provider:network_type": "flat", "provider:physical_network": PHYSNET});
    let network = cloud.api.create("networks", network);
    cloud.api.subnet(&network, "10.0.0.0/24");
    network
}

fn node(id: &str) -> Value {
    let option = |name, value| json!({"opt_name": name, "opt_value": value});
    json!({"binding:vnic_type": "baremetal", "device_owner": "compute:nova", "device_id": id, "extra_dhcp_opts": [
        option("tag:!175,67", "undionly.kpxe"), option("67", "http://10.0.0.9/boot.ipxe"), option("66", "10.0.0.9"),
    ]})
}

fn bare_metal_boots_by_pxe_and_gets_its_metadata_from_whichever_host_is_left(cloud: CloudBuilder) {
    let cloud = cloud.agent_config(&NovaMetadata::agent_config()).start();
    let (api, _nova) = (&cloud.api, NovaMetadata::start(&cloud.controller));
    let network = physical_network(&cloud);
    let machines = ["one", "two"].map(|id| (id, cloud.bare_metal(&api.port_with(&network, node(id)))));
    let assert_served = || {
        for (id, machine) in &machines {
            let boot_file = |options: &[&str]| {
                let lease =
                    wait_for("a lease", || machine.try_lease(&[&["-O", "bootfile"], options].concat()));
                assert_eq!(lease["ip"], machine.ip().to_string());
                lease["bootfile"].to_owned()
            };
            assert_eq!(boot_file(&[]), "undionly.kpxe");
            assert_eq!(boot_file(&["-x", "175:01"]), "http://10.0.0.9/boot.ipxe");
            assert_eq!(wait_for("its metadata", || machine.metadata(INSTANCE_ID)), *id);
        }
    };
    assert_served();

    // Guests on every host still get their own, and reach the machines.
    for host in 0..2 {
        let guest = cloud.boot_with(host, &network, json!({"device_id": "guest"}));
        assert_eq!(wait_for("its metadata", || guest.metadata(INSTANCE_ID)), "guest");
        guest.await_ping(machines[0].1.ip());
    }

    let serving = || service_port(&cloud, &network).text("binding:host_id").to_owned();
    let first = serving();
    for agent in api.list(&format!("agents?host={first}")) {
        api.update("agents", agent.id(), json!({"admin_state_up": false}));
    }
    assert!(![first.as_str(), ""].contains(&serving().as_str()));
    let first = cloud.hosts.iter().find(|host| host.name() == first).unwrap();
    cloud.switches().ip(&format!("link set {}-eth1 down", first.name()));
    assert_served();

    api.delete("ports", machines[0].1.port.id());
    eventually("a deleted port gets no lease", || machines[0].1.try_lease(&[]).is_none());
}

fn bare_metal_reaches_its_routers_gateway(cloud: CloudBuilder) {
    let cloud = cloud.hosts(3).start();
    let (api, network) = (&cloud.api, physical_network(&cloud));
    let machine = cloud.bare_metal(&api.port_with(&network, node("one")));
    machine.lease();
    let outside = api.create("networks", json!({"router:external": true}));
    api.subnet(&outside, "198.51.100.0/24");
    let router = api.router(
        "router",
        &[&api.show("subnets", machine.port["fixed_ips"][0]["subnet_id"].as_str().unwrap())],
    );
    let router =
        api.update("routers", router.id(), json!({"external_gateway_info": {"network_id": outside.id()}}));
    let gateway = &router["external_gateway_info"]["external_fixed_ips"][0]["ip_address"];
    cloud.wait_for_flows();
    machine.await_ping(gateway.as_str().unwrap().parse::<IpAddr>().unwrap());
}

#[test]
fn the_service_port_and_other_machines_hear_nothing_of_each_other() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (api, network) = (&cloud.api, physical_network(&cloud));
    let on_ipv4 = cloud.bare_metal(&api.port_with(&network, json!({"mac_address": "02:00:00:00:00:01"})));
    api.subnet_with(&network, "fd00::/64", json!({"ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"}));
    let machine = cloud.bare_metal(&api.port_with(&network, node("one")));
    eventually("it has its IPv6 address", || has_address(&machine, machine.ipv6()));
    assert!(!on_ipv4.sh("ip address show eth0").contains("fd00:"));
    assert!(on_ipv4.try_lease(&[]).is_none(), "a port that is not external was served");

    let tap = service_port(&cloud, &network).tap_name();
    let frames = || cloud.hosts[0].sh(&format!("cat /sys/class/net/{tap}/statistics/tx_packets"));
    machine.sh("ip link set eth0 down");
    let before = frames();
    assert!(on_ipv4.try_lease(&[]).is_none());
    assert_eq!(frames(), before, "another machine's broadcasts reached the agent");
}
