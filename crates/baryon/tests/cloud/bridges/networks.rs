//! Guests reach their own network, and nothing else.

use std::net::UdpSocket;

use baryon_lab::{Cloud, OUTSIDE_IP, PHYSNET, Resource, require_lab};
use serde_json::json;

use super::{bridge_of, guest, network};
use crate::BARYON;

#[test]
fn guests_of_the_openstack_client_lease_and_talk_over_vxlan_and_flat() {
    require_lab!("openstack");
    let cloud = Cloud::builder(BARYON).start();
    let create = |what: &str, words: &str| {
        let id = cloud.server.openstack(&format!("{what} create -f value -c id {words}"));
        cloud.api.show(&format!("{what}s"), &id)
    };
    let flat = format!("--provider-network-type flat --provider-physical-network {PHYSNET}");
    for (kind, options) in [("vxlan", ""), ("flat", &flat)] {
        let network = create("network", &format!("{options} {kind}"));
        assert_eq!(network["provider:network_type"], kind);
        create("subnet", &format!("--network {kind} --subnet-range 10.0.0.0/24 {kind}"));
        let first = cloud.plug(0, &create("port", &format!("--network {kind} first")));
        cloud.api.await_active(&first.port);
        assert_eq!(&first.lease()["ip"], first.ip().to_string());
        let second = cloud.boot(1, &network);
        let _service = second.serve_tcp(80);
        assert_eq!(first.await_tcp(second.ip(), 80), first.ip());
        // Frames of the full MTU, and fragments.
        first.sh(&format!("busybox ping -c 1 -W 30 -s 4000 {}", second.ip()));
    }
}

#[test]
fn networks_with_the_same_addresses_reach_neither_each_other_nor_the_host() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let host = &cloud.hosts[0];
    // The hosts' own range, and no port security: only the bridges keep them apart.
    let [red, blue] = ["red", "blue"].map(|name| {
        let network = cloud.api.create("networks", json!({"name": name, "port_security_enabled": false}));
        cloud.api.subnet_with(&network, "192.0.2.0/24", json!({"enable_dhcp": false}));
        network
    });
    let at = |host, network: &Resource, ip: &str| {
        let guest =
            cloud.plug(host, &cloud.api.port_with(network, json!({"fixed_ips": [{"ip_address": ip}]})));
        guest.configure(24);
        cloud.api.await_active(&guest.port);
        guest
    };
    let (red_here, red_there) = (at(0, &red, "192.0.2.100"), at(1, &red, "192.0.2.101"));
    let (blue_here, _blue_there) = (at(0, &blue, "192.0.2.100"), at(1, &blue, "192.0.2.102"));
    red_here.await_ping("192.0.2.101");
    blue_here.await_ping("192.0.2.102");
    assert!(!red_here.pings("192.0.2.102") && !blue_here.pings(red_there.ip()));

    let target = host.management_ip();
    assert!(!red_here.pings(target));
    assert!(!red_here.sh(&format!("ip neighbour show {target}")).contains("lladdr"), "the host answered ARP");
    let listener = host.enter(|| UdpSocket::bind("0.0.0.0:9000")).unwrap();
    listener.set_nonblocking(true).unwrap();
    let sender = red_here.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap();
    sender.set_broadcast(true).unwrap();
    sender.send_to(b"to all", "255.255.255.255:9000").unwrap_or_default();
    sender.send_to(b"to the subnet", "192.0.2.255:9000").unwrap();
    for link in [bridge_of(&red), red_here.port.tap_name()] {
        assert!(!host.ip(&format!("address show {link}")).contains("inet"), "{link} has an address");
        let mac = host.sh(&format!("ip -brief link show {link} | awk '{{print $3}}'"));
        red_here.sh(&format!("ip neighbour replace {target} dev eth0 lladdr {mac}"));
        sender.send_to(b"to a MAC of the host", (target, 9000)).unwrap();
    }
    red_here.await_ping(red_there.ip());
    assert!(listener.recv(&mut [0; 64]).is_err(), "a guest's datagram reached the host");
}

#[test]
fn a_local_network_stays_on_its_host() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let local = network(&cloud, "local");
    let [here, beside, there] = [0, 0, 1].map(|host| guest(&cloud, host, &local));
    here.await_ping(beside.ip());
    assert!(!here.pings(there.ip()));
}

#[test]
fn an_operators_bridge_carries_guests_and_keeps_the_hosts_address() {
    require_lab!();
    let mappings =
        format!("[linux_bridge]\nphysical_interface_mappings =\nbridge_mappings = {PHYSNET}:br-ex");
    let cloud = Cloud::builder(BARYON).hosts(1).agent_config(&mappings).start();
    let host = &cloud.hosts[0];
    host.ip(
        "link add br-ex up type bridge\nlink set eth1 master br-ex\naddress add 203.0.113.250/24 dev br-ex",
    );
    // A host's own stateful firewall must go on seeing both directions of its connections.
    host.sh("nft 'add table ip own; add chain ip own in { type filter hook input priority 0; }; \
             add rule ip own in iifname br-ex ct state != established drop'");
    let guest = guest(&cloud, 0, &cloud.public_network());
    guest.await_ping(OUTSIDE_IP);
    assert!(!cloud.outside().pings(guest.ip()), "the default group lets nobody else in");
    host.await_ping(OUTSIDE_IP);

    cloud.api.delete("ports", guest.port.id());
    let tap = guest.port.tap_name();
    baryon_lab::eventually("the tap leaves", || !host.ip(&format!("link show {tap}")).contains("master"));
    host.await_ping(OUTSIDE_IP);
}
