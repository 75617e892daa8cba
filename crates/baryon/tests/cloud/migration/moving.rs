//! A guest moves between two hosts, or fails to, under probes from a third.

use std::collections::BTreeSet;
use std::io::Write;
use std::net::{IpAddr, UdpSocket};
use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use baryon_lab::{CloudBuilder, Download, Host, Machine, Stalled, Trial, WAIT_TIMEOUT, eventually};
use baryon_model::Mac;
use serde_json::json;

use crate::wire::Wire;

on_both_backends!(
    a_paused_guest_gets_what_it_missed_and_no_stale_backlog,
    whatever_breaks_the_guest_stays_reachable_at_one_host,
);

/// Frames that the source's guest had long ago are told from those of the pause by their text, so that no
/// outcome depends on how busy this machine is.
fn a_paused_guest_gets_what_it_missed_and_no_stale_backlog(builder: CloudBuilder) {
    let mut trial = Trial::start(builder);
    let download = Download::start(&trial.vm.machine, &trial.peer, trial.peer.ip());
    let inbox = Inbox::new(&trial);
    for options in ["", "--per-port-bridge"] {
        trial.migration().prepare(options);
        let tap = trial.open_destination();
        let to = trial.migration().to;
        assert!(to.sh("nft list tables").contains("baryon-arrival"), "the new tap has its gate");
        trial.cloud.wait_for_flows();
        inbox.send(0..50);
        inbox.expect(0..50);
        assert!(download.goes_on(WAIT_TIMEOUT));

        let stalled = Stalled::controllers(&trial.cloud);
        let old_tap = trial.vm.pause();
        inbox.send(100..150);
        sleep(Duration::from_millis(200));
        trial.vm.resume(tap);
        inbox.expect(100..150);
        assert!(download.goes_on(WAIT_TIMEOUT));
        drop((stalled, old_tap));

        let migration = trial.migration();
        migration.activate();
        migration.finish();
        eventually("the gate is gone", || !migration.to.sh("nft list tables").contains("baryon-arrival"));
        assert!(download.goes_on(WAIT_TIMEOUT));
        trial.at = 1 - trial.at;
    }
    let events = trial.nova.about(trial.vm.port.id());
    let of_status: Vec<_> = events.iter().filter(|name| *name != "network-changed").collect();
    assert_eq!(of_status, ["network-vif-plugged"; 3], "one for the boot, and one for each move");
}

fn whatever_breaks_the_guest_stays_reachable_at_one_host(builder: CloudBuilder) {
    let mut trial = Trial::start(builder);
    let probes = trial.probes();
    let restart_all = |trial: &Trial| {
        trial.cloud.server.restart();
        trial.cloud.hosts[..2].iter().for_each(Host::restart_agent);
        probes.await_answer();
    };

    // An abort, with a restart after each step.
    let migration = trial.migration();
    migration.bind();
    restart_all(&trial);
    migration.plug("");
    migration.announce();
    restart_all(&trial);
    eventually("Nova is told", || trial.nova.times_plugged(trial.vm.port.id()) > 1);
    migration.roll_back();
    restart_all(&trial);
    assert_is_only_at_source(&trial);
    migration.unplug(migration.to);

    // Post-copy: the binding is activated before the guest runs there. The agents die, and the gate still opens.
    migration.prepare("");
    let tap = trial.open_destination();
    let old_tap = trial.vm.pause();
    trial.migration().activate();
    trial.cloud.server.restart();
    trial.cloud.hosts[..2].iter().for_each(Host::kill_agent);
    trial.vm.resume(tap);
    probes.await_answer();
    restart_all(&trial);
    drop(old_tap);
    let migration = trial.migration();
    migration.unbind(migration.from);
    trial.at = 1;
    assert_is_only_at_source(&trial);

    // The destination dies.
    let migration = trial.migration();
    migration.unplug(migration.to);
    migration.prepare("");
    migration.to.die();
    probes.await_answer();
    migration.roll_back();
    probes.await_answer();
    assert_has_one_binding(&trial);
}

/// The other host still has the tap, and whoever opens it is not the guest.
fn assert_is_only_at_source(trial: &Trial) {
    assert_has_one_binding(trial);
    let (other, tap) = (trial.migration().to, trial.vm.port.tap_name());
    let (controller, port) = (&trial.cloud.controller, trial.vm.port.id());
    let claims = format!(
        "ovn-sbctl --bare --columns=chassis,additional_chassis find port_binding logical_port={port}"
    );
    let own = format!("ovn-sbctl get chassis {} _uuid", trial.migration().from.name());
    eventually("the other host has let the tap go", || match trial.cloud.backend.name() {
        "ovn" => controller.sh(&claims).trim() == controller.sh(&own).trim(),
        _ => !other.ip(&format!("link show {tap}")).contains("master"),
    });
    trial.cloud.wait_for_flows();
    let (peer, stranger) = (Wire::on(&trial.peer, "eth0"), trial.open_destination());
    let mac = trial.vm.port.mac().parse::<Mac>().unwrap().0;
    let rarp = [&[0xff; 6][..], &mac, &[0x80, 0x35], b"from the other host", &[0; 40]].concat();
    let _ = (&stranger).write(&rarp);
    assert!(peer.find(Duration::from_millis(300), |frame| frame == rarp).is_none());
}

fn assert_has_one_binding(trial: &Trial) {
    let (api, port) = (&trial.cloud.api, &trial.vm.port);
    let bindings = api.get(&format!("ports/{}/bindings?fields=host&fields=status", port.id())).expect(200);
    assert_eq!(bindings["bindings"], json!([{"host": trial.migration().from.name(), "status": "ACTIVE"}]));
    api.await_active(port);
}

/// Numbered datagrams from the peer to the guest.
pub struct Inbox {
    sender: UdpSocket,
    receiver: UdpSocket,
}

impl Inbox {
    pub fn new(trial: &Trial) -> Self {
        drop(trial.probes());
        Self::between(&trial.peer, &trial.vm.machine, (trial.vm.port.ip(), baryon_lab::PROBE_PORT))
    }

    pub fn between(from: &Machine, to: &Machine, guest: (IpAddr, u16)) -> Self {
        let receiver = to.enter(|| UdpSocket::bind(guest)).unwrap();
        receiver.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
        let sender = from.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap();
        sender.connect(guest).unwrap();
        Self { sender, receiver }
    }

    pub fn send(&self, numbers: Range<u8>) {
        numbers.for_each(|number| assert!(self.sender.send(&[number, 0]).is_ok()));
    }

    /// All of these must come, and none with a lower number. Probes are of another length.
    pub fn expect(&self, numbers: Range<u8>) {
        let mut missing: BTreeSet<u8> = numbers.clone().collect();
        while !missing.is_empty() {
            let mut datagram = [0; 16];
            let length =
                self.receiver.recv(&mut datagram).unwrap_or_else(|_| panic!("{missing:?} never came"));
            assert!(length != 2 || datagram[0] >= numbers.start, "{} came again", datagram[0]);
            missing.retain(|&number| length != 2 || number != datagram[0]);
        }
    }
}
