//! The routed back end, with real packets.

use baryon_lab::{Cloud, Guest, PHYSNET, Resource, Routed, eventually, require_lab};
use serde_json::json;

use super::provider_network;
use crate::BARYON;
use crate::wire::Wire;

const HOST_MAC: &str = "ee:ee:ee:ee:ee:ee";

/// Two guests on the first host and one on the second, with addresses from DHCP and advertisements.
fn three_guests() -> (Cloud, Resource, [Guest; 3]) {
    let cloud = Cloud::builder(BARYON).backend(Routed).start();
    let network = provider_network(&cloud.api, "flat", Some(PHYSNET));
    cloud.api.subnet(&network, "10.0.0.0/24");
    cloud.api.subnet_with(
        &network,
        "fd00:1::/64",
        json!({"ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"}),
    );
    let guests = [0, 0, 1].map(|host| cloud.boot(host, &network));
    (cloud, network, guests)
}

#[test]
fn guests_reach_each_other_through_host_routes_with_or_without_the_agent() {
    require_lab!();
    let (cloud, _, [a, b, c]) = three_guests();
    let reach_all = || [b.ip(), b.ipv6(), c.ip(), c.ipv6()].into_iter().for_each(|ip| a.await_ping(ip));
    reach_all();
    let host = &cloud.hosts[0];
    assert!(host.ip("link show type bridge").is_empty());
    let routes = host.ip("route show proto 98");
    assert!(routes.contains(&format!("{} dev {}", b.ip(), b.port.tap_name())), "{routes}");
    assert!(routes.contains(&format!("{} via {}", c.ip(), cloud.hosts[1].underlay_ip())), "{routes}");
    assert!(a.machine().ip(&format!("neigh show {}", b.ip())).contains(HOST_MAC));
    // DNS and DHCP answer at these.
    let service = cloud.api.list("ports?device_owner=network:dhcp").remove(0);
    service.ips().into_iter().for_each(|ip| a.await_ping(ip));

    host.kill_agent();
    a.machine().ip("neigh flush all");
    reach_all();

    // A guest that was set up by hand looks for its neighbours, and for its gateway, on the link.
    host.ip(&format!("route delete {}", c.ip()));
    host.start_agent();
    a.machine().ip("route add fd00:1::/64 dev eth0 metric 1");
    reach_all();
    assert!(a.machine().ip(&format!("neigh show {}", c.ipv6())).contains(HOST_MAC));
    a.pings("10.0.0.1");
    assert!(a.machine().ip("neigh show 10.0.0.1").contains(HOST_MAC));
}

#[test]
fn a_router_beyond_the_hosts_is_not_redirected_to_where_a_guest_is_now() {
    require_lab!();
    let (cloud, _, [_, _, far]) = three_guests();
    cloud.api.update("ports", far.port.id(), json!({"port_security_enabled": false, "security_groups": []}));
    let (router, first_hop) = (cloud.switches(), cloud.hosts[0].underlay_ip());
    router.ip(&format!("address add 198.18.0.254/24 dev underlay0\nroute add 10.0.0.0/24 via {first_hop}"));
    router.await_ping(far.ip());
    let counter = cloud.hosts[0].sh("nstat -asz IcmpOutRedirects");
    assert_eq!(counter.split_whitespace().nth(2), Some("0"), "{counter}");
}

#[test]
fn security_groups_and_port_security_hold_and_the_host_is_out_of_reach() {
    require_lab!();
    let (cloud, network, [a, b, c]) = three_guests();
    let web = cloud.api.group("web");
    cloud.api.rule(&web, json!({"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}));
    let _services = [&a, &b, &c].map(|guest| (guest.serve_tcp(80), guest.serve_tcp(81)));
    for server in [&b, &c] {
        a.await_tcp(server.ip(), 81);
        cloud.api.update("ports", server.port.id(), json!({"security_groups": [web.id()]}));
        eventually("only the group's port is open", || a.tcp(server.ip(), 81).is_none());
        assert_eq!(a.await_tcp(server.ip(), 80), a.ip());
    }

    let wire = Wire::on(&b, "eth0");
    a.machine().ip("address add 10.0.0.253/32 dev eth0\nroute add 10.0.0.0/24 dev eth0 src 10.0.0.253 table 7\nrule add dport 80 table 7");
    assert_eq!(a.tcp(b.ip(), 80), None);
    assert!(!wire.drain().iter().any(|frame| frame.get(26..30) == Some(&[10, 0, 0, 253])));

    // Not even without port security.
    let open = cloud.boot_with(0, &network, json!({"port_security_enabled": false}));
    open.await_tcp(b.ip(), 80);
    let (host, elsewhere) = (&cloud.hosts[0], Wire::on(&cloud.hosts[1], "mgmt0"));
    let _own = host.serve_tcp(22);
    assert_eq!(open.tcp(host.underlay_ip(), 22), None);
    assert!(!open.pings(cloud.hosts[1].management_ip()));
    let std::net::IpAddr::V4(source) = open.ip() else { unreachable!() };
    assert!(!elsewhere.drain().iter().any(|frame| frame.get(26..30) == Some(&source.octets())));
}

#[test]
fn routes_follow_a_port_that_moves_and_go_with_it() {
    require_lab!();
    let (cloud, _, [a, b, c]) = three_guests();
    let (nova, bindings) = (super::as_nova(&cloud.api), format!("ports/{}/bindings", b.port.id()));
    nova.create(&bindings, json!({"host": "host2"}));
    let arrived = cloud.attach(1, &b.port);
    arrived.lease();
    let _source = b.serve_tcp(80);
    c.await_tcp(b.ip(), 80);

    let _destination = arrived.serve_tcp(81);
    nova.put(&format!("{bindings}/host2/activate"), json!({})).expect(200);
    a.await_tcp(b.ip(), 81);
    c.await_tcp(b.ip(), 81);

    cloud.api.delete("ports", b.port.id());
    for host in &cloud.hosts {
        eventually("the port's route is gone", || {
            !host.ip("route show proto 98").contains(&format!("{} ", b.ip()))
        });
        assert!(!host.ip("link show up").contains(&b.port.tap_name()));
    }
}
