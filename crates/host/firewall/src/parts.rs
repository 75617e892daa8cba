//! The firewall that a plan calls for, in parts that own separate nftables objects.
//!
//! Parts are cheap to make and compare. Only those that differ are spelled out as rules.

use std::collections::{BTreeMap, BTreeSet};

use baryon_model::{IpVersion, SecurityGroupId, Uuid};
use baryon_protocol::host::{Plan, Port};
use ipnet::IpNet;

use crate::link::{LinkRules, Security, Tags};
use crate::numbers::Numbers;
use crate::policy::Policy;
use crate::ruleset::{Ruleset, quoted};
use crate::tracking::Tracking;
use crate::{members, routed};

/// Links between which frames pass: a Linux bridge, or all that a host routes between.
pub struct Switch<'a> {
    pub name: &'a str,
    /// No frame passes between its links and the host.
    pub sealed: bool,
    pub uplinks: Vec<&'a str>,
    /// Its uplink is a VXLAN device of the agent's.
    pub tunnelled: bool,
    /// Whether their taps exist yet or not.
    pub ports: Vec<&'a Port>,
}

pub fn ports<'a>(switches: &[Switch<'a>]) -> impl Iterator<Item = &'a Port> {
    switches.iter().flat_map(|switch| &switch.ports).copied()
}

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
    /// Sorted.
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

/// Whether the port has its port security in these parts, or needs none.
pub fn protect(parts: &Parts, port: &Port) -> bool {
    let link = parts.get(&Key::Link(port.id.tap_name()));
    port.filter.is_none() || matches!(link, Some(Part::Link(_, rules)) if rules.security.is_some())
}

/// Whether security groups have to see inside VLAN tags.
pub fn judge_tagged_frames(parts: &Parts) -> bool {
    let judges = |rules: &LinkRules| rules.tracked && rules.tags == Tags::Transparent;
    parts.values().any(|part| matches!(part, Part::Link(_, rules) if judges(rules)))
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
            Part::Link(name, rules) if tracking == Tracking::Routed => routed::link(rules, name, &mut out),
            Part::Link(name, rules) => rules.render(name, tracking, &mut out),
        }
    }
    out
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

    pub fn zone_of(&self, bridge: &str) -> Option<u16> {
        self.zones.get(&bridge.into())
    }

    /// A filtered port that cannot be protected gets no [`Security`].
    pub fn parts(&mut self, plan: &Plan, switches: &[Switch], tracking: Tracking) -> Parts {
        let possible = tracking != Tracking::Unavailable;
        let groups = |port: &Port| -> Option<BTreeSet<_>> {
            Some(port.filter.as_ref().filter(|_| possible)?.groups.iter().copied().collect())
        };
        let policies = self.policies.assign(ports(switches).filter_map(groups).collect());
        let has_zones = possible && tracking != Tracking::Routed;
        let tracked =
            switches.iter().filter(|it| has_zones && it.ports.iter().any(|port| port.filter.is_some()));
        let zones = self.zones.assign(tracked.map(|switch| switch.name.into()).collect());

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
            let members = all.filter(|it| IpVersion::of(it.addr()) == version).copied().collect();
            parts.push(Part::Members(id, version, members));
        }
        parts.extend(zones.iter().map(|(bridge, &zone)| Part::Zone(bridge.clone(), zone)));

        let trunks = BTreeSet::from_iter(ports(switches).filter_map(|port| Some(port.trunked?.parent)));
        let tags = |port: &Port| match plan.networks.get(&port.network) {
            _ if trunks.contains(&port.id) => Tags::Trunk,
            Some(network) if network.guest_vlans => Tags::Transparent,
            _ => Tags::Unexpected,
        };
        for &Switch { name, sealed, ref uplinks, tunnelled, ref ports } in switches {
            let plain = LinkRules {
                is_tap: false,
                is_tunnel: false,
                sealed,
                tracked: zones.contains_key(name),
                tags: Tags::Unexpected,
                security: None,
            };
            let uplinks = uplinks.iter().filter(|name| !name.contains(['"', '*', '\\']));
            parts.extend(
                uplinks.map(|&name| {
                    Part::Link(name.into(), LinkRules { is_tunnel: tunnelled, ..plain.clone() })
                }),
            );
            for port in ports {
                let policy = groups(port).and_then(|groups| policies.get(&groups));
                let secure = |(filter, &policy)| Security::new(port, filter, policy);
                let security = port.filter.as_ref().zip(policy).map(secure);
                let rules = LinkRules { is_tap: true, tags: tags(port), security, ..plain.clone() };
                parts.push(Part::Link(port.id.tap_name(), rules));
            }
        }
        parts.into_iter().map(|part| (part.key(), part)).collect()
    }
}
