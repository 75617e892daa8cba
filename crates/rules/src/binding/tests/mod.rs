mod migration;

use baryon_model::{IpAllocation, Outcome, Software};

use super::bandwidth;
use crate::testing::*;

#[test]
fn each_driver_shows_its_connectivity_and_only_l2_ones_take_a_port_without_addresses() {
    // An external driver's is what it declares.
    for (name, declared, connectivity) in [
        ("linuxbridge", None, "l2"),
        ("sriovnicswitch", None, "l2"),
        ("routed", None, "l3"),
        ("openvswitch", Some(json!({"connectivity": "l2"})), "l2"),
        ("opendaylight_v2", Some(json!({"connectivity": "l2"})), "l2"),
        ("calico", Some(json!({"connectivity": "l3"})), "l3"),
        ("opendaylight", Some(json!({})), "legacy"),
    ] {
        let mut cloud = Cloud::new(&format!("l2population,{name}"));
        cloud.host("host1", all_jobs());
        if let Some(declared) = declared {
            cloud.run(json!({"RegisterDriver": [name, Software::this_release(), declared]})).unwrap();
        }
        let network = cloud.provider_network("flat", Some("rack1"));
        let vnic_type = if name == "sriovnicswitch" { "direct" } else { "normal" };

        let port = cloud.bind(network, json!({"binding:vnic_type": vnic_type}));
        assert_eq!(
            (port.binding.bound().unwrap().connectivity.as_str(), bound_by(&port)),
            (connectivity, vec![name])
        );

        let bare = cloud.bind(network, json!({"binding:vnic_type": vnic_type, "fixed_ips": []}));
        match connectivity {
            "l2" => assert_eq!(bound_by(&bare), [name]),
            _ => assert_binding_failed(&bare, "a port without addresses needs l2 connectivity"),
        }
        if let Outcome::Failed(refusals) = &bare.binding.outcome {
            assert!(refusals.iter().all(|refusal| refusal.driver != "l2population"));
        }
    }
}

#[test]
fn addressless_port_binds_through_sriov_and_never_through_a_routed_driver() {
    let mut cloud = Cloud::new("routed,calico,sriovnicswitch");
    cloud.host("host1", all_jobs());
    cloud
        .run(json!({"RegisterDriver": ["calico", Software::this_release(), {"connectivity": "l3"}]}))
        .unwrap();
    let network = cloud.provider_network("flat", Some("rack1"));

    let port = cloud.bind(network, json!({}));
    assert_eq!(bound_by(&port), ["routed"]);
    assert_binding_failed(&cloud.update_port(&port, json!({"fixed_ips": []})), "needs l2 connectivity");
    let readdressed = cloud.update_port(&port, json!({"fixed_ips": [{"ip_address": ips(&port)[0]}]}));
    assert_eq!(bound_by(&readdressed), ["routed"]);

    assert_eq!(bound_by(&cloud.bind(network, json!({"binding:vnic_type": "direct"}))), ["calico"]);
    let bare = cloud.bind(network, json!({"binding:vnic_type": "direct", "fixed_ips": []}));
    assert_eq!((bound_by(&bare), bare.ip_allocation), (vec!["sriovnicswitch"], IpAllocation::None));
    assert_binding_failed(&cloud.bind(network, json!({"fixed_ips": []})), "needs l2 connectivity");
}

#[test]
fn sriov_ports_bind_from_the_agents_device_mappings() {
    let mut cloud = Cloud::new("linuxbridge,sriovnicswitch");
    cloud.host("host1", json!({"sriov": all_jobs()["sriov"]}));
    let [network, elsewhere] = ["rack1", "rack2"].map(|rack| cloud.provider_network("vlan", Some(rack)));
    for (vnic_type, vif_type) in
        [("direct", "hw_veb"), ("macvtap", "hw_veb"), ("direct-physical", "hostdev_physical")]
    {
        let profile = json!({"physical_network": "rack1"});
        let port = cloud.bind(network, json!({"binding:vnic_type": vnic_type, "binding:profile": profile}));
        let bound = port.binding.bound().unwrap();
        assert_eq!((bound.vif_type.as_str(), &bound.details["vlan"]), (vif_type, &json!("100")));
    }

    let direct = |key: &str, value| json!({"binding:vnic_type": "direct", key: value});
    let port = cloud.bind(elsewhere, direct("name", json!("")));
    assert_binding_failed(&port, "on no physical network of the port's network");
    let port = cloud.bind(network, direct("binding:profile", json!({"capabilities": ["switchdev"]})));
    assert_binding_failed(&port, "switchdev");

    let marking = cloud.policy("dscp_marking", json!({"dscp_mark": 46}));
    let port = cloud.bind(network, direct("qos_policy_id", json!(marking)));
    assert_binding_failed(&port, "cannot enforce an egress dscp_marking");
    let limit = cloud.policy("bandwidth_limit", json!({"max_kbps": 1000}));
    let port = cloud.bind(network, direct("qos_policy_id", json!(limit)));
    cloud.assert_refused(change(&port, json!({"qos_policy_id": marking})), "Conflict QosRuleNotSupported");
    let ingress =
        json!({"qos_policy_id": limit, "type": "bandwidth_limit", "max_kbps": 1000, "direction": "ingress"});
    cloud.assert_refused(create("QosRule", ingress), "Conflict QosRuleNotSupported");
}

#[test]
fn a_port_is_bound_by_the_driver_whose_bandwidth_was_reserved() {
    // The id that Neutron gives SR-IOV's provider for eth1 on host1, and one that no agent has.
    const VIRTUAL_FUNCTIONS: &str = "3f947784-94f2-5b25-b774-b1556d1f4ce9";
    const UNKNOWN: &str = "11111111-2222-3333-4444-555555555555";
    let mut cloud = Cloud::new("linuxbridge,offload,sriovnicswitch");
    let mut jobs =
        json!({"linux_bridge": bridges("rack1"), "sriov": {"device_mappings": {"rack1": ["eth1"]}}});
    for job in ["linux_bridge", "sriov"] {
        jobs[job]["bandwidth"] = json!({"devices": [{"device": "eth1", "egress": 1000, "ingress": 0}]});
    }
    cloud.host("host1", jobs);
    cloud
        .run(json!({"RegisterDriver": ["offload", Software::this_release(), {"vnic_types": ["direct"]}]}))
        .unwrap();
    let network = cloud.provider_network("vlan", Some("rack1"));
    let gold = cloud.policy("minimum_bandwidth", json!({"min_kbps": 600}));
    let mut bind = |vnic_type, allocation: Value| {
        let profile = json!({"allocation": allocation});
        cloud.bind(
            network,
            json!({"qos_policy_id": gold, "binding:vnic_type": vnic_type, "binding:profile": profile}),
        )
    };
    assert_eq!(bound_by(&bind("direct", Value::Null)), ["offload"]);
    assert_eq!(bound_by(&bind("direct", json!({"group": UNKNOWN}))), ["offload"]);
    assert_eq!(bound_by(&bind("direct", json!(VIRTUAL_FUNCTIONS))), ["sriovnicswitch"]);
    assert_binding_failed(
        &bind("normal", json!({"group": VIRTUAL_FUNCTIONS})),
        "eth1, which belongs to sriovnicswitch",
    );
    assert_binding_failed(&bind("normal", json!({"group": UNKNOWN})), "which is not this driver's");

    let port = bind("direct", json!({"group": VIRTUAL_FUNCTIONS}));
    assert_eq!(bound_by(&port), ["sriovnicswitch"]);
    let request = bandwidth::requests(&cloud.snapshot, &port).remove(0);
    assert_eq!(request.traits, ["CUSTOM_PHYSNET_RACK1", "CUSTOM_VNIC_TYPE_DIRECT"]);
    assert_eq!(request.amounts, [("NET_BW_EGR_KILOBIT_PER_SEC", 600)]);

    // The promise cannot change while Placement holds the old one.
    let conflict = "Conflict QosPlacementAllocationUpdateConflict";
    cloud.assert_refused(change(&port, json!({"qos_policy_id": null})), conflict);
    let rule = cloud.snapshot.qos_rules.by_policy(gold.into()).next().unwrap().id.0;
    cloud.assert_refused(update("QosRule", rule, json!({"min_kbps": 700})), conflict);
}
