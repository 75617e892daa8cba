//! A small cloud in use, whose guests move from host to host while their traffic is watched.

use std::net::IpAddr;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    Cloud, Convertible, Download, Machine, Migration, NovaEvents, NovaMetadata, OUTSIDE_IP, PROBE_PORT,
    Probes, Resource, Service, Tally, Vm, WAIT_TIMEOUT, eventually, output_of, wait_for,
};

const PROBE_INTERVAL: Duration = Duration::from_millis(5);
const PAUSE: Duration = Duration::from_millis(50);
const CLOSED_PORT: u16 = 23;

/// Three Linux bridge hosts. The first two guests share a VXLAN network behind a router, and the others a physical one.
pub struct Town {
    pub guests: Vec<Resident>,
    pub router: Resource,
    /// Leads to the first guest.
    pub floating_ip: IpAddr,
    nova: NovaEvents,
    _metadata: NovaMetadata,
    pub cloud: Cloud,
}

pub struct Resident {
    pub vm: Vm,
    /// The index of its host.
    pub at: usize,
}

/// Probes and a TCP stream on each path: over VXLAN, over the physical network, and through the floating IP.
pub struct Traffic {
    pub probes: [Probes; 3],
    streams: [Download; 3],
    _closed: [Service; 3],
}

impl Town {
    /// The second pair of guests is on a network with these attributes, or else on the external one.
    pub fn build(binary: &Path, physical: Option<Value>) -> Self {
        let cloud = Cloud::builder(binary)
            .backend(Convertible)
            .hosts(3)
            .agent_config(&NovaMetadata::agent_config())
            .start();
        let (nova, api) = (NovaEvents::start(&cloud), &cloud.api);
        let (private, public) = (api.network("private"), cloud.public_network());
        let router = api.router("edge", &[&api.subnet(&private, "10.0.0.0/24")]);
        api.update("routers", router.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
        let physical = physical.map(|attributes| api.create("networks", attributes));
        physical.iter().for_each(|network| drop(api.subnet(network, "10.1.0.0/24")));

        // Guests let each other in as members of one group, and the outside by its address.
        let group = api.group("town");
        for (key, remote) in
            [("remote_group_id", group.id().to_owned()), ("remote_ip_prefix", OUTSIDE_IP.to_string())]
        {
            for (protocol, first, last) in [("udp", PROBE_PORT, PROBE_PORT), ("tcp", 1024, u16::MAX)] {
                api.rule(&group, json!({key: remote, "protocol": protocol, "port_range_min": first, "port_range_max": last}));
            }
        }
        let physical = physical.as_ref().unwrap_or(&public);
        let boot = |(number, (network, at)): (usize, (&Resource, usize))| {
            let (name, instance) = (format!("guest{number}"), format!("{:032x}", fastrand::u128(..)));
            let port = json!({"security_groups": [group.id()], "device_owner": "compute:nova", "device_id": instance, "dns_name": name});
            let port = api.port_with(network, port);
            output_of(&mut cloud.vif(&cloud.hosts[at], &format!("plug {} --bind --wait 60", port.id())));
            eventually("Nova hears of the boot", || nova.times_plugged(port.id()) > 0);
            Resident {
                vm: Vm::start(&name, &cloud.hosts[at], port, 24, network["mtu"].as_u64().expect("an MTU")),
                at,
            }
        };
        let guests = Vec::from_iter(
            [(&private, 0), (&private, 2), (physical, 1), (physical, 2)].into_iter().enumerate().map(boot),
        );
        guests[..2].iter().for_each(|guest| drop(guest.vm.machine.lease()));
        let floating = api.create(
            "floatingips",
            json!({"floating_network_id": public.id(), "port_id": guests[0].vm.port.id()}),
        );
        let floating_ip = floating.text("floating_ip_address").parse().expect("an address");
        Self { guests, router, floating_ip, nova, _metadata: NovaMetadata::start(&cloud.controller), cloud }
    }

    /// Each with its sender, its receiver and the address that it is sent to.
    fn paths(&self) -> [(&Machine, &Machine, IpAddr); 3] {
        let [a, b, c, d] = [0, 1, 2, 3].map(|number| &self.guests[number].vm);
        [
            (&a.machine, &b.machine, b.port.ip()),
            (&c.machine, &d.machine, d.port.ip()),
            (self.cloud.outside(), &a.machine, self.floating_ip),
        ]
    }

    pub fn start_traffic(&self) -> Traffic {
        Traffic {
            probes: self.paths().map(|(from, to, ip)| Probes::every(PROBE_INTERVAL, from, to, ip)),
            streams: self.paths().map(|(from, to, ip)| Download::start(from, to, ip)),
            _closed: self.paths().map(|(_, to, _)| to.serve_tcp(CLOSED_PORT)),
        }
    }

    /// Every stream goes on, a closed port is closed, and the first guest gets its lease, names and metadata.
    #[track_caller]
    pub fn check(&self, traffic: &Traffic) {
        for (number, stream) in traffic.streams.iter().enumerate() {
            assert!(stream.goes_on(WAIT_TIMEOUT / 3), "stream {number} is stuck");
        }
        std::thread::scope(|scope| {
            for (from, _, ip) in self.paths() {
                scope.spawn(move || {
                    assert_eq!(from.tcp(ip, CLOSED_PORT), None, "a closed port of {ip} is open")
                });
            }
        });
        let Vm { machine, port, .. } = &self.guests[0].vm;
        // Applying the lease would take the address away for a moment.
        let offer = "busybox udhcpc -i eth0 -f -q -n -t 2 -T 1 -s /bin/true 2>&1";
        eventually("the guest gets its lease", || {
            machine.succeeds(&format!("{offer} | grep 'lease of {} '", port.ip()))
        });
        let name = format!("busybox nslookup -type=a guest1 | grep {}", self.guests[1].vm.port.ip());
        eventually("it finds its neighbour by name", || machine.succeeds(&name));
        assert_eq!(
            wait_for("it gets its metadata", || machine.metadata("/latest/meta-data/instance-id")),
            port.text("device_id")
        );
    }

    /// As Nova would.
    pub fn migrate(&mut self, guest: usize, to: usize) {
        let Resident { vm, at } = &mut self.guests[guest];
        let (from, to) = (&self.cloud.hosts[std::mem::replace(at, to)], &self.cloud.hosts[to]);
        let migration = Migration { cloud: &self.cloud, nova: &self.nova, port: vm.port.clone(), from, to };
        migration.prepare("");
        let tap = to.open_tap(&vm.port.tap_name());
        sleep(PAUSE * 4);
        let old_tap = vm.pause();
        sleep(PAUSE);
        vm.resume(tap);
        sleep(PAUSE * 4);
        drop(old_tap);
        migration.activate();
        migration.finish();
    }

    /// Returns how many guests have moved.
    pub fn evacuate(&mut self, from: usize, to: usize) -> usize {
        let guests = Vec::from_iter((0..self.guests.len()).filter(|&guest| self.guests[guest].at == from));
        guests.iter().for_each(|&guest| self.migrate(guest, to));
        guests.len()
    }
}

impl Traffic {
    pub fn finish(self) -> [Tally; 3] {
        self.probes.map(Probes::finish)
    }
}
