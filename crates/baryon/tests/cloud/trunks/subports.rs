//! A subport is a port like any other, behind a tag.

use std::time::Duration;

use baryon_lab::{
    Cloud, CloudBuilder, Guest, Host, NovaMetadata, Ovn, Resource, VlanGuest, eventually, require_lab,
    wait_for,
};
use serde_json::json;

use super::{network, subport};
use crate::conversion::mixed::mixed_cloud;
use crate::drivers::policy;
use crate::drivers::qos::mark;
use crate::frames::{Station, tagged};
use crate::wire::Wire;

const TAG: u16 = 100;

on_both_backends!(@ ovn, baryon_lab::Ovn, a_subport_has_its_own_network_groups_and_services);

#[test]
fn on_linux_bridges_a_subport_has_its_own_network_groups_and_services() {
    require_lab!();
    crate::full_kernel::run(|| {
        a_subport_has_its_own_network_groups_and_services(Cloud::builder(crate::BARYON))
    });
}

fn a_subport_has_its_own_network_groups_and_services(builder: CloudBuilder) {
    let cloud = with_services(builder).start();
    check(&cloud, if cloud.backend.name() == "ovn" { &cloud.hosts } else { &[] });
}

#[test]
fn a_subport_on_ovn_has_all_that_beside_guests_on_linux_bridges() {
    require_lab!("ovn-controller");
    let cloud = mixed_cloud(with_services(Cloud::builder(crate::BARYON)));
    check(&cloud, &cloud.hosts[..1]);
}

fn with_services(builder: CloudBuilder) -> CloudBuilder {
    builder
        .server_config("[DEFAULT]\ndns_domain = cloud.example.")
        .agent_config(&NovaMetadata::agent_config())
}

/// The trunk is on the first host, and the other guests on the second.
fn check(cloud: &Cloud, chassis: &[Host]) {
    let (api, _nova) = (&cloud.api, NovaMetadata::start(&cloud.controller));
    // Open vSwitch 3.1.0 can cache the verdict on a frame with one tag for those with two.
    for host in chassis {
        Ovn::appctl(host, "upcall/disable-megaflows");
    }
    let [native, red] = ["10.0.0.0/24", "10.1.0.0/24"].map(|cidr| network(api, cidr));
    let open = json!({"port_security_enabled": false, "dns_name": "peer"});
    let [neighbour, peer] = [&native, &red].map(|network| cloud.boot_with(1, network, open.clone()));
    let parent = cloud.boot(0, &native);
    let web = api.group("web");
    api.rule(&web, json!({"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}));
    let marking = policy(api, &[("dscp_marking", json!({"dscp_mark": 26}))]);
    let port = api.port_with(&red, json!({"security_groups": [web.id()], "qos_policy_id": marking.id()}));
    let trunk =
        api.create("trunks", json!({"port_id": parent.port.id(), "sub_ports": [subport(&port, TAG)]}));
    api.await_active(&port);
    api.await_status("trunks", trunk.id(), "ACTIVE");

    let guest = VlanGuest::inside(&parent, TAG, &port);
    assert_eq!(guest.lease()["ip"], port.ip().to_string());
    let question = "busybox timeout 2 busybox nslookup -type=a peer.cloud.example 2>&1 || true";
    eventually("it has its network's names", || {
        guest.sh(question).contains(&format!("Address: {}\n", peer.ip()))
    });
    let instance = wait_for("it has metadata", || guest.metadata("/latest/meta-data/instance-id"));
    assert_eq!(instance, parent.port.text("device_id"));

    let _services = [guest.serve_tcp(80), guest.serve_tcp(81), parent.serve_tcp(80)];
    peer.await_tcp(guest.ip(), 80);
    parent.await_ping(neighbour.ip());
    assert_eq!((peer.tcp(guest.ip(), 81), neighbour.tcp(parent.ip(), 80)), (None, None));
    assert_eq!(mark(&guest, (peer.ip(), 7), &peer), 26);

    tags_lead_nowhere_else(&parent, &port, &neighbour, &peer);
    api.update("ports", parent.port.id(), json!({"port_security_enabled": false, "security_groups": []}));
    neighbour.await_tcp(parent.ip(), 80);
    tags_lead_nowhere_else(&parent, &port, &neighbour, &peer);

    cloud.hosts[0].restart_agent();
    api.update("ports", port.id(), json!({"admin_state_up": false}));
    eventually("the subport is cut off", || !guest.pings(peer.ip()));
    parent.await_ping(neighbour.ip());
    api.update("ports", port.id(), json!({"admin_state_up": true}));
    guest.await_ping(peer.ip());

    // The tag passes to another port.
    let change = |action, port| {
        api.put(&format!("trunks/{}/{action}", trunk.id()), json!({"sub_ports": [subport(port, TAG)]}))
            .expect(200)
    };
    let next = api.port(&red);
    change("remove_subports", &port);
    change("add_subports", &next);
    let successor = VlanGuest::inside(&parent, TAG, &next);
    successor.lease();
    successor.await_ping(peer.ip());
    assert!(!guest.pings(peer.ip()));
    change("remove_subports", &next);
    eventually("the tag is dead", || !successor.pings(peer.ip()));
    eventually("no device is left", || {
        [&port, &next].iter().all(|it| !cloud.hosts[0].has_link(&it.tap_name()))
    });
}

fn tags_lead_nowhere_else(parent: &Guest, subport: &Resource, neighbour: &Guest, peer: &Guest) {
    const TEXT: &[u8] = b"no frame with this text may arrive";
    let wires = [parent, neighbour, peer].map(|guest| Wire::on(guest, "eth0"));
    let [own, sub, near, far] = [&parent.port, subport, &neighbour.port, &peer.port].map(Station::ipv4);
    let udp = |from: Station, to| from.udp(to, [5000, 5000], TEXT);
    for frame in [
        tagged(TAG + 1, udp(own, near)),
        tagged(TAG + 1, udp(sub, far)),
        tagged(TAG, udp(sub.with_ip("10.1.0.250"), far)),
        tagged(TAG, udp(Station { mac: own.mac, ..sub }, far)),
        tagged(TAG, tagged(5, udp(sub.with_ip("10.1.0.250"), far))),
    ] {
        wires[0].send(&frame);
    }
    // It would seem to have passed the subport's groups.
    wires[1].send(&tagged(TAG, udp(near, Station { mac: own.mac, ..sub })));
    let honest = sub.udp(far, [5000, 5000], b"but this one must");
    wires[0].send(&tagged(TAG, honest));
    let first = wires[2].expect("a frame", |it| it.ends_with(TEXT) || it.ends_with(b"but this one must"));
    assert!(!first.ends_with(TEXT), "{first:02x?}");
    for (wire, receiver) in wires.iter().zip([own, near]) {
        let smuggled =
            wire.find(Duration::from_millis(300), |it| it.ends_with(TEXT) && it[..6] == receiver.mac.0);
        assert_eq!(smuggled, None);
    }
}
