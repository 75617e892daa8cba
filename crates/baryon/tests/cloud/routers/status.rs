//! What users and operators are told of a router that nothing runs.

use baryon_lab::{Cloud, PHYSNET, eventually, require_lab};
use serde_json::json;

use crate::BARYON;

#[test]
fn a_router_that_no_host_runs_has_its_addresses_down_and_the_doctor_knows_why() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (api, network) = (&cloud.api, cloud.api.network("inside"));
    let public = json!({"router:external": true, "provider:network_type": "flat", "provider:physical_network": PHYSNET});
    let public = api.create("networks", public);
    api.subnet(&public, "203.0.113.0/24");
    let router = api.router("router", &[&api.subnet(&network, "10.0.0.0/24")]);
    api.update("routers", router.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
    let floating = json!({"floating_network_id": public.id(), "port_id": api.port(&network).id()});
    let floating = api.create("floatingips", floating);
    api.await_status("floatingips", floating.id(), "ACTIVE");
    let findings = || api.get("baryon/diagnosis").expect(200).to_string();

    let routers_of_agent = format!("agents/{}/l3-routers", api.list("agents?agent_type=L3 Agent")[0].id());
    api.delete(&routers_of_agent, router.id());
    assert_eq!(api.show("floatingips", floating.id())["status"], "DOWN");
    assert!(
        api.list(&format!("ports?device_id={}", router.id())).iter().all(|port| port["status"] == "DOWN")
    );
    assert_eq!(api.show("routers", router.id())["status"], "ACTIVE");
    assert!(findings().contains("an operator has taken it off"), "{}", findings());

    api.post(&routers_of_agent, json!({"router_id": router.id()})).expect(201);
    api.await_status("floatingips", floating.id(), "ACTIVE");
    assert!(cloud.hosts[0].agent().take().unwrap().terminate().success());
    assert!(api.list("agents").iter().all(|agent| agent["alive"] == false));
    assert!(findings().contains("has a dead agent: host1"), "{}", findings());
    let during_restart = api.port_with(&network, json!({"binding:host_id": "host1"}));
    assert_eq!(during_restart["binding:vif_type"], "tap");
    cloud.hosts[0].start_agent();
    eventually("it is back", || api.list("agents").iter().all(|agent| agent["alive"] == true));
}
