//! What the agent makes on a host, and when.

use baryon_lab::{Cloud, eventually, require_lab};
use serde_json::json;

use super::{await_log, bridge_of, guest, network, vxlan_of};
use crate::BARYON;

#[test]
fn devices_come_with_the_first_tap_and_go_with_the_last_and_others_stay() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    host.ip("link add brq00000000-00 type bridge\nlink add vxlan-7 type vxlan id 7 dstport 8472");
    let made = || [bridge_of(&network), vxlan_of(&network)].map(|name| host.has_link(&name));

    let port = cloud.api.port_with(&network, json!({"binding:host_id": host.name()}));
    await_log(host, &format!("{} does not exist", port.tap_name()));
    assert_eq!(made(), [false; 2]);
    let (first, second) = (cloud.attach(0, &port), guest(&cloud, 0, &network));
    cloud.api.await_active(&port);

    first.unplug();
    cloud.api.await_status("ports", port.id(), "DOWN");
    assert_eq!(made(), [true; 2]);
    cloud.api.delete("ports", second.port.id());
    eventually("the bridge and its uplink are gone", || made() == [false; 2]);
    assert!(host.ip(&format!("link show {} up", second.port.tap_name())).trim().is_empty());
    assert!(host.has_link("brq00000000-00") && host.has_link("vxlan-7"));
}

#[test]
fn the_administrative_state_and_the_mtu_are_followed() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let network = network(&cloud, "vxlan");
    let [a, b] = [0, 0].map(|host| guest(&cloud, host, &network));
    for (collection, id) in [("ports", b.port.id()), ("networks", network.id())] {
        cloud.api.update(collection, id, json!({"admin_state_up": false}));
        cloud.api.await_status("ports", b.port.id(), "DOWN");
        eventually("the guest is cut off", || !a.pings(b.ip()));
        cloud.api.update(collection, id, json!({"admin_state_up": true}));
        cloud.api.await_active(&b.port);
        a.await_ping(b.ip());
    }
    cloud.api.update("networks", network.id(), json!({"mtu": 1300}));
    for link in [bridge_of(&network), vxlan_of(&network), a.port.tap_name()] {
        eventually(&format!("{link} has the MTU"), || {
            cloud.hosts[0].ip(&format!("link show {link}")).contains("mtu 1300")
        });
    }
}

#[test]
fn an_interface_with_the_hosts_address_is_not_taken_and_other_ports_go_on() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let host = &cloud.hosts[0];
    host.ip("address add 203.0.113.250/24 dev eth1");
    let refused = cloud.plug(0, &cloud.api.port(&network(&cloud, "flat")));
    await_log(host, "eth1 has the host's address 203.0.113.250/24");
    guest(&cloud, 0, &network(&cloud, "vxlan"));
    assert_eq!(cloud.api.show("ports", refused.port.id())["status"], "DOWN");
    cloud.outside().await_ping("203.0.113.250");

    host.ip("address delete 203.0.113.250/24 dev eth1");
    cloud.api.await_active(&refused.port);
}
