//! Port security and security groups in nftables, and the wall between guests and their host.
//!
//! [`hooks`] shows the path of a frame. Rules name a tap by its name, so they are in place before it exists,
//! and its appearance costs no call of `nft`. [`schedule`] keeps a large group from holding up other ports.

mod areas;
mod hooks;
mod installer;
mod link;
mod members;
mod numbers;
mod parts;
mod policy;
mod routed;
mod ruleset;
mod salvage;
mod schedule;
#[cfg(test)]
mod tests;
mod tracking;

pub use parts::Switch;
pub use tracking::Tracking;

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};

use baryon_host_kernel::{Result, nft};
use baryon_model::PortId;
use baryon_protocol::host::{Plan, Port};
use tracing::{info, warn};

use crate::installer::{Installer, tables_exist};
use crate::parts::{Key, Planner, ports};
use crate::ruleset::TABLE;

/// How a tap's rules stand. The text says what went wrong.
#[derive(Debug, Clone, PartialEq)]
pub enum Protection {
    Current,
    /// Its rules are on their way. It keeps any that it had.
    Loading,
    /// Earlier rules still protect it.
    Outdated(String),
    Missing(String),
}

impl Protection {
    pub const LOADING: &str = "its security groups are still loading";
}

/// The conntrack zone of each bridge.
pub type Zones = BTreeMap<String, u16>;

/// Those of the rules that are at work.
pub fn zones() -> Zones {
    zones_under(Tracking::probe())
}

/// Those that have port security in the rules at work.
pub fn filtered_taps() -> Result<Vec<String>> {
    let is_installed = nft::count_rules(&format!("bridge {TABLE} from_guest")) > 0;
    let senders = is_installed.then(|| nft::map_elements(&format!("bridge {TABLE} senders"))).transpose()?;
    Ok(senders.into_iter().flatten().map(|(tap, _): (String, serde::de::IgnoredAny)| tap).collect())
}

fn zones_under(tracking: Tracking) -> Zones {
    Zones::from_iter(nft::map_elements(&format!("{} {TABLE} zones", tracking.family())).unwrap_or_default())
}

pub struct Firewall {
    planner: Planner,
    installer: Installer,
    protections: BTreeMap<PortId, Protection>,
}

impl Firewall {
    /// Leaves the rules of an earlier agent at work. `inherited` are the zones of another firewall that is at work.
    pub fn open(inherited: Zones) -> Result<Self> {
        Self::with(Tracking::probe(), inherited)
    }

    /// For taps that are in no bridge.
    pub fn open_routed() -> Result<Self> {
        Self::with(Tracking::Routed, Zones::new())
    }

    fn with(tracking: Tracking, mut zones: Zones) -> Result<Self> {
        info!(?tracking, "connection tracking");
        // Connections outlive the agent, so each bridge must get back the zone that they are in.
        zones.extend(zones_under(tracking));
        let (planner, installer) = (Planner::new(zones), Installer::open(tracking)?);
        Ok(Self { planner, installer, protections: BTreeMap::new() })
    }

    /// One of these is readable when [`detect_damage`](Self::detect_damage) or [`converge`](Self::converge) has work.
    pub fn events(&self) -> [BorrowedFd<'_>; 2] {
        [self.installer.monitor.as_fd(), self.installer.waker.as_fd()]
    }

    pub fn needs_netfilter(&self) -> bool {
        self.installer.tracking == Tracking::Netfilter
    }

    pub fn zone_of(&self, bridge: &str) -> Option<u16> {
        self.planner.zone_of(bridge)
    }

    pub fn protection(&self, port: PortId) -> &Protection {
        self.protections.get(&port).unwrap_or(&Protection::Current)
    }

    /// Whether others have changed the tables. If so, the next [`converge`](Self::converge) rebuilds them.
    pub fn detect_damage(&mut self) -> bool {
        let disturbance = self.installer.monitor.take_disturbance();
        let damaged = disturbance.is_some() && self.installer.installed.take().is_some();
        if damaged && disturbance == Some(nft::Disturbance::Certain) {
            warn!("another program has changed the firewall: rebuilding it");
        }
        damaged
    }

    pub fn may_be_damaged(&self) -> bool {
        self.installer.monitor.missed_some()
    }

    /// Without `changed`, the plan and the switches must be the same as at the last call.
    pub fn converge(&mut self, plan: &Plan, switches: &[Switch], changed: bool) {
        let installer = &mut self.installer;
        if !installer.waker.take() && !changed {
            return;
        }
        if installer.tracking == Tracking::Unavailable && ports(switches).any(|port| port.filter.is_some()) {
            // The operator may have loaded a module by now.
            installer.tracking = Tracking::probe();
            installer.installed.take_if(|_| installer.tracking != Tracking::Unavailable);
        }
        let wanted = self.planner.parts(plan, switches, installer.tracking);
        if parts::judge_tagged_frames(&wanted) {
            installer.tracking.look_inside_tags().unwrap_or_else(|error| warn!("{error}"));
        }
        let waiting = installer.install(&wanted, changed);
        let has_earlier_rules = installer.installed.is_none() && tables_exist();

        let protection = |port: &Port| {
            let (key, protects) = (Key::Link(port.id.tap_name()), |parts| parts::protect(parts, port));
            let reason =
                installer.refusal(&key, &wanted).map(|cause| format!("cannot install its firewall: {cause}"));
            match reason {
                _ if !protects(&wanted) => Protection::Missing(Tracking::ADVICE.into()),
                Some(reason) if installer.installed.as_ref().map_or(has_earlier_rules, protects) => {
                    Protection::Outdated(reason)
                }
                Some(reason) => Protection::Missing(reason),
                None if waiting.contains(&key) => Protection::Loading,
                None => Protection::Current,
            }
        };
        self.protections = ports(switches).map(|port| (port.id, protection(port))).collect();
    }
}
