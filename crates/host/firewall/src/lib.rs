//! Port security and security groups in nftables, and the wall between guests and their host.
//!
//! [`hooks`] shows the path of a frame. Rules name a tap by its name, so they are in place before it exists,
//! and its appearance costs no call of `nft`.

mod areas;
mod hooks;
mod link;
mod members;
mod numbers;
mod parts;
mod policy;
mod routed;
mod ruleset;
#[cfg(test)]
mod tests;
mod tracking;

pub use parts::Switch;
pub use tracking::Tracking;

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};

use baryon_host_kernel::{Result, nft};
use baryon_protocol::host::Plan;
use tracing::{info, warn};

use crate::parts::{Key, Part, Parts, Planner, ports};
use crate::ruleset::{Family, TABLE, changed_in};

/// How a tap's rules stand. The text says what went wrong.
#[derive(Debug, Clone, PartialEq)]
pub enum Protection {
    Current,
    /// Earlier rules still protect it.
    Outdated(String),
    Missing(String),
}

pub struct Firewall {
    nft: nft::Guard,
    tracking: Tracking,
    planner: Planner,
    /// Absent if there is no knowing what the kernel has.
    installed: Option<Parts>,
    /// By tap.
    troubles: BTreeMap<String, Protection>,
}

impl Firewall {
    /// Leaves the rules of an earlier agent at work.
    pub fn open() -> Result<Self> {
        Self::with(Tracking::probe())
    }

    /// For taps that are in no bridge.
    pub fn open_routed() -> Result<Self> {
        Self::with(Tracking::Routed)
    }

    fn with(tracking: Tracking) -> Result<Self> {
        info!(?tracking, "connection tracking");
        let planner = Planner::new(zones_in_use(tracking));
        Ok(Self {
            nft: nft::Guard::open(TABLE)?,
            tracking,
            planner,
            installed: None,
            troubles: BTreeMap::new(),
        })
    }

    pub fn needs_netfilter(&self) -> bool {
        self.tracking == Tracking::Netfilter
    }

    pub fn protection(&self, tap: &str) -> &Protection {
        self.troubles.get(tap).unwrap_or(&Protection::Current)
    }

    /// Whether others have changed the tables. If so, the next [`converge`](Self::converge) rebuilds them.
    pub fn notice_damage(&mut self) -> bool {
        let damaged = self.nft.take_disturbed() && self.installed.take().is_some();
        if damaged {
            warn!("another program may have changed the firewall: rebuilding it");
        }
        damaged
    }

    pub fn is_suspect(&self) -> bool {
        self.nft.missed_some()
    }

    pub fn converge(&mut self, plan: &Plan, switches: &[Switch]) {
        if self.tracking == Tracking::Unavailable && ports(switches).any(|port| port.filter.is_some()) {
            self.probe_again();
        }
        let wanted = self.planner.parts(plan, switches, self.tracking);
        self.troubles = unprotected(switches, &wanted);
        match self.install(&wanted) {
            Ok(()) => self.installed = Some(wanted),
            Err(error) => {
                warn!("cannot update the firewall: {error}");
                self.salvage(&wanted, switches, &error.to_string());
            }
        }
    }

    /// The operator may have loaded a module by now.
    fn probe_again(&mut self) {
        self.tracking = Tracking::probe();
        if self.tracking != Tracking::Unavailable {
            self.installed = None;
        }
    }

    fn install(&mut self, wanted: &Parts) -> Result<()> {
        if let Some(installed) = &self.installed {
            let script = parts::script(installed, wanted, self.tracking);
            match if script.is_empty() { Ok(()) } else { self.nft.run(&script) } {
                Ok(()) => return Ok(()),
                Err(error) => warn!("cannot change the firewall, so rebuilding it: {error}"),
            }
        }
        self.rebuild(wanted)
    }

    /// One transaction, so no packet sees a moment without rules.
    fn rebuild(&mut self, wanted: &Parts) -> Result<()> {
        let mut ruleset = parts::render(wanted.values(), self.tracking);
        hooks::render(self.tracking, &mut ruleset);
        let list =
            |family| nft::run(&format!("list table {family} {TABLE}")).map(|listing| (family, listing));
        if let Ok(listings) = Family::ALL.into_iter().map(list).collect::<Result<Vec<_>>>() {
            match self.nft.run(&ruleset.script_over(&listings)) {
                Ok(()) => return Ok(()),
                Err(error) => warn!("cannot reuse the firewall's tables, so replacing them: {error}"),
            }
        }
        self.nft.run(&ruleset.script_from_scratch())
    }

    /// Installs part by part, so that one which the kernel refuses holds up only the ports that need it.
    fn salvage(&mut self, wanted: &Parts, switches: &[Switch], cause: &str) {
        let inherited = self.installed.is_none() && tables_exist();
        if self.installed.is_none() && !inherited && self.rebuild(&Parts::new()).is_ok() {
            self.installed = Some(Parts::new());
        }
        let failures = self.installed.is_some().then(|| self.install_each(wanted));
        for port in ports(switches) {
            let name = &port.id.tap_name();
            let failure = match &failures {
                Some(failures) => failures.get(&Key::Link(name.clone())).map(String::as_str),
                None => Some(cause),
            };
            let Some(failure) = failure else { continue };
            let guarded = |installed: &Parts| port.filter.is_none() || is_secured(installed, name);
            let reason = format!("cannot install its firewall: {failure}");
            let still_guarded = inherited || self.installed.as_ref().is_some_and(guarded);
            let trouble =
                if still_guarded { Protection::Outdated(reason) } else { Protection::Missing(reason) };
            self.troubles.entry(name.clone()).or_insert(trouble);
        }
    }

    /// Returns the parts that failed, or that need one which did.
    fn install_each(&mut self, wanted: &Parts) -> BTreeMap<Key, String> {
        let (tracking, installed) = (self.tracking, self.installed.get_or_insert_default());
        let mut replace = |old: Option<&Part>, new: Option<&Part>| {
            self.nft.run(&parts::render(new, tracking).script_from(&parts::render(old, tracking)))
        };
        let mut failures = BTreeMap::<Key, String>::new();
        for (key, part) in wanted {
            if let Some(failure) = part.needs().iter().find_map(|need| failures.get(need)) {
                failures.insert(key.clone(), failure.clone());
            } else if installed.get(key) != Some(part) {
                match replace(installed.get(key), Some(part)) {
                    Ok(()) => drop(installed.insert(key.clone(), part.clone())),
                    Err(error) => drop(failures.insert(key.clone(), error.to_string())),
                }
            }
        }
        let unwanted: Vec<Key> = changed_in(installed, wanted).map(|(key, _)| key.clone()).collect();
        for key in unwanted.iter().rev().filter(|key| !wanted.contains_key(key)) {
            if replace(installed.get(key), None).is_ok() {
                installed.remove(key);
            }
        }
        failures
    }
}

impl AsFd for Firewall {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.nft.as_fd()
    }
}

fn unprotected(switches: &[Switch], wanted: &Parts) -> BTreeMap<String, Protection> {
    let taps = ports(switches).filter(|port| port.filter.is_some()).map(|port| port.id.tap_name());
    taps.filter(|tap| !is_secured(wanted, tap))
        .map(|tap| (tap, Protection::Missing(Tracking::ADVICE.into())))
        .collect()
}

fn is_secured(parts: &Parts, tap: &str) -> bool {
    matches!(parts.get(&Key::Link(tap.into())), Some(Part::Link(_, rules)) if rules.security.is_some())
}

fn tables_exist() -> bool {
    [Family::Bridge, Family::Inet]
        .iter()
        .any(|family| nft::run(&format!("list chain {family} {TABLE} to_host")).is_ok())
}

/// Connections outlive the agent, so each bridge must get back the zone that they are in.
fn zones_in_use(tracking: Tracking) -> Vec<(String, u16)> {
    parse_zones(&nft::run(&format!("list map {} {TABLE} zones", tracking.family())).unwrap_or_default())
}

fn parse_zones(listing: &str) -> Vec<(String, u16)> {
    let entries = listing.split([',', '{', '}']).filter_map(|entry| entry.split_once(" : "));
    entries
        .filter_map(|(bridge, zone)| {
            Some((bridge.trim().trim_matches('"').into(), zone.trim().parse().ok()?))
        })
        .collect()
}
