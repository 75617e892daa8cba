//! The firewall of Neutron's Linux bridge agent: iptables chains, the ipsets that they name, and ebtables chains.

use std::collections::{BTreeMap, BTreeSet};

use baryon_host_kernel::{Error, Kernel, Result};

use crate::iptables::{self, value};
use crate::{ebtables, program};

/// The agent's name, cut to what a chain's name has room for.
const PREFIX: &str = "neutron-linuxbri-";
const ZONES_CHAIN: &str = "neutron-linuxbri-PREROUTING";

/// The iptables rules at one moment.
pub struct Rules(String);

impl Rules {
    pub fn read() -> Result<Self> {
        iptables::listing().map(Self)
    }

    /// The conntrack zone of each bridge.
    pub fn zones(&self) -> BTreeMap<String, u16> {
        let zone =
            |rule| Some((value(rule, "--physdev-in")?.to_owned(), value(rule, "--zone")?.parse().ok()?));
        let rules = self.0.lines().filter(|rule| value(rule, "-A") == Some(ZONES_CHAIN));
        rules.filter_map(zone).filter(|(device, _)| !device.starts_with("tap")).collect()
    }

    fn filtered_taps(&self) -> BTreeSet<&str> {
        let jumps = self.0.lines().filter(|rule| value(rule, "-j") == Some("neutron-linuxbri-sg-chain"));
        jumps.filter_map(|rule| value(rule, "--physdev-in")).collect()
    }

    /// Fails if only Neutron's rules let guests' packets through the `FORWARD` chain.
    pub fn check_forwarding(&self) -> Result<()> {
        let ends_all = [":FORWARD DROP", "-A FORWARD -j DROP", "-A FORWARD -j REJECT"];
        match self.0.lines().find(|line| ends_all.iter().any(|start| line.starts_with(start))) {
            Some(line) if self.0.contains(PREFIX) => Err(Error::Refused(format!(
                "iptables has `{line}`, which only Neutron's rules let guests' packets pass: make that ACCEPT"
            ))),
            _ => Ok(()),
        }
    }

    /// Those that also have their rules against spoofing, which the agent writes last.
    pub fn protected_taps(&self) -> BTreeSet<&str> {
        let listing = ebtables::listing();
        self.filtered_taps()
            .into_iter()
            .filter(|tap| listing.contains(&format!("-j neutronMAC-{tap}")))
            .collect()
    }

    /// Refuses while a tap in service would be left without a firewall: `protected` are those behind Baryon's.
    pub fn remove(self, protected: &BTreeSet<String>) -> Result<()> {
        let kernel = Kernel::open()?;
        for tap in self.filtered_taps().into_iter().filter(|tap| !protected.contains(*tap)) {
            if kernel.link(tap)?.is_some_and(|link| link.up && link.controller.is_some()) {
                return Err(Error::Refused(format!(
                    "{tap} has no other firewall: see `baryon doctor` for its port, or set the tap down if it has none"
                )));
            }
        }
        self.check_forwarding()?;
        ebtables::remove()?;
        iptables::remove(PREFIX)?;
        let sets = program::run("ipset", &["list", "-name"], "")?;
        for set in sets.lines().filter(|set| is_group_set(set)) {
            program::run("ipset", &["destroy", set], "")?;
        }
        Ok(())
    }
}

/// The programs without which the rules can be neither seen nor removed, if this host lacks them.
pub fn missing_programs() -> Vec<&'static str> {
    let is_missing =
        |name: &&'static str| program::run(name, &["--version"], "").is_ok_and(|it| it.is_empty());
    ["iptables", "ebtables", "ipset"].into_iter().filter(is_missing).collect()
}

/// `NIPv4` or `NIPv6`, and as much of a group's id as the name has room for.
fn is_group_set(name: &str) -> bool {
    let id = name.strip_prefix("NIPv4").or(name.strip_prefix("NIPv6"));
    id.is_some_and(|id| id.len() >= 24 && id.chars().all(|it| it == '-' || it.is_ascii_hexdigit()))
}

/// An agent that starts takes each bridge's zone from its old rules, and so finds the connections that are there.
pub fn offer_zones(zones: &BTreeMap<String, u16>) -> Result<()> {
    let rule =
        |(bridge, zone)| format!("-A {ZONES_CHAIN} -m physdev --physdev-in {bridge} -j CT --zone {zone}\n");
    let script =
        format!("*raw\n:{ZONES_CHAIN} - [0:0]\n{}COMMIT\n", String::from_iter(zones.iter().map(rule)));
    program::run("iptables-restore", &["--wait", "--noflush"], &script).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neutrons_rules_stay_while_others_would_stop_every_packet() {
        let check =
            |rest: &str| Rules(format!(":neutron-linuxbri-FORWARD - [0:0]\n{rest}\n")).check_forwarding();
        assert!(check(":FORWARD ACCEPT [0:0]\n-A FORWARD -s 192.0.2.1/32 -j DROP").is_ok());
        assert!(check(":FORWARD DROP [0:0]").is_err());
        assert!(check("-A FORWARD -j REJECT --reject-with icmp-host-prohibited").is_err());
    }
}
