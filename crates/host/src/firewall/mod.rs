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
mod tracking;

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};

use baryon_protocol::host::Plan;
use tracing::{info, warn};

use self::parts::{Key, Part, Parts, Planner};
use self::ruleset::{Family, TABLE, changed_in};
pub(crate) use self::tracking::Tracking;
use crate::Result;
use crate::bridge::layout::Layout;
use crate::kernel::nft;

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

    pub fn converge(&mut self, plan: &Plan, layout: &Layout) {
        if self.tracking == Tracking::Unavailable && layout.taps().any(|(_, tap)| tap.filtered) {
            self.probe_again();
        }
        let wanted = self.planner.parts(plan, layout, self.tracking);
        self.troubles = unprotected(layout, &wanted);
        match self.install(&wanted) {
            Ok(()) => self.installed = Some(wanted),
            Err(error) => {
                warn!("cannot update the firewall: {error}");
                self.salvage(&wanted, layout, &error.to_string());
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
    fn salvage(&mut self, wanted: &Parts, layout: &Layout, cause: &str) {
        let inherited = self.installed.is_none() && tables_exist();
        if self.installed.is_none() && !inherited && self.rebuild(&Parts::new()).is_ok() {
            self.installed = Some(Parts::new());
        }
        let failures = self.installed.is_some().then(|| self.install_each(wanted));
        for (name, tap) in layout.taps() {
            let failure = match &failures {
                Some(failures) => failures.get(&Key::Link(name.clone())).map(String::as_str),
                None => Some(cause),
            };
            let Some(failure) = failure else { continue };
            let guarded = |installed: &Parts| !tap.filtered || is_secured(installed, name);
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

fn unprotected(layout: &Layout, wanted: &Parts) -> BTreeMap<String, Protection> {
    let taps = layout.taps().filter(|(name, tap)| tap.filtered && !is_secured(wanted, name));
    taps.map(|(name, _)| (name.clone(), Protection::Missing(Tracking::ADVICE.into()))).collect()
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

#[cfg(test)]
mod tests {
    use baryon_model::{Direction, IpVersion, Protocol, Remote, Segment, Traffic};
    use baryon_protocol::host::{Addresses, Group, Item};

    use super::*;
    use crate::kernel::Links;
    use crate::testing::{add_port, fabric, id};

    /// Port 1 is in a group that lets in its own members. Port 2 has no port security.
    fn plan(members: &[&str]) -> (Plan, Layout) {
        let mut plan = Plan::default();
        add_port(&mut plan, 1, Segment::Local, Some(vec![id(7)]));
        add_port(&mut plan, 2, Segment::Local, None);
        let (direction, remote) = (Direction::Ingress, Remote::Group(id(7)));
        let rule = Traffic { direction, ip_version: IpVersion::V4, protocol: Protocol::Any, remote };
        plan.put(Item::Group(Group { id: id(7), stateful: true, rules: [rule].into() }));
        plan.put(Item::Addresses(Addresses {
            id: id(7),
            prefixes: members.iter().map(|it| it.parse().unwrap()).collect(),
        }));
        let layout = Layout::new(&plan, &fabric(), &Links::default());
        (plan, layout)
    }

    #[test]
    fn a_new_member_is_one_element_and_no_change_is_no_script() {
        let mut planner = Planner::new([]);
        let [before, after] =
            [&["10.0.0.1/32", "10.1.0.0/16"][..], &["10.0.0.1/32", "10.0.0.2/32", "10.1.0.0/16"]]
                .map(plan)
                .map(|(plan, layout)| planner.parts(&plan, &layout, Tracking::Bridge));
        assert_eq!(
            parts::script(&before, &after, Tracking::Bridge),
            "add element bridge baryon hosts4_00000007-0000-0000-0000-000000000000 { 10.0.0.2 }\n"
        );
        assert_eq!(parts::script(&after, &after, Tracking::Bridge), "");
    }

    #[test]
    fn without_connection_tracking_only_filtered_ports_are_refused() {
        let (plan, layout) = plan(&[]);
        let parts = Planner::new([]).parts(&plan, &layout, Tracking::Unavailable);
        let refusal = ("tap00000001-00".into(), Protection::Missing(Tracking::ADVICE.into()));
        assert_eq!(unprotected(&layout, &parts), [refusal].into());
        assert!(!parts::render(parts.values(), Tracking::Unavailable).script_from_scratch().contains("ct "));
    }

    #[test]
    fn a_bridge_gets_back_the_zone_that_the_kernel_lists() {
        let listing = "table inet baryon {\n\tmap zones {\n\t\ttypeof iifname : ct zone\n\t\t\
                       elements = { \"br-ex\" : 9,\n\t\t\t     \"brq00000001-00\" : 77 }\n\t}\n}\n";
        let (plan, layout) = plan(&[]);
        let parts = Planner::new(parse_zones(listing)).parts(&plan, &layout, Tracking::Netfilter);
        assert!(parts.values().any(|part| *part == Part::Zone("brq00000001-00".into(), 77)));
    }
}
