//! Where an OVN router's traffic leaves the cloud, and where it goes inside.

use std::net::Ipv4Addr;

use baryon_lab::{OUTSIDE_IP, Ovn, eventually, require_lab};
use serde_json::json;

use super::cloud;
use crate::routers::{INTERNET, Site};
use crate::wire::Wire;

#[test]
fn a_gateway_moves_to_the_next_chassis_when_its_host_dies_with_no_server() {
    require_lab!("ovn-controller");
    // A chassis that has no peer left takes itself for the one that is cut off.
    let cloud = cloud().hosts(3).start();
    let site = Site::new(&cloud);
    let first = site.gateway_chassis().unwrap();
    let guest = site.boot((first + 1) % 3);
    let (_, floating) = site.floating_ip(Some(&guest));
    for host in &cloud.hosts {
        eventually("the hosts watch each other", || {
            Ovn::appctl(host, "bfd/show").matches("Forwarding: true").count() == 2
        });
    }
    cloud.outside().await_ping(floating);

    cloud.server.kill();
    cloud.hosts[first].die();
    cloud.outside().await_ping(floating);
    guest.await_ping(INTERNET);
}

#[test]
fn a_gateway_follows_the_priorities_that_an_operator_gives_its_chassis() {
    require_lab!("ovn-controller");
    let cloud = cloud().start();
    let (site, api) = (Site::new(&cloud), &cloud.api);
    let (guest, other) = (site.boot(0), &cloud.hosts[1 - site.gateway_chassis().unwrap()]);
    guest.await_ping(INTERNET);
    let agents = api.list(&format!("routers/{}/l3-agents", site.router.id()));
    let agent = agents.iter().find(|agent| agent["host"] == other.name()).unwrap();
    let path = format!("agents/{}/l3-routers/{}", agent.id(), site.router.id());
    api.put(&path, json!({"ha_chassis_priority": 100})).expect(200);

    let link = Wire::on(cloud.switches(), &format!("{}-eth1", other.name()));
    let internet = INTERNET.parse::<Ipv4Addr>().unwrap().octets();
    eventually("the guest's pings leave from the other host", || {
        guest.await_ping(INTERNET);
        link.drain().iter().any(|frame| frame.get(30..34) == Some(&internet))
    });
}

#[test]
fn a_distributed_floating_ip_needs_no_tunnel() {
    require_lab!("ovn-controller");
    let cloud = cloud().server_config("[ovn]\nenable_distributed_floating_ip = true").start();
    cloud.hosts[1].sh("ovs-vsctl remove open . external_ids ovn-cms-options");
    let (site, outside) = (Site::new(&cloud), cloud.outside());
    let guest = site.boot(1);
    let _services = (outside.serve_tcp(80), guest.serve_tcp(22));
    let (_, ip) = site.floating_ip(Some(&guest));
    outside.await_ping(ip);

    cloud.hosts[1].cut("underlay0");
    assert_eq!(outside.await_tcp(ip, 22), OUTSIDE_IP);
    assert_eq!(guest.await_tcp(INTERNET, 80), ip);
}

#[test]
fn a_shared_address_and_a_route_through_it_follow_the_guest_that_announces_it() {
    require_lab!("ovn-controller");
    let cloud = cloud().hosts(1).start();
    let (site, api) = (Site::new(&cloud), &cloud.api);
    let shared = api.port(&site.network).ip();
    site.update_router(json!({"routes": [{"destination": "172.16.0.0/24", "nexthop": shared}]}));
    let other = api.network("other");
    api.add_interface(&site.router, &api.subnet(&other, "10.0.1.0/24"));
    let (client, servers) = (site.boot_on(0, &other), [site.boot(0), site.boot(0)]);
    let _services = servers.each_ref().map(|server| {
        let pairs = json!([{"ip_address": shared}, {"ip_address": "172.16.0.0/24"}]);
        api.update("ports", server.port.id(), json!({"allowed_address_pairs": pairs}));
        let name = server.name().to_owned();
        server.sh("ip address add 172.16.0.1/32 dev lo");
        server.serve_tcp_with(80, move |mut stream| {
            drop(std::io::Write::write_all(&mut stream, name.as_bytes()))
        })
    });
    let answerer = |ip| client.connect(ip, 80).and_then(std::io::read_to_string).unwrap_or_default();

    for server in &servers {
        server.sh(&format!("ip address add {shared}/32 dev eth0"));
        eventually("the new holder answers", || {
            server.succeeds(&format!("busybox arping -U -c 1 -w 1 -I eth0 {shared}"));
            [shared, [172, 16, 0, 1].into()].into_iter().all(|ip| answerer(ip) == server.name())
        });
        server.sh(&format!("ip address delete {shared}/32 dev eth0"));
    }
}
