//! Chassis, bindings and status.

use baryon_lab::{Cloud, Ovn, PHYSNET, Resource, eventually, require_lab};
use serde_json::json;

use super::{await_northbound, cloud, northbound};

fn chassis(cloud: &Cloud, host: &str) -> Resource {
    let mut agents = cloud.api.list(&format!("agents?host={host}")).into_iter();
    agents.find(|agent| agent["binary"] == "ovn-controller").expect("the chassis's agent")
}

#[test]
fn a_port_binds_to_a_live_chassis_that_has_its_network_and_its_status_follows_ovn() {
    require_lab!("ovn-controller");
    let cloud = cloud().hosts(1).server_config("[DEFAULT]\nagent_down_time = 6").start();
    let (api, host) = (&cloud.api, &cloud.hosts[0]);
    let bind = |network, host: &str| api.port_with(network, json!({"binding:host_id": host}));
    let agent = chassis(&cloud, "host1");
    assert_eq!(agent["agent_type"], "OVN Controller Gateway agent");

    let network = api.network("web");
    let port = bind(&network, "host1");
    let datapath = host.sh("ovs-vsctl get bridge br-int datapath_type");
    assert_eq!((&port["binding:vif_type"], &port["status"]), (&json!("ovs"), &json!("DOWN")));
    assert_eq!(
        port["binding:vif_details"],
        json!({"backend": "ovn", "port_filter": true, "bridge_name": "br-int", "datapath_type": datapath.trim(),
               "ovs_create_tap": true, "connectivity": "l2", "bound_drivers": {"0": "ovn"}})
    );
    assert_eq!(bind(&network, "nowhere")["binding:vif_type"], "binding_failed");

    let guest = cloud.attach(0, &port);
    api.await_active(&port);
    guest.unplug();
    api.await_status("ports", port.id(), "DOWN");
    guest.make_tap(1400);
    api.await_active(&port);

    host.sh("ovs-vsctl remove open . external_ids ovn-bridge-mappings");
    eventually("the mapping is gone", || {
        !chassis(&cloud, "host1")["configurations"].to_string().contains(PHYSNET)
    });
    let physical = api
        .create("networks", json!({"provider:network_type": "flat", "provider:physical_network": PHYSNET}));
    let waiting = bind(&physical, "host1");
    assert_eq!(waiting["binding:vif_type"], "binding_failed");
    host.sh(&format!("ovs-vsctl set open . external_ids:ovn-bridge-mappings={PHYSNET}:br-ex"));
    eventually("it binds by itself", || api.show("ports", waiting.id())["binding:vif_type"] == "ovs");

    Ovn::kill(host, "ovn-controller");
    eventually("the chassis is dead", || api.show("agents", agent.id())["alive"] == false);
    assert_eq!(bind(&network, "host1")["binding:vif_type"], "binding_failed");
    assert_eq!(api.show("ports", port.id())["status"], "ACTIVE", "its flows are still there");
}

#[test]
fn a_vlan_network_is_tagged_on_the_wire_and_joins_two_hosts() {
    require_lab!("ovn-controller");
    let cloud = cloud().start();
    let vlan = json!({"provider:network_type": "vlan", "provider:physical_network": PHYSNET,
                      "provider:segmentation_id": 123});
    let network = cloud.api.create("networks", vlan);
    cloud.api.subnet(&network, "10.0.0.0/24");
    let [a, b] = [0, 1].map(|host| cloud.boot(host, &network));
    a.await_ping(b.ip());

    let learned = Ovn::appctl(&cloud.hosts[1], "fdb/show br-ex");
    assert!(learned.contains(&format!(" 123  {}", a.port.mac())), "{learned}");
}

#[test]
fn only_a_pair_with_a_vrrp_mac_gets_an_entry_for_vrrp_and_port_security_still_holds() {
    require_lab!("ovn-controller");
    let cloud = cloud().hosts(1).start();
    let network = cloud.api.network("web");
    cloud.api.subnet(&network, "10.0.0.0/24");
    let pairs = json!([
        {"ip_address": "10.0.0.201", "mac_address": "00:00:5e:00:01:07"},
        {"ip_address": "10.0.0.202", "mac_address": "00:00:5e:00:02:07"},
        {"ip_address": "10.0.0.203", "mac_address": "02:00:00:00:01:07"},
    ]);
    let guest = cloud.boot_with(0, &network, json!({"allowed_address_pairs": pairs}));
    await_northbound(&cloud, &format!("VRRPv3 {} 00:00:5e:00:01:07 10.0.0.201", guest.port.mac()), true);
    assert_eq!(northbound(&cloud).matches("VRRPv3").count(), 1);

    let peer = cloud.boot_with(0, &network, json!({"port_security_enabled": false}));
    guest.await_ping(peer.ip());
    guest.sh("ip address add 10.0.0.250/24 dev eth0");
    assert!(!guest.succeeds(&format!("busybox ping -c 1 -W 1 -I 10.0.0.250 {}", peer.ip())));
}

#[test]
fn a_boot_file_for_dhcpv6_is_written_only_if_ovn_knows_the_option() {
    require_lab!("ovn-controller");
    let cloud = cloud().hosts(1).start();
    let (api, network) = (&cloud.api, cloud.api.network("metal"));
    api.subnet_with(&network, "fd00:1::/64", json!({"ipv6_address_mode": "dhcpv6-stateful"}));
    let file = json!({"opt_name": "59", "opt_value": "tftp://[fd00:1::9]/loader", "ip_version": 6});
    let port = api.port_with(&network, json!({"extra_dhcp_opts": [file]}));
    let row =
        format!("ovn-nbctl --bare --columns options find DHCP_Options external_ids:port_id={}", port.id());
    let known = || cloud.controller.sh("ovn-sbctl --bare --columns name list DHCPv6_Options");
    eventually("the row has what ovn-northd has named, and no more", || {
        let (known, options) = (known(), cloud.controller.sh(&row));
        [&known, &options].iter().all(|it| it.contains("server_id"))
            && known.contains("bootfile_name") == options.contains("bootfile_name_alt=")
    });
}
