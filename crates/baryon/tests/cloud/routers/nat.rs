//! SNAT, floating IPs and port forwarding: the same promises from each back end's own router.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use baryon_lab::{Cloud, CloudBuilder, Guest, Machine, OUTSIDE_IP, eventually, require_lab, wait_for};
use serde_json::json;

use super::{INTERNET, Site};
use crate::wire::Wire;

on_both_backends! {
    guests_get_out_through_snat_until_it_is_turned_off,
    a_floating_ip_works_both_ways_and_follows_its_port,
    forwarded_ports_reach_their_guests,
    the_upstream_router_may_be_outside_the_external_subnet,
}

fn guests_get_out_through_snat_until_it_is_turned_off(cloud: CloudBuilder) {
    let cloud = &cloud.start();
    let (site, outside) = (Site::new(cloud), cloud.outside());
    let guest = site.boot(1);
    let _services = (outside.serve_tcp(80), outside.serve_udp(53), guest.serve_tcp(22));
    assert_eq!(guest.await_tcp(INTERNET, 80), site.gateway_ip());
    assert_eq!(guest.await_udp(OUTSIDE_IP, 53), site.gateway_ip());

    outside.ip(&format!("route add 10.0.0.0/24 via {}", site.gateway_ip()));
    let wire = crate::wire::Wire::on(&guest, "eth0");
    assert_eq!(outside.tcp(guest.ip(), 22), None);
    assert!(
        !wire.drain().iter().any(|frame| frame.get(36..38) == Some(&[0, 22])),
        "a neighbour has routed past SNAT"
    );
    site.update_router(
        json!({"external_gateway_info": {"network_id": site.public.id(), "enable_snat": false}}),
    );
    eventually("the guest is seen as itself", || guest.tcp(INTERNET, 80) == Some(guest.ip()));
    assert_eq!(outside.await_tcp(guest.ip(), 22), OUTSIDE_IP);
}

fn the_upstream_router_may_be_outside_the_external_subnet(cloud: CloudBuilder) {
    let cloud = &cloud.start();
    let (public, outside) = (cloud.public_network(), cloud.outside());
    outside.ip("address add 172.31.0.1/32 dev eth1");
    let subnet = cloud.api.list(&format!("subnets?network_id={}", public.id())).remove(0);
    cloud.api.update("subnets", subnet.id(), json!({"gateway_ip": "172.31.0.1"}));
    let site = Site::with(cloud, &public, json!({}));
    let _service = outside.serve_tcp(80);
    assert_eq!(site.boot(1).await_tcp(INTERNET, 80), site.gateway_ip());
}

fn a_floating_ip_works_both_ways_and_follows_its_port(cloud: CloudBuilder) {
    let cloud = &cloud.start();
    let (site, outside) = (Site::new(cloud), cloud.outside());
    // On its gateway's chassis, a guest's way to its own floating IP takes OVN 25.03 nine recirculations. The
    // userspace datapath allows eight.
    let gateway = site.gateway_chassis().unwrap_or(1);
    let (a, b) = (site.boot(1 - gateway), site.boot(gateway));
    let _services = (outside.serve_tcp(80), a.serve_tcp(22), b.serve_tcp(23));
    let (floating, ip) = site.floating_ip(Some(&a));
    assert_eq!(outside.await_tcp(ip, 22), OUTSIDE_IP);
    assert_eq!(a.await_tcp(INTERNET, 80), ip);
    cloud.api.await_status("floatingips", floating.id(), "ACTIVE");
    // From the same subnet, and from the guest itself.
    b.await_tcp(ip, 22);
    a.await_tcp(ip, 22);

    cloud.api.update("floatingips", floating.id(), json!({"port_id": b.port.id()}));
    outside.await_tcp(ip, 23);
    assert_eq!(outside.tcp(ip, 22), None);
    assert_eq!(a.await_tcp(INTERNET, 80), site.gateway_ip());

    cloud.api.update("floatingips", floating.id(), json!({"port_id": null}));
    eventually("the address leads nowhere", || outside.tcp(ip, 23).is_none());
}

fn forwarded_ports_reach_their_guests(cloud: CloudBuilder) {
    let cloud = &cloud.start();
    let (site, outside) = (Site::new(cloud), cloud.outside());
    let (a, b) = (site.boot(0), site.boot(1));
    let (floating, ip) = site.floating_ip(None);
    let collection = format!("floatingips/{}/port_forwardings", floating.id());
    let forward = |protocol, external, guest: &Guest, internal| {
        let rule = json!({"protocol": protocol, "external_port_range": external, "internal_port_range": internal,
                          "internal_port_id": guest.port.id(), "internal_ip_address": guest.ip()});
        cloud.api.create(&collection, rule)
    };
    let ssh = forward("tcp", "2222", &a, "22");
    forward("tcp", "8000:8001", &a, "8000:8001");
    forward("udp", "5000:5002", &b, "6000:6002");
    let _services = (a.serve_tcp(22), a.serve_tcp(8001));
    let _numbered =
        [6000, 6001, 6002].map(|port| b.serve_udp_with(port, move |_, _| port.to_string().into()));

    assert_eq!(outside.await_tcp(ip, 2222), OUTSIDE_IP);
    outside.await_tcp(ip, 8001);
    for (external, internal) in [(5000, "6000"), (5001, "6001"), (5002, "6002")] {
        assert_eq!(
            wait_for("UDP is forwarded", || outside.exchange(ip, external, b"?").ok()),
            internal.as_bytes()
        );
    }
    assert_eq!(outside.tcp(ip, 22), None);

    cloud.api.delete(&collection, ssh.id());
    eventually("the port is closed", || outside.tcp(ip, 2222).is_none());
}

fn echoes(stream: &TcpStream) -> bool {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    writeln!(&*stream, "echo").is_ok() && lines.any(|line| line == "echo")
}

#[test]
fn a_linux_router_ends_the_connections_of_a_floating_ip_that_moves_and_no_others() {
    require_lab!();
    let cloud = Cloud::builder(crate::BARYON).hosts(1).start();
    let (site, outside) = (Site::new(&cloud), cloud.outside());
    let [a, b, bystander] = [(); 3].map(|()| site.boot(0));
    let _services = (a.serve_tcp(22), b.serve_tcp(23), outside.serve_tcp(80));
    let (floating, ip) = site.floating_ip(Some(&a));
    outside.await_tcp(ip, 22);
    let connect = |from: &Machine, to, port| wait_for("a connection", || from.connect(to, port).ok());
    let inward = connect(outside, ip, 22);
    let (outward, unrelated) =
        (connect(&a, OUTSIDE_IP.into(), 80), connect(&bystander, OUTSIDE_IP.into(), 80));
    assert!(echoes(&inward) && echoes(&outward) && echoes(&unrelated));

    cloud.api.update("floatingips", floating.id(), json!({"port_id": b.port.id()}));
    outside.await_tcp(ip, 23);
    eventually("the old guest's connections have ended", || !echoes(&inward) && !echoes(&outward));
    assert!(echoes(&unrelated));
}

#[test]
fn a_linux_router_with_snat_lets_no_outsider_route_into_its_subnets() {
    require_lab!();
    let cloud = Cloud::builder(crate::BARYON).hosts(1).start();
    let (site, outside) = (Site::new(&cloud), cloud.outside());
    let guest = site.boot(0);
    guest.await_ping(INTERNET);
    outside.await_ping(site.gateway_ip());

    outside.ip(&format!("route add 10.0.0.0/24 via {}", site.gateway_ip()));
    let wire = Wire::on(&guest, "eth0");
    assert!(!outside.pings(guest.ip()) && !outside.pings("10.0.0.1"));
    assert!(
        !wire.drain().iter().any(|frame| frame[12..14] == [8, 0] && frame[26..30] == OUTSIDE_IP.octets())
    );
}
