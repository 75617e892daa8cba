use baryon_lab::{Cloud, CloudBuilder, Guest, Resource, eventually, require, require_lab};
use serde_json::json;

use super::{await_line, dhclient, has_address, service_port};
use crate::BARYON;

on_both_backends!(guests_get_their_address_and_router_in_all_three_modes);

fn network_in(cloud: &Cloud, mode: &str, cidr: &str) -> (Resource, Resource) {
    let network = cloud.api.network(mode);
    let modes = json!({"ipv6_ra_mode": mode, "ipv6_address_mode": mode, "dns_nameservers": ["fd00:53::53"]});
    let subnet = cloud.api.subnet_with(&network, cidr, modes);
    (network, subnet)
}

fn has_default_route(guest: &Guest) -> bool {
    guest.sh("ip -6 route show default").contains("proto ra")
}

fn guests_get_their_address_and_router_in_all_three_modes(cloud: CloudBuilder) {
    require!("dhclient");
    let cloud = cloud.hosts(1).start();
    let router = cloud.api.router("router", &[]);
    let modes =
        [("slaac", "fd00:1::/64"), ("dhcpv6-stateless", "fd00:2::/64"), ("dhcpv6-stateful", "fd00:3::/64")];
    let [slaac, stateless, stateful] = modes.map(|(mode, cidr)| {
        let (network, subnet) = network_in(&cloud, mode, cidr);
        cloud.api.add_interface(&router, &subnet);
        let guest = cloud.plug(0, &cloud.api.port(&network));
        cloud.api.await_active(&guest.port);
        // The guest forgets what it has heard, so that it must solicit.
        guest.sysctl("ipv6/conf/eth0/router_solicitation_interval", "1");
        guest.sh("ip link set eth0 down; ip link set eth0 up");
        guest
    });
    for guest in [&slaac, &stateless, &stateful] {
        eventually("the guest has a default route", || has_default_route(guest));
    }
    for guest in [&slaac, &stateless] {
        eventually("the guest has derived its address", || has_address(guest, guest.ipv6()));
    }
    assert!(
        !stateful.sh("ip address show eth0").contains("fd00:3:"),
        "a stateful prefix is not to be derived from"
    );

    let clients = [dhclient(&stateless, &["-6", "-S"]), dhclient(&stateful, &["-6"])];
    for client in &clients {
        await_line(client, "new_dhcp6_name_servers=fd00:53::53\n");
    }
    await_line(&clients[1], &format!("new_ip6_address={}\n", stateful.ipv6()));
    stateful.sh(&format!("ip address add {}/128 dev eth0", stateful.ipv6()));
    slaac.await_ping(stateless.ipv6());
    slaac.await_ping(stateful.ipv6());
}

#[test]
fn a_guest_hears_unasked_when_its_router_comes_and_goes() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (network, subnet) = network_in(&cloud, "slaac", "fd00:1::/64");
    let guest = cloud.plug(0, &cloud.api.port(&network));
    guest.sysctl("ipv6/conf/eth0/router_solicitations", "0");
    eventually("the guest has its address, with no router", || has_address(&guest, guest.ipv6()));
    guest.await_ping(service_port(&cloud, &network).ipv6());
    assert!(!has_default_route(&guest));

    let router = cloud.api.router("router", &[&subnet]);
    eventually("the guest has a default route", || has_default_route(&guest));
    let path = format!("routers/{}/remove_router_interface", router.id());
    cloud.api.put(&path, json!({"subnet_id": subnet.id()})).expect(200);
    eventually("the route is withdrawn", || !has_default_route(&guest));
    assert!(has_address(&guest, guest.ipv6()));
}
