//! What comes with a guest beside the frames of its pause, and what Nova waits for.

use std::thread::sleep;
use std::time::Duration;

use baryon_lab::{
    Cloud, CloudBuilder, Ovn, Routed, Stalled, Trial, eventually, output_of, require, require_lab,
};
use serde_json::json;

use super::moving::Inbox;
use crate::BARYON;
use crate::idle::Idle;

on_both_backends!(the_event_waits_for_the_gate, a_guest_on_a_disabled_network_boots_and_migrates);

/// To and fro, so that the second destination remembers the connections as they were.
fn idle_connections_and_the_pauses_frames_come_along(builder: CloudBuilder) {
    let mut trial = Trial::start(builder);
    let idle = Idle::open(&trial.vm.machine, &trial.peer, trial.peer.ip(), 20);
    let inbox = Inbox::new(&trial);
    for _ in 0..2 {
        trial.migration().prepare("");
        let tap = trial.open_destination();
        let latest = Idle::open(&trial.vm.machine, &trial.peer, trial.peer.ip(), 1);
        let (stalled, old_tap) = (Stalled::controllers(&trial.cloud), trial.vm.pause());
        inbox.send(100..150);
        trial.vm.resume(tap);
        inbox.expect(100..150);
        idle.assert_alive();
        latest.assert_alive();
        drop((stalled, old_tap));
        trial.migration().activate();
        trial.migration().finish();
        trial.cloud.wait_for_flows();
        idle.assert_alive();
        trial.at = 1 - trial.at;
    }
}

#[test]
fn idle_connections_move_between_linux_bridges() {
    require_lab!();
    idle_connections_and_the_pauses_frames_come_along(Cloud::builder(BARYON));
}

#[test]
fn idle_connections_move_between_routed_hosts_before_any_activation() {
    require_lab!();
    idle_connections_and_the_pauses_frames_come_along(Cloud::builder(BARYON).backend(Routed));
}

#[test]
fn a_routed_source_passes_packets_on_to_a_guest_that_has_left_it() {
    require_lab!();
    let mut trial = Trial::start(Cloud::builder(BARYON).backend(Routed));
    let inbox = Inbox::new(&trial);
    trial.migration().prepare("");
    let tap = trial.open_destination();
    // The peer's host never hears of the move.
    trial.cloud.hosts[2].kill_agent();
    let old_tap = trial.vm.pause();
    trial.vm.resume(tap);
    inbox.send(0..1);
    inbox.expect(0..1);
    drop(old_tap);

    let migration = trial.migration();
    let arrives = |number| {
        sleep(Duration::from_millis(500));
        inbox.send(number..number + 1);
        inbox.expect(number..number + 1);
    };
    migration.unplug(migration.from);
    arrives(1);
    migration.activate();
    migration.unbind(migration.from);
    arrives(2);
    let address = trial.vm.port.ip().to_string();
    eventually("the source forgets the guest", || !migration.from.ip("route").contains(&address));
}

#[test]
#[ignore = "takes minutes under QEMU"]
fn idle_connections_move_on_the_kernel_datapath_of_ovn() {
    require_lab!();
    require!("ovn-controller", "modprobe");
    crate::full_kernel::run(|| {
        let is_loaded = std::path::Path::new("/sys/module/openvswitch").exists();
        assert!(
            is_loaded || crate::full_kernel::load("openvswitch vport-geneve"),
            "load the module openvswitch"
        );
        idle_connections_and_the_pauses_frames_come_along(Cloud::builder(BARYON).backend(Ovn));
    });
}

fn the_event_waits_for_the_gate(builder: CloudBuilder) {
    let trial = Trial::start(builder);
    let (migration, port) = (trial.migration(), trial.vm.port.id());
    migration.bind();
    migration.plug("");
    let is_wired = format!("port {port} is wired");
    eventually("the destination is wired", || {
        trial.cloud.backend.name() == "ovn" || migration.to.agent_log().contains(&is_wired)
    });
    migration.to.agent().as_ref().unwrap().pause();
    migration.announce();
    trial.cloud.wait_for_flows();
    sleep(Duration::from_secs(1));
    assert_eq!(trial.nova.times_plugged(port), 1, "that of the boot");

    migration.to.agent().as_ref().unwrap().resume();
    eventually("Nova is told", || trial.nova.times_plugged(port) == 2);
    assert!(migration.to.sh("nft list tables").contains("baryon-arrival"));
}

fn a_guest_on_a_disabled_network_boots_and_migrates(builder: CloudBuilder) {
    let trial = Trial::start(builder);
    let (api, migration) = (&trial.cloud.api, trial.migration());
    api.update("networks", trial.network.id(), json!({"admin_state_up": false}));
    let guest = json!({"device_owner": "compute:nova", "device_id": format!("{:032x}", 7)});
    let port = api.port_with(&trial.network, guest);
    output_of(&mut trial.cloud.vif(migration.from, &format!("plug {} --bind", port.id())));
    eventually("Nova hears of the boot", || trial.nova.times_plugged(port.id()) == 1);
    assert_eq!(api.show("ports", port.id())["status"], "DOWN");

    migration.prepare("");
    migration.activate();
    migration.finish();
}

#[test]
fn an_agent_that_starts_with_no_route_to_its_server_still_hands_guests_over() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).agent_config("[baryon]\nhandover_port = 0").start();
    let host = &cloud.hosts[0];
    host.add_agent_config("[baryon]\nhandover_port = 9698");
    host.ip("link set mgmt0 down");
    host.restart_agent();
    eventually("it has found no way", || host.agent_log().contains("no plan from"));
    assert!(host.agent_log().contains("set [baryon] handover_ip"));
    host.ip("link set mgmt0 up");
    eventually("it has one", || cloud.api.list("agents?agent_type=Migration agent").len() == 1);
}

#[test]
fn on_ovn_the_event_waits_for_the_other_chassis_but_not_for_ever() {
    require_lab!();
    require!("ovn-controller");
    let trial = Trial::start(Cloud::builder(BARYON).backend(Ovn));
    let (migration, port, controller) = (trial.migration(), trial.vm.port.id(), &trial.cloud.controller);
    let _stalled = Stalled::chassis(&trial.cloud.hosts[2]);
    migration.bind();
    migration.plug("");
    migration.announce();
    let echo = |host: &str| controller.sh(&format!("ovn-sbctl get chassis_private {host} nb_cfg"));
    eventually("the destination is ahead", || echo("host2") != echo("host3"));
    sleep(Duration::from_secs(1));
    assert_eq!(trial.nova.times_plugged(port), 1, "that of the boot");
    eventually("Nova is told", || trial.nova.times_plugged(port) == 2);
}
