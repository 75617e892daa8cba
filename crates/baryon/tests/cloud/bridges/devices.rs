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

#[test]
fn with_vif_type_bridge_the_agent_takes_over_the_bridge_that_nova_made() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).server_config("[linux_bridge]\nvif_type = bridge").start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    let (peer, bridge) = (guest(&cloud, 1, &network), bridge_of(&network));
    host.kill_agent();
    let port = cloud.api.port_with(&network, json!({"binding:host_id": host.name()}));
    assert_eq!(port["binding:vif_type"], "bridge");
    assert_eq!(port["binding:vif_details"]["bridge_name"], bridge);

    let early = cloud.attach(0, &port);
    host.ip(&format!("link add {bridge} up type bridge\nlink set {} master {bridge}", port.tap_name()));
    host.start_agent();
    cloud.api.await_active(&port);
    early.lease();
    early.await_ping(peer.ip());
    assert!(!host.ip(&format!("address show {bridge}")).contains("inet"));
}

#[test]
fn with_vif_type_bridge_a_new_tap_is_left_for_libvirt_to_join() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).server_config("[linux_bridge]\nvif_type = bridge").start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    let [joined, forgotten] =
        [0, 1].map(|_| cloud.api.port_with(&network, json!({"binding:host_id": host.name()})));
    let (tap, bridge) = (joined.tap_name(), bridge_of(&network));
    eventually("the bridge is ready", || host.ip("link show").contains(&bridge));

    host.ip(&format!("tuntap add {tap} mode tap\ntuntap add {} mode tap", forgotten.tap_name()));
    let diagnosis =
        || cloud.api.get(&format!("baryon/ports/{}/diagnosis", joined.id())).expect(200).to_string();
    eventually("the agent has seen the tap", || diagnosis().contains("the hypervisor has yet to put"));
    // As in libvirt, this call fails if the tap is in a bridge.
    host.sh(&format!("busybox brctl addif {bridge} {tap}"));
    cloud.api.await_active(&joined);
    cloud.api.await_active(&forgotten);
}

#[test]
fn without_connection_tracking_a_filtered_port_stays_out_and_says_why() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    // On this lab host alone, `nft` fails as it does on a kernel that lacks the modules.
    let lacking = r#"#!/bin/sh
        script=$(cat)
        case $script in *" ct "*) exit 1;; esac
        printf '%s\n' "$script" | /run/nft "$@""#;
    host.sh(&format!(
        "nft=$(command -v nft); cp $nft /run/nft; install {} /run/lacking; mount --bind /run/lacking $nft",
        host.write("nft", lacking).display()
    ));
    host.kill_agent();
    host.sh("/run/nft flush ruleset");
    host.start_agent();

    let filtered = cloud.plug(0, &cloud.api.port(&network));
    cloud.boot_with(0, &network, json!({"port_security_enabled": false}));
    await_log(host, "load the modules nf_conntrack_bridge and nft_meta_bridge, or br_netfilter");
    assert_eq!(cloud.api.show("ports", filtered.port.id())["status"], "DOWN");
    assert!(!host.ip(&format!("link show {}", filtered.port.tap_name())).contains("master"));

    host.sh("umount --lazy $(command -v nft)");
    cloud.api.update("ports", filtered.port.id(), json!({"security_groups": []}));
    cloud.api.await_active(&filtered.port);
}
