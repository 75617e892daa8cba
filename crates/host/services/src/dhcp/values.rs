//! Turns the text of an option's value into its bytes.

use std::net::{IpAddr, Ipv4Addr};

use baryon_model::IpVersion;
use ipnet::Ipv4Net;

use crate::dns::encode_name;
use crate::frame::{address_list, octets};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Addresses,
    Domains,
    /// Of this many bytes.
    Number(usize),
    /// Pairs of a prefix and its next hop.
    Routes,
    Text,
    /// Addresses, each in a suboption (RFC 5908).
    TimeServers,
    /// As dnsmasq does for an option that it does not know: addresses, a number, `01:02:03`, or else text.
    Guess,
}

impl Format {
    pub fn encode(self, text: &str, version: IpVersion) -> Result<Vec<u8>, String> {
        let (bytes, expected) = match self {
            Self::Addresses => (addresses(text, version).map(address_list), "a list of addresses"),
            Self::Domains => (
                items(text).map(encode_name).collect::<Option<Vec<_>>>().map(|names| names.concat()),
                "a list of domains",
            ),
            Self::Number(width) => (number(text, width), "a number that fits the option"),
            Self::Routes => (routes(text), "a list of prefixes, each with its next hop"),
            Self::Text => return Ok(unquoted(text).into()),
            Self::TimeServers => {
                let suboption = |ip| [vec![0, 1, 0, 16], octets(ip)].concat();
                (
                    addresses(text, version).map(|ips| ips.into_iter().flat_map(suboption).collect()),
                    "a list of addresses",
                )
            }
            Self::Guess => return Ok(guess(text, version)),
        };
        bytes.ok_or_else(|| format!("the value is not {expected}"))
    }
}

/// One entry of a classless static route option (RFC 3442).
pub fn classless_route(destination: Ipv4Net, next_hop: Ipv4Addr) -> Vec<u8> {
    let significant = destination.prefix_len().div_ceil(8).into();
    [&[destination.prefix_len()], &destination.network().octets()[..significant], &next_hop.octets()].concat()
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

/// dnsmasq writes `a,b` and `[::1]`; OVN writes `{a, b}` or `a;b`.
fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ';', ' ', '{', '}', '[', ']', '"']).filter(|item| !item.is_empty())
}

fn addresses(text: &str, version: IpVersion) -> Option<Vec<IpAddr>> {
    items(text).map(|item| item.parse().ok().filter(|&ip| IpVersion::of(ip) == version)).collect()
}

fn number(text: &str, width: usize) -> Option<Vec<u8>> {
    let number: i64 = unquoted(text).parse().ok()?;
    let limit = 1 << (8 * width);
    (-limit / 2..limit).contains(&number).then(|| number.to_be_bytes()[8 - width..].into())
}

fn routes(text: &str) -> Option<Vec<u8>> {
    let items: Vec<&str> = items(text).collect();
    let route = |pair: &[&str]| Some(classless_route(pair[0].parse().ok()?, pair.get(1)?.parse().ok()?));
    items.chunks(2).map(route).collect::<Option<Vec<_>>>().map(|routes| routes.concat())
}

fn guess(text: &str, version: IpVersion) -> Vec<u8> {
    let hexadecimal = || {
        let bytes = text.split(':').map(|byte| u8::from_str_radix(byte, 16).ok());
        bytes.collect::<Option<Vec<u8>>>().filter(|bytes| bytes.len() > 1)
    };
    if text.starts_with('"') {
        return unquoted(text).into();
    }
    addresses(text, version)
        .map(address_list)
        .or_else(|| [1, 2, 4].into_iter().find_map(|width| number(text, width)))
        .or_else(hexadecimal)
        .unwrap_or_else(|| text.into())
}
