//! A binding says who made it and what that carries, and a port without addresses is bound only where frames are.

use baryon_lab::{Cloud, Ovn, require_lab};
use serde_json::json;

use super::bound_by;
use crate::BARYON;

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
