//! IPv6 router advertisements (RFC 4861), sent in the router's name to one guest at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_dhcp::{encode_name, octets};
use baryon_host_dataplane::HOST_MAC;
use baryon_model::{IpNet, IpVersion, Ipv6Mode, Mac};
use etherparse::{IpNumber, icmpv6};
use itertools::Itertools;

use crate::client::Client;
use crate::frame::Endpoints;
use crate::neighbour::ALL_NODES;

/// The longest that RFC 4861 allows, in seconds, so that guests keep their route while the agent is away.
const ROUTER_LIFETIME: u16 = 9000;
const VALID_LIFETIME: u32 = 30 * 86400;
const PREFERRED_LIFETIME: u32 = 7 * 86400;

const ON_LINK: u8 = 0x80;
const AUTONOMOUS: u8 = 0x40;

const SOURCE_MAC: u8 = 1;
const PREFIX: u8 = 3;
const MTU: u8 = 5;
const NAME_SERVERS: u8 = 25;
const SEARCH_LIST: u8 = 31;

/// What one guest is told, by the MAC that says it.
#[derive(Debug, Default, PartialEq)]
pub struct Advertisements(BTreeMap<Mac, Advertisement>);

#[derive(Debug, Default, PartialEq)]
struct Advertisement {
    /// False on a subnet with no router. Its guests still learn their prefix, but no default route.
    routes: bool,
    prefixes: BTreeMap<IpNet, Ipv6Mode>,
    /// A routed guest has just these neighbours, and sends all else to the router.
    only_neighbours: Option<Vec<IpAddr>>,
    name_servers: Vec<IpAddr>,
    domain: Option<Vec<u8>>,
    mtu: u32,
}

impl Advertisements {
    pub fn for_client(client: &Client) -> Self {
        let mut all = BTreeMap::<Mac, Advertisement>::new();
        for (_, subnet) in client.addresses(IpVersion::V6) {
            let Some(mode) = subnet.ra_mode else { continue };
            let router = if client.is_routed() { Some(HOST_MAC) } else { subnet.router_mac };
            let one = all.entry(router.unwrap_or(client.service_mac())).or_default();
            one.routes = router.is_some();
            if client.is_routed() {
                one.only_neighbours.get_or_insert_default().extend(client.service_ip(subnet));
            }
            one.prefixes.insert(subnet.cidr, mode);
            one.domain = encode_name(&client.network().domain);
            one.mtu = client.network().mtu;
            one.name_servers.extend(client.scope(subnet).name_servers());
        }
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn frames(&self) -> Vec<Vec<u8>> {
        self.0.iter().filter_map(|(&mac, advertisement)| advertisement.frame(mac)).collect()
    }

    /// Takes back the routers and prefixes that were in `old` and are gone.
    pub fn withdrawals(&self, old: &Self) -> Vec<Vec<u8>> {
        let kept: BTreeSet<&IpNet> = self.0.values().flat_map(|one| one.prefixes.keys()).collect();
        let withdraw = |(&mac, old): (&Mac, &Advertisement)| {
            let routes = self.0.get(&mac).is_some_and(|new| new.routes);
            let gone: Vec<_> = old.prefixes.iter().filter(|(prefix, _)| !kept.contains(prefix)).collect();
            if gone.is_empty() && (routes || !old.routes) {
                return None;
            }
            let mut message = header(0, routes);
            for (&prefix, &mode) in gone {
                message.extend(prefix_option(prefix, ON_LINK | autonomy(mode), 0, 0));
            }
            frame(mac, &message)
        };
        old.0.iter().filter_map(withdraw).collect()
    }
}

impl Advertisement {
    fn frame(&self, mac: Mac) -> Option<Vec<u8>> {
        const MANAGED: u8 = 0x80;
        const OTHER_CONFIGURATION: u8 = 0x40;
        let flags = self.prefixes.values().fold(0, |flags, mode| match mode {
            Ipv6Mode::Slaac => flags,
            Ipv6Mode::Stateless => flags | OTHER_CONFIGURATION,
            Ipv6Mode::Stateful => flags | MANAGED | OTHER_CONFIGURATION,
        });
        // Two reserved bytes and a number: how each of the other options starts.
        let after = |number: u32, rest: &[u8]| [&[0, 0], &number.to_be_bytes()[..], rest].concat();

        let mut message = header(flags, self.routes);
        message.extend(option(SOURCE_MAC, &mac.0));
        message.extend(option(MTU, &after(self.mtu, &[])));
        let on_link = if self.only_neighbours.is_some() { 0 } else { ON_LINK };
        let subnets = self.prefixes.iter().map(|(&prefix, &mode)| (prefix, on_link | autonomy(mode)));
        for (prefix, flags) in
            subnets.chain(self.only_neighbours.iter().flatten().map(|&ip| (ip.into(), ON_LINK)))
        {
            message.extend(prefix_option(prefix, flags, VALID_LIFETIME, PREFERRED_LIFETIME));
        }
        if !self.name_servers.is_empty() {
            // More would crowd the frame, and no resolver uses them.
            let servers = self.name_servers.iter().copied().unique().take(8).flat_map(octets).collect_vec();
            message.extend(option(NAME_SERVERS, &after(ROUTER_LIFETIME.into(), &servers)));
        }
        if let Some(domain) = &self.domain {
            message.extend(option(SEARCH_LIST, &after(ROUTER_LIFETIME.into(), domain)));
        }
        frame(mac, &message)
    }
}

fn header(flags: u8, routes: bool) -> Vec<u8> {
    const HOP_LIMIT: u8 = 64;
    let lifetime = if routes { ROUTER_LIFETIME } else { 0 };
    [&[icmpv6::TYPE_ROUTER_ADVERTISEMENT, 0, 0, 0, HOP_LIMIT, flags], &lifetime.to_be_bytes()[..], &[0; 8]]
        .concat()
}

fn autonomy(mode: Ipv6Mode) -> u8 {
    if mode.is_autoconfigured() { AUTONOMOUS } else { 0 }
}

fn prefix_option(prefix: IpNet, flags: u8, valid: u32, preferred: u32) -> Vec<u8> {
    let lifetimes = [valid, preferred, 0].map(u32::to_be_bytes);
    let body = [&[prefix.prefix_len(), flags], lifetimes.as_flattened(), &octets(prefix.network())];
    option(PREFIX, &body.concat())
}

/// An option's length counts units of 8 bytes.
fn option(kind: u8, body: &[u8]) -> Vec<u8> {
    let units = (2 + body.len()).div_ceil(8);
    let mut option = [&[kind, units as u8], body].concat();
    option.resize(units * 8, 0);
    option
}

fn frame(from: Mac, message: &[u8]) -> Option<Vec<u8>> {
    let (guest_mac, guest_ip) = (Mac([0x33, 0x33, 0, 0, 0, 1]), ALL_NODES.into());
    let to_all_nodes = Endpoints { guest_mac, guest_ip, our_mac: from, our_ip: from.link_local().into() };
    to_all_nodes.frame(IpNumber::IPV6_ICMP, message)
}
