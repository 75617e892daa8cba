//! An option's value: from a user's text, and to the bytes of a packet.

use std::net::{IpAddr, Ipv4Addr};

use baryon_model::{IpNet, IpVersion, Route};

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Addresses(Vec<IpAddr>),
    Bytes(Vec<u8>),
    Domains(Vec<String>),
    /// `width` counts bytes.
    Number {
        value: u32,
        width: usize,
    },
    Routes(Vec<Route>),
    Text(String),
}

impl Value {
    pub fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Addresses(ips) => ips.iter().copied().flat_map(octets).collect(),
            Self::Bytes(bytes) => bytes.clone(),
            Self::Domains(names) => names.iter().filter_map(|name| encode_name(name)).flatten().collect(),
            Self::Number { value, width } => value.to_be_bytes()[4 - width..].into(),
            Self::Routes(routes) => routes.iter().flat_map(classless_route).collect(),
            Self::Text(text) => text.as_bytes().into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    pub(crate) fn first_address(&self) -> Option<IpAddr> {
        if let Self::Addresses(ips) = self { ips.first().copied() } else { None }
    }

    pub(crate) fn routes(&self) -> &[Route] {
        if let Self::Routes(routes) = self { routes } else { &[] }
    }
}

/// A name as DNS writes it, which DHCP and router advertisements borrow. Absent if it is empty or no name.
pub fn encode_name(name: &str) -> Option<Vec<u8>> {
    let mut encoded = Vec::new();
    for label in name.trim_end_matches('.').split('.') {
        encoded.push(u8::try_from(label.len()).ok().filter(|length| (1..64).contains(length))?);
        encoded.extend(label.bytes());
    }
    encoded.push(0);
    (encoded.len() < 256).then_some(encoded)
}

/// RFC 3442 keeps only the significant bytes of the destination.
pub(crate) fn classless_route(Route { destination, nexthop }: &Route) -> Vec<u8> {
    let significant = destination.prefix_len().div_ceil(8).into();
    [&[destination.prefix_len()], &octets(destination.network())[..significant], &octets(*nexthop)].concat()
}

pub fn octets(ip: IpAddr) -> Vec<u8> {
    match ip {
        IpAddr::V4(ip) => ip.octets().into(),
        IpAddr::V6(ip) => ip.octets().into(),
    }
}

/// How a user writes an option's value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Format {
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
    pub fn parse(self, text: &str, version: IpVersion) -> Result<Value, String> {
        let suboption = |ip| [vec![0, 1, 0, 16], octets(ip)].concat();
        let suboptions = |ips: Vec<_>| Value::Bytes(ips.into_iter().flat_map(suboption).collect());
        let (value, expected) = match self {
            _ if text.is_empty() => return Ok(Value::Bytes(Vec::new())),
            Self::Addresses => (addresses(text, version).map(Value::Addresses), "a list of addresses"),
            Self::Domains => (domains(text), "a list of domains"),
            Self::Number(1) if let Ok(flag) = text.to_lowercase().parse::<bool>() => {
                return Ok(Value::Number { value: flag.into(), width: 1 });
            }
            Self::Number(width) => (number(text, width), "a number that fits the option"),
            Self::Routes => (routes(text), "a list of prefixes, each with its next hop"),
            Self::Text => return Ok(Value::Text(unquoted(text).into())),
            Self::TimeServers => (addresses(text, version).map(suboptions), "a list of addresses"),
            Self::Guess => return Ok(guess(text, version)),
        };
        value.ok_or_else(|| format!("the value is not {expected}"))
    }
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

fn domains(text: &str) -> Option<Value> {
    let domain = |item: &str| encode_name(item).map(|_| item.trim_end_matches('.').into());
    items(text).map(domain).collect::<Option<_>>().map(Value::Domains)
}

fn number(text: &str, width: usize) -> Option<Value> {
    let (number, limit): (i64, i64) = (unquoted(text).parse().ok()?, 1 << (8 * width));
    (-limit / 2..limit)
        .contains(&number)
        .then(|| Value::Number { value: number.rem_euclid(limit) as u32, width })
}

fn routes(text: &str) -> Option<Value> {
    let route = |pair: &[&str]| {
        let nexthop: Ipv4Addr = pair.get(1)?.parse().ok()?;
        Some(Route { destination: IpNet::V4(pair[0].parse().ok()?), nexthop: nexthop.into() })
    };
    let routes: Vec<_> = Vec::from_iter(items(text)).chunks(2).map(route).collect::<Option<_>>()?;
    Some(if routes.is_empty() { Value::Bytes(Vec::new()) } else { Value::Routes(routes) })
}

fn guess(text: &str, version: IpVersion) -> Value {
    let hexadecimal = || {
        let bytes = text.split(':').map(|byte| u8::from_str_radix(byte, 16).ok());
        bytes.collect::<Option<Vec<u8>>>().filter(|bytes| bytes.len() > 1).map(Value::Bytes)
    };
    addresses(text, version)
        .map(Value::Addresses)
        .or_else(|| [1, 2, 4].into_iter().find_map(|width| number(text, width)))
        .or_else(hexadecimal)
        .filter(|_| !text.starts_with('"'))
        .unwrap_or_else(|| Value::Text(unquoted(text).into()))
}
