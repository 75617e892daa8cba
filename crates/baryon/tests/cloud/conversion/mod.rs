//! From Linux bridges to OVN, and back.

pub mod mixed;

use baryon_lab::{PHYSNET, Town, Traffic, eventually, require_lab};
use serde_json::{Value, json};

use crate::BARYON;

fn status(town: &Town) -> Value {
    town.cloud.api.get("baryon/conversion").expect(200)["conversion"].clone()
}

#[track_caller]
fn assert_next(town: &Town, step: &str) {
    let said = town.cloud.baryon("convert status");
    assert!(said.lines().last().unwrap().contains(step), "{said}");
}

fn empty_first_host(town: &mut Town) {
    town.cloud.begin_conversion();
    town.evacuate(0, 1);
    town.cloud.baryon("drain host1");
    assert_next(town, "Make host1 a host of OVN");
    town.cloud.convert_host(0);
}

fn convert(town: &mut Town, check: impl Fn(&Town)) {
    empty_first_host(town);
    town.evacuate(1, 0);
    check(town);
    assert_eq!(status(town)["networks"], json!({"linuxbridge": 0, "both": 2, "ovn": 0}));
    town.cloud.server.restart();
    town.cloud.hosts.iter().for_each(|host| host.restart_agent());
    town.cloud.baryon("drain host2");
    town.cloud.convert_host(1);
    town.evacuate(2, 1);
    check(town);

    assert_next(town, "baryon convert routers --to ovn --host host3");
    let ports = || {
        town.cloud.api.list(&format!(
            "ports?device_id={}&fields=id&fields=mac_address&fields=fixed_ips",
            town.router.id()
        ))
    };
    let before = ports();
    town.cloud.baryon("convert routers --to ovn --host host3");
    assert_eq!(ports(), before);
    town.cloud.convert_host(2);
    check(town);
    assert_next(town, "Remove convert_to_ovn");
    assert!(!town.cloud.controller.sh("ovn-nbctl show").contains("baryon-overlay"));

    town.cloud
        .server
        .add_config("[ml2]\nmechanism_drivers = ovn\nconvert_to_ovn = false\ntenant_network_types = geneve");
    town.cloud.server.restart();
    town.migrate(0, 2);
    check(town);
}

/// The router's moves may cost the floating IP a moment.
#[track_caller]
fn assert_guests_lost_nothing(traffic: Traffic) {
    let tallies = traffic.finish();
    println!("{tallies:#?}");
    assert_eq!([tallies[0].lost, tallies[1].lost], [0, 0]);
    assert!(tallies[2].lost < 200, "that is a second's worth");
}

#[test]
#[ignore = "counts lost probes, so it needs the machine to itself"]
fn a_cloud_in_use_goes_to_ovn() {
    require_lab!("ovn-controller");
    let mut town = Town::build(BARYON.as_ref(), None);
    let traffic = town.start_traffic();
    convert(&mut town, |town| town.check(&traffic));
    assert_guests_lost_nothing(traffic);
}

#[test]
#[ignore = "takes minutes under QEMU"]
fn a_vlan_network_goes_to_ovn() {
    require_lab!("ovn-controller");
    crate::full_kernel::run(|| {
        crate::full_kernel::load("openvswitch vport-geneve");
        let vlan = json!({"provider:network_type": "vlan", "provider:physical_network": PHYSNET});
        let mut town = Town::build(BARYON.as_ref(), Some(vlan));
        // Steady traffic and quick heartbeats would take all of an emulated processor.
        for host in &town.cloud.hosts {
            host.add_agent_config("[baryon]\nha_dead_interval_ms = 20000");
            host.restart_agent();
        }
        convert(&mut town, |town| {
            for [one, other] in [[0, 1], [2, 3]].map(|pair| pair.map(|guest| &town.guests[guest].vm)) {
                let _service = other.machine.serve_tcp(8080);
                eventually("guests reach each other", || one.machine.tcp(other.port.ip(), 8080).is_some());
            }
        });
    });
}

fn turn_back_halfway() -> (Town, Traffic) {
    let mut town = Town::build(BARYON.as_ref(), None);
    let traffic = town.start_traffic();
    empty_first_host(&mut town);
    town.evacuate(1, 0);
    town.check(&traffic);
    for provider in ["ovn", "linux"] {
        town.cloud.baryon(&format!("convert routers --to {provider} {}", town.router.id()));
        town.check(&traffic);
        town.guests[1].vm.machine.await_ping(baryon_lab::OUTSIDE_IP);
    }
    town.evacuate(0, 1);
    eventually("the host is no gateway any more", || status(&town)["hosts"][0]["gateways"] == 0);
    town.cloud.revert_host(0);
    town.migrate(0, 0);
    town.check(&traffic);
    assert_eq!(status(&town)["ports"], json!({"linuxbridge": 4, "both": 0, "ovn": 0}));
    (town, traffic)
}

#[test]
fn a_cloud_turns_back_halfway_with_its_streams() {
    require_lab!("ovn-controller");
    turn_back_halfway();
}

#[test]
#[ignore = "counts lost probes, so it needs the machine to itself"]
fn turning_back_loses_no_probe() {
    require_lab!("ovn-controller");
    let (_town, traffic) = turn_back_halfway();
    assert_guests_lost_nothing(traffic);
}

#[test]
fn an_underlay_that_is_too_small_is_named_before_anything_else() {
    let server = baryon_lab::Server::builder(BARYON).start();
    server.api.network("web");
    let progress = &server.api.get("baryon/conversion").expect(200)["conversion"];
    assert!(progress["next"].as_str().unwrap().starts_with("Raise the underlay's MTU by 8"), "{progress}");
}
