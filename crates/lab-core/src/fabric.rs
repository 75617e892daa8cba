//! The switches between the machines of a cloud.

use crate::Machine;

/// A machine with one bridge for each name of a link.
#[derive(Clone)]
pub(crate) struct Fabric(pub Machine);

impl Fabric {
    pub(crate) fn new() -> Self {
        let switches = Machine::new("switches");
        switches.sysctl("ipv6/conf/default/disable_ipv6", "1");
        // A real switch does not look into IP headers. The keys exist only with `br_netfilter`.
        switches
            .sh("for key in /proc/sys/net/bridge/bridge-nf-call-*; do [ ! -e $key ] || echo 0 >$key; done");
        let bridges = ["mgmt0", "underlay0", "eth1"]
            .map(|name| format!("link add {name} up type bridge mcast_snooping 0"));
        switches.ip(&bridges.join("\n"));
        Self(switches)
    }

    pub(crate) fn machine(&self, name: &str, links: &[&str]) -> Machine {
        let machine = self.0.sibling(name);
        let (mut here, mut there) = (String::new(), String::new());
        for link in links {
            let (port, pid) = (Self::port(&machine, link), machine.pid());
            here += &format!(
                "link add {port} up mtu 9000 master {link} type veth peer name {link} netns {pid}\n"
            );
            there += &format!("link set {link} mtu 1500 up\n");
        }
        self.0.ip(&here);
        machine.ip(&there);
        machine
    }

    /// Frees the names of a dead machine's ports.
    pub(crate) fn uncable(&self, machine: &Machine, links: &[&str]) {
        for port in links.iter().map(|link| Self::port(machine, link)) {
            // The kernel removes it by itself, some time after the machine's last process.
            self.0.succeeds(&format!("ip link delete {port}"));
        }
    }

    /// Puts the machine's link into its bridge, or takes it out.
    pub(crate) fn connect(&self, machine: &Machine, link: &str, on: bool) {
        let bridge = if on { format!("master {link}") } else { "nomaster".into() };
        self.0.ip(&format!("link set {} {bridge}", Self::port(machine, link)));
    }

    fn port(machine: &Machine, link: &str) -> String {
        // The most that a link's name can hold.
        format!("{}-{link}", machine.name()).chars().take(15).collect()
    }
}
