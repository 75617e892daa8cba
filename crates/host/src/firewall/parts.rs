//! The firewall that a plan calls for, in parts that own separate nftables objects.
//!
//! Parts are cheap to make and compare. Only those that differ are spelled out as rules.

use std::collections::{BTreeMap, BTreeSet};

use baryon_model::{IpVersion, SecurityGroupId, Uuid};
use baryon_protocol::host::{Filter, Plan};
use ipnet::IpNet;

use super::link::{LinkRules, Security};
use super::members;
use super::numbers::Numbers;
use super::policy::Policy;
use super::ruleset::{Ruleset, changed_in, quoted};
use super::tracking::Tracking;
use crate::bridge::layout::{Keeper, Layout};

/// A part refers only to parts that sort before it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Members(Uuid, IpVersion),
    Policy(u16),
    Zone(String),
    Link(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Members(Uuid, IpVersion, Vec<IpNet>),
    Policy(u16, Policy),
    Zone(String, u16),
    Link(String, LinkRules),
}

pub type Parts = BTreeMap<Key, Part>;

impl Part {
    fn key(&self) -> Key {
        match self {
            Self::Members(id, version, _) => Key::Members(*id, *version),
            Self::Policy(number, _) => Key::Policy(*number),
            Self::Zone(bridge, _) => Key::Zone(bridge.clone()),
            Self::Link(name, _) => Key::Link(name.clone()),
        }
    }

    pub fn needs(&self) -> Vec<Key> {
        match self {
            Self::Policy(_, policy) => {
                policy.remotes().into_iter().map(|(id, version)| Key::Members(id, version)).collect()
            }
            Self::Link(_, rules) => {
                rules.security.iter().map(|security| Key::Policy(security.policy)).collect()
            }
            Self::Members(..) | Self::Zone(..) => Vec::new(),
        }
    }
}

pub fn render<'a>(parts: impl IntoIterator<Item = &'a Part>, tracking: Tracking) -> Ruleset {
    let mut out = Ruleset::default();
    for part in parts {
        match part {
            Part::Members(id, version, members) => {
                members::render(*id, *version, members, tracking.family(), &mut out)
            }
            Part::Policy(number, policy) => policy.render(*number, tracking, &mut out),
            Part::Zone(bridge, zone) => out.entry(tracking.family(), "zones", quoted(bridge), zone),
            Part::Link(name, rules) => rules.render(name, tracking, &mut out),
        }
    }
    out
}

/// The script that leads from one firewall to another. Empty if they are the same.
pub fn script(old: &Parts, new: &Parts, tracking: Tracking) -> String {
    let changed = |these, others| render(changed_in(these, others).map(|(_, part)| part), tracking);
    changed(new, old).script_from(&changed(old, new))
}

pub struct Planner {
    /// By the name of the bridge.
    zones: Numbers<String>,
    policies: Numbers<BTreeSet<SecurityGroupId>>,
}

impl Planner {
    pub fn new(zones: impl IntoIterator<Item = (String, u16)>) -> Self {
        Self { zones: Numbers::new(zones), policies: Numbers::new([]) }
    }

    /// A filtered port that cannot be protected gets no [`Security`].
    pub fn parts(&mut self, plan: &Plan, layout: &Layout, tracking: Tracking) -> Parts {
        let possible = tracking != Tracking::Unavailable;
        let filtered =
            |id| plan.ports.get(id).and_then(|port| Some((port, port.filter.as_ref().filter(|_| possible)?)));
        let groups = |filter: &Filter| filter.groups.iter().copied().collect::<BTreeSet<_>>();
        let combinations =
            layout.taps().filter_map(|(_, tap)| filtered(&tap.port)).map(|(_, filter)| groups(filter));
        let policies = self.policies.assign(combinations.collect());
        let has_zones = possible && tracking != Tracking::Routed;
        let tracked = layout.bridges.values().filter(|bridge| has_zones && bridge.has_filtered_ports());
        let zones = self.zones.assign(tracked.map(|bridge| bridge.name.clone()).collect());

        let mut parts = Vec::new();
        let mut remotes = BTreeSet::new();
        for (groups, &number) in policies {
            let groups = || groups.iter().filter_map(|id| plan.groups.get(id));
            let rules = groups().flat_map(|group| &group.rules).copied().collect();
            let policy = Policy { stateful: groups().all(|group| group.stateful), rules };
            remotes.append(&mut policy.remotes());
            parts.push(Part::Policy(number, policy));
        }
        for (id, version) in remotes {
            let all = plan.addresses.get(&id).into_iter().flat_map(|addresses| &addresses.prefixes);
            parts.push(Part::Members(
                id,
                version,
                all.filter(|it| IpVersion::of(it.addr()) == version).copied().collect(),
            ));
        }
        parts.extend(zones.iter().map(|(bridge, &zone)| Part::Zone(bridge.clone(), zone)));

        for bridge in layout.bridges.values() {
            let (sealed, tracked) = (bridge.keeper == Keeper::Agent, zones.contains_key(&bridge.name));
            let others: Vec<&String> = match &bridge.keeper {
                Keeper::Agent => bridge.uplink.iter().map(|uplink| &uplink.name).collect(),
                Keeper::Operator { members } => {
                    members.iter().filter(|name| !name.contains(['"', '*', '\\'])).collect()
                }
            };
            let plain = LinkRules { is_tap: false, sealed, tracked, security: None };
            parts.extend(others.into_iter().map(|name| Part::Link(name.clone(), plain.clone())));
            for (name, tap) in &bridge.taps {
                let secure =
                    |(port, filter)| Some(Security::new(port, filter, *policies.get(&groups(filter))?));
                let security = filtered(&tap.port).and_then(secure);
                parts.push(Part::Link(name.clone(), LinkRules { is_tap: true, sealed, tracked, security }));
            }
        }
        parts.into_iter().map(|part| (part.key(), part)).collect()
    }
}
