//! A guest that moves to and fro between two hosts, while a guest on a third measures what that costs.

use std::fs::File;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::{
    Cloud, CloudBuilder, Download, Guest, Migration, NovaEvents, PROBE_PORT, Probes, Resource, Tally, Vm,
    output_of,
};

/// How the destination gets the port.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Plugging {
    /// As the guest resumes: only then is there a tap, and only then is the port bound there.
    Plain,
    /// Beforehand, with the tap on the network's bridge or on `br-int`.
    Early,
    /// Beforehand, through an Open vSwitch bridge of the port's own.
    PortBridge,
}

pub struct Trial {
    pub vm: Vm,
    /// On the third host. It sends the probes, and serves the download.
    pub peer: Guest,
    pub network: Resource,
    pub nova: NovaEvents,
    pub cloud: Cloud,
    /// The index of the guest's host: 0 or 1.
    pub at: usize,
}

/// The course of one migration.
pub struct Course<'a> {
    pub plugging: Plugging,
    /// From when the destination is ready until the guest stops.
    pub copy: Duration,
    pub pause: Duration,
    /// Called just before the guest stops.
    pub at_pause: &'a dyn Fn(&Cloud),
}

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// Losses are of the whole migration, and the gap of the time around the pause.
    pub probes: Tally,
    /// As long as it really took.
    pub pause: Duration,
    pub stream_survived: bool,
}

impl Trial {
    /// The guest's stateful group lets in the probes, and nothing else.
    pub fn start(builder: CloudBuilder) -> Self {
        let cloud = builder.hosts(3).start();
        let (nova, api) = (NovaEvents::start(&cloud), &cloud.api);
        let (network, group) = (api.create("networks", cloud.backend.guest_network()), api.group("probed"));
        api.subnet(&network, "10.0.0.0/16");
        let probes = json!({"protocol": "udp", "port_range_min": PROBE_PORT, "port_range_max": PROBE_PORT});
        api.rule(&group, probes);
        let peer = cloud.boot_with(2, &network, json!({"port_security_enabled": false}));
        let port = api.port_with(
            &network,
            json!({"security_groups": [group.id()], "device_owner": "compute:nova",
                   "device_id": format!("{:032x}", fastrand::u128(..))}),
        );
        output_of(&mut cloud.vif(&cloud.hosts[0], &format!("plug {} --bind --wait 60", port.id())));
        crate::eventually("Nova hears of the boot", || nova.times_plugged(port.id()) > 0);
        let vm = Vm::start("vm", &cloud.hosts[0], port, 16, network["mtu"].as_u64().expect("an MTU"));
        Self { vm, peer, network, nova, cloud, at: 0 }
    }

    pub fn probes(&self) -> Probes {
        Probes::start(&self.peer, &self.vm.machine, self.vm.port.ip())
    }

    /// The guest's next move.
    pub fn migration(&self) -> Migration<'_> {
        let (from, to) = (&self.cloud.hosts[self.at], &self.cloud.hosts[1 - self.at]);
        Migration { cloud: &self.cloud, nova: &self.nova, port: self.vm.port.clone(), from, to }
    }

    /// What a hypervisor that waits for the guest holds open.
    pub fn open_destination(&self) -> File {
        self.migration().to.open_tap(&self.vm.port.tap_name())
    }

    /// One whole migration, under probes and a download.
    pub fn run(&mut self, course: &Course) -> Cost {
        const QUIET_PERIOD: Duration = Duration::from_millis(100);
        let (mut probes, download) =
            (self.probes(), Download::start(&self.vm.machine, &self.peer, self.peer.ip()));
        match course.plugging {
            Plugging::Plain => {}
            Plugging::Early => self.migration().prepare(""),
            Plugging::PortBridge => self.migration().prepare("--per-port-bridge"),
        }
        let tap = self.open_destination();
        sleep(course.copy);

        (course.at_pause)(&self.cloud);
        probes.mark();
        let (old_tap, stopped) = (self.vm.pause(), Instant::now());
        sleep(course.pause);
        self.vm.resume(tap);
        let pause = stopped.elapsed();
        if course.plugging == Plugging::Plain {
            self.plug_plainly();
        }
        probes.await_answer();
        sleep(QUIET_PERIOD);
        let longest_gap = probes.longest_gap();

        drop(old_tap);
        let migration = self.migration();
        if course.plugging == Plugging::Plain {
            migration.unplug(migration.from);
        } else {
            migration.activate();
            migration.finish();
        }
        self.cloud.wait_for_flows();
        sleep(QUIET_PERIOD);
        self.at = 1 - self.at;
        let stream_survived = download.goes_on(Duration::from_secs(3));
        Cost { probes: Tally { longest_gap, ..probes.finish() }, pause, stream_survived }
    }

    fn plug_plainly(&self) {
        let Migration { cloud, port, to, .. } = self.migration();
        cloud.api.update("ports", port.id(), json!({"binding:host_id": to.name()}));
        output_of(&mut cloud.vif(to, &format!("plug {}", port.id())));
    }
}
