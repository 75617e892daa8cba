//! A guest: a machine whose `eth0` is a port of the cloud.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Index;
use std::sync::Arc;

use derive_more::Deref;

use crate::{Backend, Machine, Resource, wait_for};

/// The host's end of `eth0` is a veth with the name of the port's tap. Dropping the guest removes it, in time.
#[derive(Deref)]
pub struct Guest {
    /// As it was when the guest was made.
    pub port: Resource,
    #[deref]
    machine: Machine,
    host: Machine,
    backend: Arc<dyn Backend>,
}

/// What `udhcpc` made of a lease, under its own names: `ip`, `mask`, `router`, `dns`, `mtu`, `staticroutes`, ...
#[derive(Debug)]
pub struct Lease(pub BTreeMap<String, String>);

impl Guest {
    pub(crate) fn new(
        machine: Machine,
        host: &Machine,
        port: Resource,
        mtu: u64,
        backend: Arc<dyn Backend>,
    ) -> Self {
        // Duplicate address detection would cost every test a second or two.
        machine.sysctl("ipv6/conf/default/accept_dad", "0");
        let guest = Self { port, machine, host: host.clone(), backend };
        guest.make_tap(mtu);
        guest
    }

    /// Makes the tap and `eth0`, as at first or after [`Self::unplug`]. The guest has no address then.
    pub fn make_tap(&self, mtu: u64) {
        let (tap, mac, pid) = (self.port.tap_name(), self.port.mac(), self.pid());
        self.host.ip(&format!(
            "link add {tap} up mtu {mtu} type veth peer name eth0 address {mac} mtu {mtu} netns {pid}"
        ));
        self.machine.ip("link set eth0 up");
        self.backend.plug(&self.host, &self.machine, &self.port);
    }

    /// Removes the tap now.
    pub fn unplug(&self) {
        self.backend.unplug(&self.host, &self.port);
        self.host.ip(&format!("link delete {}", self.port.tap_name()));
    }

    /// The port's first address. To run the program `ip`, use `guest.machine().ip(..)` or [`Machine::sh`].
    pub fn ip(&self) -> IpAddr {
        self.port.ip()
    }

    pub fn ipv6(&self) -> IpAddr {
        self.port.ipv6()
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Sets the port's addresses by hand, for a test that is not about DHCP.
    pub fn configure(&self, ipv4_prefix_length: u8) {
        let add = |ip: &IpAddr| match ip {
            IpAddr::V4(_) => format!("address replace {ip}/{ipv4_prefix_length} dev eth0\n"),
            IpAddr::V6(_) => format!("address replace {ip}/64 dev eth0 nodad\n"),
        };
        self.machine.ip(&self.port.ips().iter().map(add).collect::<String>());
    }
}

impl Machine {
    /// Runs BusyBox's DHCP client until it has a lease, and applies that.
    #[track_caller]
    pub fn lease(&self) -> Lease {
        wait_for(&format!("{} has a DHCP lease", self.name()), || self.try_lease(&[]))
    }

    /// One attempt, with more arguments for `udhcpc`, such as `-O tftp`.
    pub fn try_lease(&self, arguments: &[&str]) -> Option<Lease> {
        let script = self.directory().join("udhcpc.sh");
        if !self.path_from_outside(&script).exists() {
            // Written by another process: a file that this one has open for writing cannot be run.
            let source = self.write("udhcpc.txt", include_str!("udhcpc.sh"));
            crate::output_of(self.command("install").args([&source, &script]));
        }
        let mut udhcpc = self.command("busybox");
        udhcpc.args("udhcpc -i eth0 -f -q -n -t 2 -T 1 -O mtu -O staticroutes -s".split(' ')).arg(script);
        let output = udhcpc.args(arguments).output().expect("busybox");
        let text = String::from_utf8_lossy(&output.stdout);
        let variables = text.lines().filter_map(|line| line.split_once('='));
        let own = variables.filter(|(name, _)| name.starts_with(|first: char| first.is_ascii_lowercase()));
        let lease = Lease(own.map(|(name, value)| (name.into(), value.into())).collect());
        lease.0.contains_key("ip").then_some(lease)
    }
}

/// An option that was not sent is empty.
impl Index<&str> for Lease {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}
