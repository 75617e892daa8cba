//! The firewall's entries for one tap or uplink, and the chain that keeps a guest to its own addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use baryon_model::{AddressPair, Direction, IpRange, Mac};
use baryon_protocol::host::{Filter, Port};
use ipnet::IpNet;
use itertools::Itertools;

use crate::policy::chain_name;
use crate::ruleset::Family::{Arp, Bridge, Inet};
use crate::ruleset::{Family, Ruleset, quoted};
use crate::tracking::{Tracking, mark_of};

#[derive(Debug, Clone, PartialEq)]
pub struct LinkRules {
    pub is_tap: bool,
    pub is_tunnel: bool,
    /// No frame passes between it and the host.
    pub sealed: bool,
    /// Its network has a filtered port on this host.
    pub tracked: bool,
    pub tags: Tags,
    pub security: Option<Security>,
}

/// What becomes of frames with a VLAN tag, to and from a link.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tags {
    /// Port security drops them.
    Unexpected,
    /// Port security judges what one tag carries.
    Transparent,
    /// A trunk's parent has none but those of its subports, with or without port security.
    Trunk,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Security {
    pub policy: u16,
    sources: BTreeSet<AddressPair>,
}

/// The kernel takes 128 expressions in a rule, and each comparison needs two or three.
const MAX_VALUES_IN_RULE: usize = 32;

impl LinkRules {
    pub fn render(&self, name: &str, tracking: Tracking, out: &mut Ruleset) {
        let key = quoted(name);
        if self.sealed {
            out.element(Bridge, "sealed", &key);
        }
        if self.is_tap {
            out.element(Inet, "taps", &key);
            out.element(Arp, "taps", &key);
        } else if self.is_tunnel {
            // A physical interface that was refused is still the host's, which must answer on it.
            out.element(Arp, "uplinks", &key);
        }
        match (tracking, self.tracked) {
            (Tracking::Unavailable, _) => return,
            (_, false) if self.sealed => out.element(Bridge, "untracked", &key),
            (Tracking::Netfilter, true) => {
                let policy = self.security.as_ref().map_or(0, |security| security.policy);
                out.entry(Bridge, "marks", &key, mark_of(policy));
            }
            _ => {}
        }
        match self.tags {
            Tags::Unexpected => {}
            Tags::Transparent => out.element(Bridge, "transparent", &key),
            Tags::Trunk => out.element(Bridge, "trunks", &key),
        }
        let Some(security) = &self.security else { return };
        let chain = format!("from_{name}");
        let advertisements = security.advertisement_rule(name, out);
        out.chain(Bridge, &chain, security.rules(advertisements));
        out.element(Bridge, "filtered", &key);
        out.goto(Bridge, "senders", &key, &chain);
        if tracking == Tracking::Bridge {
            security.apply_policy(Bridge, &key, out);
        }
    }
}

impl Security {
    pub fn new(port: &Port, filter: &Filter, policy: u16) -> Self {
        let own =
            port.addresses.iter().map(|address| AddressPair { mac: port.mac, prefix: address.ip.into() });
        let pairs = filter.pairs.iter().map(|pair| AddressPair { prefix: pair.prefix.trunc(), ..*pair });
        let macs = filter.pairs.iter().map(|pair| pair.mac).chain([port.mac]);
        let link_local = macs.map(|mac| AddressPair { mac, prefix: IpAddr::from(mac.link_local()).into() });
        Self { policy, sources: own.chain(pairs).chain(link_local).collect() }
    }

    /// With one link-local address, and no other.
    pub fn closed(&self) -> Self {
        let is_link_local = |it: &&AddressPair| it.prefix == IpAddr::from(it.mac.link_local()).into();
        Self { sources: self.sources.iter().filter(is_link_local).take(1).copied().collect(), ..*self }
    }

    pub fn prefixes(&self) -> impl Iterator<Item = IpNet> {
        self.sources.iter().map(|source| source.prefix)
    }

    /// Has the link's packets judged by its groups, in both directions.
    pub fn apply_policy(&self, family: Family, link: &str, out: &mut Ruleset) {
        for &direction in Direction::ALL {
            out.goto(family, direction.as_str(), link, &chain_name(self.policy, direction));
        }
    }

    /// Drops neighbour advertisements for other addresses than the port's.
    fn advertisement_rule(&self, name: &str, out: &mut Ruleset) -> String {
        let targets = Vec::from_iter(self.prefixes().filter(|prefix| prefix.addr().is_ipv6()).map(numbers));
        if targets.len() <= MAX_VALUES_IN_RULE {
            return format!(
                "meta protocol ip6 icmpv6 type nd-neighbor-advert {} drop",
                none_of("@th,64,128", targets.iter())
            );
        }
        let (chain, own) =
            (format!("targets_{name}"), targets.iter().map(|it| format!("@th,64,128 {it} return")));
        out.chain(Bridge, &chain, Vec::from_iter(own.chain(["drop".into()])));
        format!("meta protocol ip6 icmpv6 type nd-neighbor-advert jump {chain}")
    }

    fn rules(&self, advertisements: String) -> Vec<String> {
        let macs: BTreeSet<Mac> = self.sources.iter().map(|source| source.mac).collect();
        let (ipv4, ipv6): (Vec<&AddressPair>, Vec<_>) =
            self.sources.iter().partition(|source| source.prefix.addr().is_ipv4());

        let options = macs.iter().map(|mac| format!("0x{}", hex::encode(mac.0)));

        let allow = |sources: &[&AddressPair], mac_field: &str, ip_field: &str| {
            let rule = |it: &&AddressPair| format!("{mac_field} {} {ip_field} {} accept", it.mac, it.prefix);
            sources.iter().map(rule).collect_vec()
        };

        let mut rules = allow(&ipv4, "ether saddr", "ip saddr");
        rules.push(format!("{} drop", none_of("ether saddr", macs.iter())));
        rules.push(advertisements);
        // The link-layer address option of neighbour discovery.
        rules.push(format!(
            "meta protocol ip6 icmpv6 type 135-136 @th,192,8 1-2 {} drop",
            none_of("@th,208,48", options)
        ));
        rules.extend(allow(&ipv6, "ether saddr", "ip6 saddr"));
        rules.extend(allow(&ipv4, "meta protocol arp arp saddr ether", "arp saddr ip"));
        // What a guest sends before it has an address.
        rules.extend(
            macs.iter()
                .map(|mac| format!("meta protocol arp arp saddr ether {mac} arp saddr ip 0.0.0.0 accept")),
        );
        let rest = [
            "ip saddr 0.0.0.0 ip daddr 255.255.255.255 udp sport 68 udp dport 67 accept",
            "ip6 saddr :: ip6 daddr ff02::/16 goto unaddressed",
            "ether type 0x8035 accept",
            "drop",
        ];
        rules.extend(rest.map(String::from));
        rules
    }
}

/// A match on a field that has none of these values. Spelled out, because `nft` slows down with each anonymous set.
fn none_of(field: &str, values: impl Iterator<Item = impl std::fmt::Display>) -> String {
    values.map(|value| format!("{field} != {value}")).join(" ")
}

fn numbers(prefix: IpNet) -> String {
    let (first, last) = (IpRange::number(prefix.network()), IpRange::number(prefix.broadcast()));
    if first == last { format!("{first:#x}") } else { format!("{first:#x}-{last:#x}") }
}
