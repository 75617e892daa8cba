//! The rules of a combination of security groups, as two chains that all ports with that combination share.
//!
//! Every packet is judged, and not just a connection's first: a reply passes if the rules allow what it
//! replies to. So taking a rule or a member away stops both directions of its connections in that same
//! transaction. Deleting their conntrack entries would not: the guest's next packet would bring a connection
//! back as an outbound one.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;

use baryon_model::{Direction, IpVersion, PortRange, Protocol, Remote, Traffic, Uuid};
use ipnet::IpNet;
use itertools::{Itertools, chain};

use crate::areas::{self, ALL_PORTS, Area};
use crate::members;
use crate::ruleset::{Family, Ruleset};
use crate::tracking::{Tracking, mark_of};

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub stateful: bool,
    pub rules: Vec<Traffic>,
}

/// Rules of one class become one lookup, however many they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Class {
    /// The remote security group or address group.
    members: Option<Uuid>,
    version: IpVersion,
    protocol: Option<u8>,
}

/// A class, with the values that the remote address, the port or both must have.
struct Lookup {
    class: Class,
    by_address: bool,
    by_port: bool,
    values: String,
}

pub fn chain_name(policy: u16, direction: Direction) -> String {
    format!("policy{policy}_{direction}")
}

impl Policy {
    /// The groups whose members it refers to.
    pub fn remotes(&self) -> BTreeSet<(Uuid, IpVersion)> {
        self.rules.iter().filter_map(|rule| Some((rule.remote.group_id()?, rule.ip_version))).collect()
    }

    pub fn render(&self, number: u16, tracking: Tracking, out: &mut Ruleset) {
        let family = tracking.family();
        let ingress = self.lookups(Direction::Ingress, number, family, out);
        let egress = self.lookups(Direction::Egress, number, family, out);
        for (direction, remote, opening, answering) in [
            (Direction::Ingress, "saddr", &ingress, &egress),
            (Direction::Egress, "daddr", &egress, &ingress),
        ] {
            let name = chain_name(number, direction);
            let mut rules = Vec::new();
            if tracking == Tracking::Netfilter {
                out.goto(family, direction.as_str(), &mark_of(number), &name);
                rules.push("meta mark set 0".into());
            }
            rules.push(format!("jump always_{direction}"));
            if self.stateful {
                rules.push("ct state related accept".into());
                rules.extend(answering.iter().flat_map(|lookup| lookup.rules(remote, true)));
                rules.push("ct direction reply drop".into());
            }
            rules.extend(opening.iter().flat_map(|lookup| lookup.rules(remote, false)));
            rules.push("drop".into());
            out.chain(family, &name, rules);
        }
    }

    fn lookups(&self, direction: Direction, number: u16, family: Family, out: &mut Ruleset) -> Vec<Lookup> {
        let rules = self.rules.iter().filter(|rule| rule.direction == direction);
        let classes = rules.filter_map(classify).into_group_map();
        let lookup = |(class, areas)| Lookup::new(class, &areas::disjoint(areas), number, family, out);
        classes.into_iter().sorted_by_key(|(class, _)| *class).map(lookup).collect()
    }
}

/// Absent for a rule that no packet can match. ICMP's type and code, as one number, stand in for a port.
fn classify(rule: &Traffic) -> Option<(Class, Area)> {
    let version = rule.ip_version;
    let prefix = match rule.remote {
        Remote::Prefix(prefix) => prefix.trunc(),
        _ => IpNet::new_assert(version.unspecified(), 0),
    };
    let (protocol, ports) = match rule.protocol {
        Protocol::Any => (None, ALL_PORTS),
        Protocol::Number { number, ports } => (Some(number), ports.unwrap_or(ALL_PORTS)),
        Protocol::Icmp { r#type: None, .. } => (Some(icmp(version)), ALL_PORTS),
        Protocol::Icmp { r#type: Some(kind), code } => {
            let with_code = |default| u16::from_be_bytes([kind, code.unwrap_or(default)]);
            (Some(icmp(version)), PortRange { first: with_code(0), last: with_code(255) })
        }
    };
    let possible = IpVersion::of(prefix.addr()) == version && ports.first <= ports.last;
    possible.then_some((Class { members: rule.remote.group_id(), version, protocol }, Area { prefix, ports }))
}

fn icmp(version: IpVersion) -> u8 {
    match version {
        IpVersion::V4 => libc::IPPROTO_ICMP as u8,
        IpVersion::V6 => libc::IPPROTO_ICMPV6 as u8,
    }
}

impl Lookup {
    fn new(class: Class, areas: &[Area], policy: u16, family: Family, out: &mut Ruleset) -> Self {
        let by_address = areas.iter().any(|area| area.prefix.prefix_len() > 0);
        let by_port = areas.iter().any(|area| area.ports != ALL_PORTS);
        let fields = |address: String, port: String| {
            chain(by_address.then_some(address), by_port.then_some(port)).join(" . ")
        };
        let elements: Vec<_> =
            areas.iter().map(|area| fields(prefix(area.prefix), area.ports.to_string())).collect();
        let values = if areas.len() == 1 && !(by_address && by_port) {
            elements.concat()
        } else {
            // Named after its content, so that a set is never changed, only replaced.
            let mut hasher = DefaultHasher::new();
            elements.hash(&mut hasher);
            let name = format!("policy{policy}_{:016x}", hasher.finish());
            let types = fields(members::address_type(class.version).into(), "inet_service".into());
            out.set(family, &name, &format!("type {types}; flags interval"));
            elements.iter().for_each(|element| out.element(family, &name, element));
            format!("@{name}")
        };
        Self { class, by_address, by_port, values }
    }

    /// `remote` is the header's field that holds the other end's address.
    fn rules(&self, remote: &str, reply: bool) -> Vec<String> {
        let Class { members, version, protocol } = self.class;
        let header = if version == IpVersion::V4 { "ip" } else { "ip6" };
        let address = format!("{header} {remote}");
        let is_icmp = protocol == Some(icmp(version));
        let port = match (is_icmp, reply) {
            (false, false) => "th dport",
            (false, true) => "th sport",
            (true, false) => "th sport", // where type and code are
            (true, true) => "ct original proto-dst",
        };
        let key = chain(self.by_address.then_some(&*address), self.by_port.then_some(port)).join(" . ");
        let rule = |member: Option<String>| {
            let mut words = [
                reply.then(|| "ct direction reply".into()),
                Some(format!("meta protocol {header}")),
                protocol.map(|number| format!("meta l4proto {number}")),
                member.map(|set| format!("{address} @{set}")),
                (!key.is_empty()).then(|| format!("{key} {}", self.values)),
                Some("accept".into()),
            ];
            if is_icmp && !reply {
                // Otherwise nft leaves the protocol out when it lists the rule, which then reads as one on ports.
                words.swap(2, 4);
            }
            words.into_iter().flatten().join(" ")
        };
        match members {
            Some(id) => members::set_names(id, version).map(Some).map(rule).into(),
            None => vec![rule(None)],
        }
    }
}

fn prefix(prefix: IpNet) -> String {
    let single: IpAddr = prefix.addr();
    if prefix == single.into() { single.to_string() } else { prefix.to_string() }
}
