//! A `linux` router as a gateway between networks.

use std::io::{self, Write};

use baryon_lab::{Cloud, OUTSIDE_IPV6, Resource, eventually, require_lab};
use serde_json::json;

use super::probe::Probe;
use super::{INTERNET, Site};
use crate::BARYON;
use crate::wire::Wire;

fn mac_of(port: &Resource) -> Vec<u8> {
    port.mac().split(':').map(|octet| u8::from_str_radix(octet, 16).unwrap()).collect()
}

#[test]
fn a_gateway_announces_itself_answers_with_its_ports_mac_and_routes_between_subnets() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let site = Site::new(&cloud);
    let other = cloud.api.network("other");
    let subnet = cloud.api.subnet(&other, "10.0.1.0/24");
    let (a, b) = (site.boot(0), site.boot_on(1, &other));
    let wire = Wire::on(&b, "eth0");

    cloud.api.add_interface(&site.router, &subnet);
    let port = cloud.api.await_active(&site.router_port(&other));
    wire.expect("gratuitous ARP", |frame| {
        frame[12..14] == [8, 6]
            && frame[22..28] == mac_of(&port)
            && frame[28..32] == [10, 0, 1, 1]
            && frame[38..42] == [10, 0, 1, 1]
    });
    b.await_ping("10.0.1.1");
    assert!(b.sh("ip neighbour show 10.0.1.1").contains(port.mac()));
    let _service = b.serve_tcp(80);
    assert_eq!(a.await_tcp(b.ip(), 80), a.ip());

    let path = format!("routers/{}/remove_router_interface", site.router.id());
    cloud.api.put(&path, json!({"subnet_id": subnet.id()})).expect(200);
    eventually("the interface is gone", || cloud.hosts.iter().all(|host| !host.has_link(&port.tap_name())));
    assert!(!a.pings(b.ip()));

    site.update_router(json!({"admin_state_up": false}));
    eventually("the router runs nowhere", || cloud.hosts.iter().all(|host| !site.runs_on(host)));
    assert!(!a.pings(INTERNET));
    site.update_router(json!({"admin_state_up": true}));
    a.await_ping(INTERNET);
}

#[test]
fn ipv6_is_routed_to_the_outside_untranslated() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let public = cloud.public_network();
    cloud.api.subnet_with(
        &public,
        "2001:db8:ffff::/64",
        json!({"enable_dhcp": false, "gateway_ip": OUTSIDE_IPV6}),
    );
    let outside = cloud.outside();
    let wire = Wire::on(outside, "eth1");
    let site = Site::with(&cloud, &public, json!({}));
    let slaac = json!({"ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"});
    cloud.api.add_interface(&site.router, &cloud.api.subnet_with(&site.network, "2001:db8:1::/64", slaac));

    let gateway = site.router_port(&public);
    wire.expect("an unsolicited neighbour advertisement", |frame| {
        frame[..6] == [0x33, 0x33, 0, 0, 0, 1] && frame[6..12] == mac_of(&gateway) && frame[54] == 136
    });
    outside.ip(&format!(
        "address add 2001:db8:9::1/128 dev lo\nroute add 2001:db8:1::/64 via {}",
        gateway.ipv6()
    ));
    let guest = site.boot(1);
    let _services = (outside.serve_tcp(80), guest.serve_tcp(80));
    assert_eq!(guest.await_tcp("2001:db8:9::1", 80), guest.ipv6());
    assert_eq!(outside.await_tcp(guest.ipv6(), 80), OUTSIDE_IPV6);
}

#[test]
fn extra_routes_lead_to_their_next_hops() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let site = Site::new(&cloud);
    let other = cloud.api.create("networks", json!({"port_security_enabled": false}));
    cloud.api.add_interface(&site.router, &cloud.api.subnet(&other, "10.0.1.0/24"));
    let client = site.boot(0);
    let hops = [cloud.boot(0, &other), cloud.boot(0, &other)];
    for hop in &hops {
        hop.sh("ip address add 172.16.0.1/32 dev lo");
    }
    let _services = hops.each_ref().map(|hop| {
        let name = hop.name().to_owned();
        hop.serve_tcp_with(80, move |mut stream| drop(stream.write_all(name.as_bytes())))
    });
    let answerer = || client.connect("172.16.0.1", 80).and_then(io::read_to_string).unwrap_or_default();
    let routes = hops.each_ref().map(|hop| json!({"destination": "172.16.0.0/24", "nexthop": hop.ip()}));

    for (hop, route) in hops.iter().zip(&routes) {
        site.update_router(json!({"routes": [route]}));
        eventually("the next hop answers", || answerer() == hop.name());
    }

    site.update_router(json!({"routes": routes}));
    for hop in &hops {
        eventually("connections are spread over both hops", || answerer() == hop.name());
    }

    site.update_router(json!({"routes": []}));
    eventually("the route is gone", || answerer().is_empty());
}

#[test]
fn a_restarted_agent_loses_no_packet_repairs_damage_and_spares_what_is_not_its_own() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (site, host) = (Site::new(&cloud), &cloud.hosts[0]);
    let guest = site.boot(0);
    let (_, floating) = site.floating_ip(Some(&guest));
    let foreign = "qrouter-11111111-2222-3333-4444-555555555555";
    host.sh(&format!("ip netns add {foreign}"));

    let probe = Probe::start(cloud.outside(), &guest, floating);
    host.restart_agent();
    // Proves that the new agent has been through this router, and reloads the rules under the probes.
    let newcomer = site.boot(0);
    let (_, second) = site.floating_ip(Some(&newcomer));
    cloud.outside().await_ping(second);
    assert_eq!(probe.outage(), None);

    let namespace = site.namespace();
    for damage in [
        format!("ip netns exec {namespace} nft flush ruleset; ip -n {namespace} route flush default"),
        format!("ip link delete {}", site.router_port(&site.public).tap_name()),
    ] {
        host.kill_agent();
        host.sh(&damage);
        assert!(!guest.pings(INTERNET));
        host.start_agent();
        guest.await_ping(INTERNET);
    }
    assert!(host.sh("ip netns list").contains(foreign));
}
