//! A binding says who made it and what that carries, and a port without addresses is bound only where frames are.

use baryon_lab::{Cloud, Ovn, require_lab};
use serde_json::{Value, json};

use super::script::{Driver, bind_all};
use super::{Site, assert_refused, bound_by, bridges};
use crate::BARYON;

fn jobs() -> Value {
    json!({
        "linux_bridge": bridges("rack1"),
        "routed": {"physnets": ["rack1"], "local_ips": []},
        "sriov": {"device_mappings": {"rack1": ["ens1"]}},
    })
}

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
        let site = Site::new(&format!("l2population,{name}"));
        site.host("host1", jobs());
        let _driver = declared.map(|declared| Driver::start(&site.api, name, declared, bind_all));
        let network = site.network("flat", Some("rack1"));
        let vnic_type = if name == "sriovnicswitch" { "direct" } else { "normal" };

        let port = site.bind(&network, json!({"binding:vnic_type": vnic_type}));
        let details = &port["binding:vif_details"];
        assert_eq!(
            (&details["connectivity"], &details["bound_drivers"]),
            (&json!(connectivity), &json!({"0": name}))
        );
        assert_eq!(site.api.list(&format!("ports/{}/bindings", port.id()))[0]["vif_details"], *details);

        let bare = site.bind(&network, json!({"binding:vnic_type": vnic_type, "fixed_ips": []}));
        match connectivity {
            "l2" => assert_eq!(bound_by(&bare), [name]),
            _ => assert_refused(&site.api, &bare, "a port without addresses needs l2 connectivity"),
        }
        assert!(!super::diagnosis(&site.api, &bare).contains("l2population"));
    }
}

#[test]
fn ovn_is_l2_and_takes_a_port_without_addresses() {
    require_lab!("ovn-northd", "ovn-controller", "ovs-vswitchd");
    let cloud = Cloud::builder(BARYON).backend(Ovn).hosts(1).start();
    let port =
        cloud.api.port_with(&cloud.api.network("bare"), json!({"fixed_ips": [], "binding:host_id": "host1"}));
    let port = baryon_lab::wait_for("the chassis is known", || {
        Some(cloud.api.show("ports", port.id())).filter(|port| port["binding:vif_type"] == "ovs")
    });
    assert_eq!((bound_by(&port), &port["binding:vif_details"]["connectivity"]), (vec!["ovn"], &json!("l2")));
}

#[test]
fn addressless_port_binds_through_sriov_and_never_through_a_routed_driver() {
    let site = Site::new("routed,calico,sriovnicswitch");
    site.host("host1", jobs());
    let _calico = Driver::start(&site.api, "calico", json!({"connectivity": "l3"}), bind_all);
    let network = site.network("flat", Some("rack1"));

    let port = site.bind(&network, json!({}));
    assert_eq!(bound_by(&port), ["routed"]);
    let readdress = |fixed_ips| site.api.update("ports", port.id(), json!({"fixed_ips": fixed_ips}));
    assert_refused(&site.api, &readdress(json!([])), "needs l2 connectivity");
    assert_eq!(bound_by(&readdress(port["fixed_ips"].clone())), ["routed"]);

    assert_eq!(bound_by(&site.bind(&network, json!({"binding:vnic_type": "direct"}))), ["calico"]);
    let bare = site.bind(&network, json!({"binding:vnic_type": "direct", "fixed_ips": []}));
    assert_eq!((bound_by(&bare), &bare["ip_allocation"]), (vec!["sriovnicswitch"], &json!("none")));
    assert_refused(&site.api, &site.bind(&network, json!({"fixed_ips": []})), "needs l2 connectivity");
}
