//! SR-IOV, as far as it can be seen without such a NIC.

use baryon_lab::{Cloud, PHYSNET, eventually, require_lab};
use serde_json::json;

use super::{Site, as_nova, diagnosis, provider_network};
use crate::BARYON;

#[test]
fn the_agent_has_neutrons_type_and_a_whole_nic_shows_its_own_mac() {
    let site = Site::new("sriovnicswitch");
    site.host("host1", json!({"sriov": {"device_mappings": {"rack1": ["ens1"]}}}));
    assert_eq!(site.api.list("agents")[0]["agent_type"], "NIC Switch agent");
    let (network, profile) =
        (site.network("vlan", Some("rack1")), json!({"device_mac_address": "02:00:00:00:00:07"}));
    for vnic_type in ["direct", "macvtap", "direct-physical"] {
        let port = site.bind(&network, json!({"binding:vnic_type": vnic_type, "binding:profile": profile}));
        assert_eq!(port.mac() == "02:00:00:00:00:07", vnic_type == "direct-physical");
    }
}

#[test]
fn the_agent_finds_a_function_by_its_pci_address_and_says_why_it_cannot_set_it_up() {
    require_lab!();
    let cloud = Cloud::builder(BARYON)
        .hosts(1)
        .server_config("[ml2]\nmechanism_drivers = linuxbridge,sriovnicswitch")
        .agent_config(&format!("[sriov_nic]\nphysical_device_mappings = {PHYSNET}:eth1"))
        .start();
    // Only this host's own view of sysfs: the kernel still knows that eth1 has no functions.
    cloud.hosts[0].sh("mount -t tmpfs nics /sys/class/net && mkdir -p /sys/class/net/eth1/device
         ln -s ../0000:03:10.6 /sys/class/net/eth1/device/virtfn3");
    let (api, network) = (as_nova(&cloud.api), provider_network(&cloud.api, "vlan", Some(PHYSNET)));
    let bind = |vnic_type, profile| {
        api.port_with(
            &network,
            json!({"binding:host_id": "host1", "binding:vnic_type": vnic_type, "binding:profile": profile}),
        )
    };
    for (profile, reason) in [
        (json!({"pci_slot": "0000:03:10.6"}), "the driver of eth1 does not show a virtual function 3"),
        (json!({"pci_slot": "../0000:03:10.6"}), "is no virtual function of a NIC on physnet1"),
        (json!({}), "binding:profile has no pci_slot"),
    ] {
        let port = bind("direct", profile);
        eventually(reason, || diagnosis(&api, &port).contains(reason));
        assert_eq!(api.show("ports", port.id())["status"], "DOWN");
    }
    api.await_active(&bind("direct-physical", json!({})));
}
