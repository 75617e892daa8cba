//! Faults are planted, and `doctor` names each.

use baryon_lab::rig::Keystone;
use baryon_lab::{
    Cloud, CloudBuilder, FakeAgent, Ovn, Server, eventually, loopback_address, require, require_lab,
};
use baryon_model::Uuid;
use serde_json::json;

use super::{Run, await_named};
use crate::BARYON;

on_both_backends!(says_why_a_port_is_not_active);

fn says_why_a_port_is_not_active(builder: CloudBuilder) {
    let cloud = builder.hosts(1).start();
    let (api, network) = (&cloud.api, cloud.api.network("net"));
    api.subnet(&network, "10.0.0.0/24");
    let port = api.port_with(&network, json!({"name": "web"}));
    let doctor = || Run::in_lab(&cloud, "doctor port web");
    await_named("on no host", "--host", doctor);

    api.update("ports", port.id(), json!({"binding:host_id": "host1.example"}));
    await_named("host1.example", "the very name that Nova has", doctor);
    await_named("no driver binds on host1.example", port.id(), || Run::in_lab(&cloud, "doctor"));

    api.update("ports", port.id(), json!({"binding:host_id": "host1"}));
    await_named(&port.tap_name(), "start the guest", doctor);

    let _guest = cloud.attach(0, &port);
    api.await_active(&port);
    let report = Run::in_lab(&cloud, "doctor --json");
    assert_eq!((doctor().code, report.code, &report.json()["healthy"]), (0, 0, &json!(true)), "{report:?}");

    api.update("networks", network.id(), json!({"admin_state_up": false}));
    await_named("network is administratively down", "network set --enable", doctor);
    assert_eq!(Run::in_lab(&cloud, "doctor port nobody").code, 2);
}

#[test]
fn names_a_dead_agent_and_what_is_wrong_on_its_host() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, network) = (&cloud.hosts[0], cloud.api.network("net"));
    cloud.api.subnet(&network, "10.0.0.0/24");
    let guest = cloud.boot(0, &network);
    let words = format!("doctor --agent-config-file {}", host.agent_config().display());
    let on_host = || Run::of(host.command(BARYON), &cloud.server, &words);
    let healthy = on_host();
    assert!(healthy.code == 0 && healthy.out.contains("It has VXLAN"), "{healthy:?}");

    host.ip("link set underlay0 mtu 1400");
    await_named(
        &format!("underlay0 has MTU 1400, and network {} needs 1500", network.id()),
        "Raise",
        on_host,
    );

    host.kill_agent();
    cloud.server.add_config("[DEFAULT]\nagent_down_time = 2\nglobal_physnet_mtu = 1400");
    cloud.server.restart();
    let doctor = |words: &str| Run::in_lab(&cloud, words);
    await_named("agent on host1 is dead", "Start `baryon agent`", || doctor("doctor"));
    await_named("agent on host1 is dead", "Start", || doctor(&format!("doctor port {}", guest.port.id())));
    await_named("MTU of network net is 1450", "--mtu 1350", || doctor("doctor"));

    host.add_agent_config("[DEFAULT]\nhost = other\n[vxlan]\nlocal_ip = 198.18.9.9");
    host.add_agent_config("[linux_bridge]\nphysical_interface_mappings = physnet1:eth9");
    await_named("token is for the host host1", "[DEFAULT] host", on_host);
    await_named("tunnels' address 198.18.9.9", "local_ip", on_host);
    await_named("eth9", "mapping of physnet1", on_host);
}

#[test]
fn names_the_part_of_ovn_that_is_missing() {
    require_lab!();
    require!("ovn-northd");
    let cloud =
        Cloud::builder(BARYON).backend(Ovn).hosts(1).server_config("[DEFAULT]\nagent_down_time = 6").start();
    let host = &cloud.hosts[0];
    let words = format!("doctor --agent-config-file {}", host.agent_config().display());
    let on_host = Run::of(host.command(BARYON), &cloud.server, &words);
    assert!(on_host.out.contains("carries the tunnels"), "{on_host:?}");

    let network = cloud.api.network("net");
    let state_path = host.directory().display().to_string();
    let wide = format!("[DEFAULT]\nstate_path = {state_path}\n[ml2_type_geneve]\nmax_header_size = 60");
    let words = format!("{words} --config-file {}", host.write("wide.conf", wide).display());
    let on_host = Run::of(host.command(BARYON), &cloud.server, &words);
    assert!(on_host.out.contains(&format!("network {} needs 1522", network.id())), "{on_host:?}");
    cloud.api.delete("networks", network.id());

    let doctor = || Run::in_lab(&cloud, "doctor");
    Ovn::kill(host, "ovn-controller");
    await_named("chassis on host1 is dead", "Start ovn-controller", doctor);
    Ovn::kill(&cloud.controller, "northd");
    await_named("ovn-northd does not keep up", "Start ovn-northd", doctor);
    Ovn::kill(&cloud.controller, "nb");
    await_named("OVN_Northbound", "ovn_nb_connection", doctor);
}

#[test]
fn names_an_undelivered_event_and_an_absent_driver() {
    let nobody = loopback_address();
    let server = Server::builder(BARYON)
        .config(&format!("[nova]\nauth_type = none\nendpoint_override = http://{nobody}/v2.1"))
        .config("[service_providers]\nservice_provider = L3_ROUTER_NAT:acme:acme.driver")
        .start();
    let _agent = FakeAgent::register(&server.api, "host1", [192, 0, 2, 1].into());
    let device =
        json!({"device_owner": "compute:nova", "device_id": Uuid::new_v4(), "binding:host_id": "host1"});
    let port = server.api.port_with(&server.api.network("net"), device);
    server.api.update("ports", port.id(), json!({"admin_state_up": false}));

    let doctor = |words: &str| Run::on_loopback(&server, words);
    await_named("Nova has not taken network-changed", "[nova]", || {
        doctor(&format!("doctor port {}", port.id()))
    });
    await_named(&format!("cannot reach http://{nobody}"), "Nova's API", || doctor("doctor"));
    await_named("driver acme is not connected", "Start it", || doctor("doctor"));
}

#[test]
fn says_from_the_files_why_the_server_does_not_work() {
    let Some(keystone) = Keystone::find() else { return };
    let server = Server::builder(BARYON).start();
    let words = format!("doctor --config-file {}", server.state_path().join("server.conf").display());
    let doctor = || Run::on_loopback(&server, &words);
    server.add_config(&format!(
        "[DEFAULT]\nauth_strategy = keystone\n{}",
        keystone.section("keystone_authtoken")
    ));
    eventually("all is well", || doctor().code == 0);
    assert!(doctor().out.contains("takes the server's login"));

    server.kill();
    await_named("cannot reach", "--config-file", doctor);
    server.add_config("[keystone_authtoken]\npassword = mistyped");
    await_named("cannot log in", "[keystone_authtoken]", doctor);
    server.add_config(&format!(
        "[database]\nconnection = postgresql://baryon:hidden@{}/baryon",
        loopback_address()
    ));
    await_named("PostgreSQL", "[database] connection", doctor);
    assert!(!doctor().out.contains("hidden") && !doctor().out.contains("mistyped"));
    server.add_config("[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1:200:100");
    assert!(doctor().code == 1 && doctor().out.contains("network_vlan_ranges"));
}
