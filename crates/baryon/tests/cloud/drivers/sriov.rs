//! SR-IOV, as far as it can be seen without such a NIC.

use baryon_lab::{Cloud, PHYSNET, eventually, require_lab};
use serde_json::json;

use super::{Site, as_nova, assert_error, assert_refused, diagnosis, policy, provider_network};
use crate::BARYON;

#[test]
fn ports_bind_from_the_agents_device_mappings() {
    let site = Site::new("linuxbridge,sriovnicswitch");
    site.host("host1", json!({"sriov": {"device_mappings": {"rack1": ["ens1", "ens2"]}}}));
    assert_eq!(site.api.list("agents")[0]["agent_type"], "NIC Switch agent");
    let network = site.network("vlan", Some("rack1"));
    for (vnic_type, vif_type) in
        [("direct", "hw_veb"), ("macvtap", "hw_veb"), ("direct-physical", "hostdev_physical")]
    {
        let profile = json!({"physical_network": "rack1", "device_mac_address": "02:00:00:00:00:07"});
        let port = site.bind(&network, json!({"binding:vnic_type": vnic_type, "binding:profile": profile}));
        assert_eq!(
            (&port["binding:vif_type"], &port["binding:vif_details"]["vlan"]),
            (&json!(vif_type), &json!("100"))
        );
        assert_eq!(port.mac() == "02:00:00:00:00:07", vnic_type == "direct-physical");
    }

    let direct =
        |network, key: &str, value| site.bind(network, json!({"binding:vnic_type": "direct", key: value}));
    let elsewhere = site.network("vlan", Some("rack2"));
    assert_refused(
        &site.api,
        &direct(&elsewhere, "name", json!("")),
        "on no physical network of the port's network",
    );
    assert_refused(
        &site.api,
        &direct(&network, "binding:profile", json!({"capabilities": ["switchdev"]})),
        "switchdev",
    );

    let marking = policy(&site.api, &[("dscp_marking", json!({"dscp_mark": 46}))]);
    assert_refused(
        &site.api,
        &direct(&network, "qos_policy_id", json!(marking.id())),
        "cannot enforce an egress dscp_marking",
    );
    let limit = policy(&site.api, &[("bandwidth_limit", json!({"max_kbps": 1000}))]);
    let port = direct(&network, "qos_policy_id", json!(limit.id()));
    assert_error(site.change_port(&port, json!({"qos_policy_id": marking.id()})), 409, "QosRuleNotSupported");
    let ingress = json!({"bandwidth_limit_rule": {"max_kbps": 1000, "direction": "ingress"}});
    assert_error(
        site.api.post(&format!("qos/policies/{}/bandwidth_limit_rules", limit.id()), ingress),
        409,
        "QosRuleNotSupported",
    );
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
