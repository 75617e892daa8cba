use baryon_model::{Provider, Shore, Uuid};

use crate::testing::*;

/// `old` has Linux bridges and routers. `host1` and `host2` are OVN's.
fn mixed(underlay_mtu: u32) -> (Cloud, Uuid, Uuid) {
    let mut cloud = Cloud::with_config(
        "linuxbridge,ovn",
        &format!("[ml2]\nconvert_to_ovn = true\n[DEFAULT]\nglobal_physnet_mtu = {underlay_mtu}"),
    );
    let mut job = bridges("rack1");
    job["local_ip"] = "192.0.2.9".into();
    cloud.host("old", json!({"linux_bridge": job, "routing": {"election_ip": "192.0.2.9"}}));
    for number in [1, 2] {
        let mut command = baryon_sim::cloud::chassis(number, true);
        command["ObserveChassis"][0]["chassis"]["bridge_mappings"] = json!({"baryon-overlay": "br-overlay"});
        cloud.run(command).unwrap();
        cloud.host(&format!("host{number}"), json!({"ovn_taps": {"local_ip": format!("192.0.2.{number}")}}));
    }
    let (network, subnet) = cloud.network("10.0.0.0/24", json!({}));
    (cloud, network, subnet)
}

fn gateway(cloud: &Cloud, network: Uuid) -> Option<String> {
    cloud.snapshot.networks[network.into()].overlay_gateway.as_ref().map(|it| it.host.to_string())
}

#[test]
fn a_network_has_a_gateway_for_just_as_long_as_it_is_on_both_kinds_of_host() {
    let (mut cloud, network, _) = mixed(1508);
    assert_eq!(cloud.snapshot.networks[network.into()].mtu, 1450, "both kinds of tunnel must carry it");
    let port = cloud.bind(network, json!({"binding:host_id": "old"}));
    assert_eq!(gateway(&cloud, network), None);

    cloud.run(json!({"EditBinding": [port.id, "host2", {"Create": {}}]})).unwrap();
    let moving = cloud.port(port.id.0);
    assert_eq!((moving.shore(), moving.inactive_bindings[0].vif_type()), (Shore::Both, "tap"));
    assert_eq!(gateway(&cloud, network).unwrap(), "host2");

    let agent = cloud.snapshot.agents.ovn_taps_on("host2").unwrap().0.id.0;
    cloud.run(update("Agent", agent, json!({"admin_state_up": false}))).unwrap();
    assert_eq!(gateway(&cloud, network).unwrap(), "host1");
    cloud.run(baryon_sim::cloud::chassis(1, false)).unwrap();
    assert!(cloud.snapshot.is_split(&cloud.snapshot.networks[network.into()]));

    for (host, action) in [("host2", "Activate"), ("old", "Delete")] {
        cloud.run(json!({"EditBinding": [port.id, host, action]})).unwrap();
    }
    assert_eq!(gateway(&cloud, network), None);
}

#[test]
fn a_router_runs_under_both_providers_until_the_new_one_is_ready() {
    let (mut cloud, network, subnet) = mixed(1508);
    let id = cloud.create("Router", json!({}));
    cloud.run(json!({"AddInterface": [id, {"subnet_id": subnet}]})).unwrap();
    let state = |cloud: &Cloud| {
        let router = &cloud.snapshot.routers[id.into()];
        (router.provider.clone(), router.hosts.candidates.len(), gateway(cloud, network).is_some())
    };
    assert_eq!(state(&cloud), (Provider::Linux, 1, false));
    for _ in 0..2 {
        cloud.run(json!({"MoveRouter": [id, "ovn"]})).unwrap();
        assert_eq!(state(&cloud), (Provider::Linux, 1, false));
    }
    cloud.run(json!({"ObserveMovedRouters": [id]})).unwrap();
    assert_eq!(state(&cloud), (Provider::Ovn, 1, true));
    cloud.run(json!({"ObserveMovedRouters": [id]})).unwrap();
    assert_eq!(state(&cloud), (Provider::Ovn, 0, false));

    cloud.run(json!({"MoveRouter": [id, "linux"]})).unwrap();
    assert_eq!(state(&cloud), (Provider::Ovn, 1, true));
    let port = cloud.snapshot.ports.by_router(id.into()).next().unwrap().clone();
    let wired = json!({"port": port.id, "generation": port.binding.generation, "wiring": "wired"});
    cloud.run(json!({"Observe": {"host": "old", "ports": [wired], "routers": [[id, "Active"]]}})).unwrap();
    assert_eq!(state(&cloud), (Provider::Linux, 1, false));

    let agent = cloud.snapshot.agents.routing_on("old").unwrap().0.id.0;
    cloud.run(json!({"MoveRouter": [id, "ovn"]})).unwrap();
    cloud.run(json!({"ObserveMovedRouters": [id, id]})).unwrap();
    cloud.run(update("Agent", agent, json!({"admin_state_up": false}))).unwrap();
    cloud.assert_refused(json!({"MoveRouter": [id, "linux"]}), "Conflict Conflict: no enabled L3 agent");
}

#[test]
fn a_disabled_host_of_ovn_can_go_back_to_bridges() {
    let (mut cloud, ..) = mixed(1508);
    let agent = cloud.snapshot.agents.ovn_taps_on("host2").unwrap().0.id.0;
    cloud.run(update("Agent", agent, json!({"admin_state_up": false}))).unwrap();
    cloud.host("host2", json!({"linux_bridge": bridges("rack1")}));
    assert!(cloud.snapshot.agents.ovn_taps_on("host2").is_none());
}

#[test]
fn a_router_stays_while_ovn_could_not_serve_its_guests() {
    let (mut cloud, ..) = mixed(1508);
    let flat = json!({"provider:network_type": "flat", "provider:physical_network": "rack1"});
    let (network, subnet) = cloud.network("10.0.1.0/24", flat);
    let id = cloud.create("Router", json!({}));
    cloud.run(json!({"AddInterface": [id, {"subnet_id": subnet}]})).unwrap();
    cloud.bind(network, json!({"binding:host_id": "old"}));
    cloud.assert_refused(json!({"MoveRouter": [id, "ovn"]}), "Conflict Conflict: it has no gateway");
}
