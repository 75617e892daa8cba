//! What names a tracked connection.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use crate::attribute::{Attributes, attribute, nested};

// From linux/netfilter/nfnetlink_conntrack.h.
const TUPLE_ORIGINAL: u16 = 1;
const TUPLE_REPLY: u16 = 2;
const NAT_SOURCE: u16 = 6;
const NAT_DESTINATION: u16 = 13;
pub(super) const ZONE: u16 = 18;
const TUPLE_IP: u16 = 1;
const TUPLE_PROTOCOL: u16 = 2;
const PROTOCOL_NUMBER: u16 = 1;
const NAT_PORTS: u16 = 3;
/// Source and destination.
const IPV4: [u16; 2] = [1, 2];
const IPV6: [u16; 2] = [3, 4];
const PORTS: [u16; 2] = [2, 3];
/// The first and the last of a range.
const NAT_IPV4_RANGE: [u16; 2] = [1, 2];
const NAT_IPV6_RANGE: [u16; 2] = [4, 5];
const NAT_PORT_RANGE: [u16; 2] = [1, 2];

/// The bytes of `struct nfgenmsg`, which comes before a message's attributes.
pub(super) const HEADER: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flow {
    pub zone: u16,
    pub protocol: u8,
    /// As the first packet was addressed.
    pub original: Tuple,
    /// As replies are addressed. NAT makes it differ from the reverse of `original`.
    pub reply: Tuple,
}

/// A ping's id stands for its sender's port. Ports are 0 in a protocol that has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tuple {
    pub source: SocketAddr,
    pub destination: SocketAddr,
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Original,
    Reply,
}

/// How one version of ICMP is spelled in a tuple.
struct Icmp {
    id: u16,
    kind: u16,
    code: u16,
    /// The type of an echo in each [`Direction`].
    echo: [u8; 2],
}

impl Icmp {
    fn of(protocol: u8) -> Option<Self> {
        match protocol.into() {
            libc::IPPROTO_ICMP => Some(Self { id: 4, kind: 5, code: 6, echo: [8, 0] }),
            libc::IPPROTO_ICMPV6 => Some(Self { id: 7, kind: 8, code: 9, echo: [128, 129] }),
            _ => None,
        }
    }
}

impl Flow {
    pub fn is_translated(&self) -> bool {
        self.reply != self.original.reversed()
    }

    pub fn ends(&self) -> [IpAddr; 2] {
        [self.original.source.ip(), self.original.destination.ip()]
    }

    /// Absent for ICMP other than a ping.
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let attributes = Attributes::after(HEADER, body);
        Some(Self {
            zone: attributes.array(ZONE).map_or(0, u16::from_be_bytes),
            protocol: attributes.nested(TUPLE_ORIGINAL).nested(TUPLE_PROTOCOL).u8(PROTOCOL_NUMBER)?,
            original: Tuple::parse(attributes.nested(TUPLE_ORIGINAL))?,
            reply: Tuple::parse(attributes.nested(TUPLE_REPLY))?,
        })
    }

    /// The start of a request about whichever connection has this tuple of the flow's, in either direction.
    pub(super) fn name(&self, direction: Direction) -> Vec<u8> {
        let family = if self.original.source.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
        let tuple = [self.original, self.reply][direction as usize].encode(self.protocol, direction);
        let zone = attribute(ZONE, &self.zone.to_be_bytes());
        [vec![family as u8, 0, 0, 0], nested(TUPLE_ORIGINAL, &tuple), zone].concat()
    }

    /// The start of a request to create it. Given the translated reply, the kernel would track and not translate.
    pub(super) fn creation(&self) -> Vec<u8> {
        let plain = self.original.reversed();
        let mut request = self.name(Direction::Original);
        request.extend(nested(TUPLE_REPLY, &plain.encode(self.protocol, Direction::Reply)));
        if self.reply.destination != plain.destination {
            request.extend(translation(NAT_SOURCE, self.reply.destination));
        }
        if self.reply.source != plain.source {
            request.extend(translation(NAT_DESTINATION, self.reply.source));
        }
        request
    }
}

fn translation(kind: u16, to: SocketAddr) -> Vec<u8> {
    let range = if to.is_ipv4() { NAT_IPV4_RANGE } else { NAT_IPV6_RANGE };
    let mut attributes = Vec::from(range.map(|bound| address(bound, to.ip())));
    let ports = NAT_PORT_RANGE.map(|bound| attribute(bound, &to.port().to_be_bytes()));
    attributes.extend((to.port() != 0).then(|| nested(NAT_PORTS, &ports.concat())));
    nested(kind, &attributes.concat())
}

fn address(kind: u16, ip: IpAddr) -> Vec<u8> {
    match ip {
        IpAddr::V4(ip) => attribute(kind, &ip.octets()),
        IpAddr::V6(ip) => attribute(kind, &ip.octets()),
    }
}

impl Tuple {
    fn reversed(self) -> Self {
        Self { source: self.destination, destination: self.source }
    }

    fn parse(tuple: Attributes) -> Option<Self> {
        let (addresses, protocol) = (tuple.nested(TUPLE_IP), tuple.nested(TUPLE_PROTOCOL));
        let number = |kind| protocol.array(kind).map_or(0, u16::from_be_bytes);
        let ports = match Icmp::of(protocol.u8(PROTOCOL_NUMBER)?) {
            None => PORTS.map(number),
            Some(icmp) => {
                let kind = protocol.u8(icmp.kind).filter(|kind| icmp.echo.contains(kind))?;
                icmp.echo.map(|echo| if echo == kind { number(icmp.id) } else { 0 })
            }
        };
        let end = |side: usize| {
            Some(SocketAddr::new(addresses.ip(IPV4[side]).or_else(|| addresses.ip(IPV6[side]))?, ports[side]))
        };
        Some(Self { source: end(0)?, destination: end(1)? })
    }

    fn encode(self, protocol: u8, direction: Direction) -> Vec<u8> {
        let ends = [self.source, self.destination];
        let kinds = if self.source.is_ipv4() { IPV4 } else { IPV6 };
        let addresses = [0, 1].map(|side| address(kinds[side], ends[side].ip()));
        let mut details = vec![attribute(PROTOCOL_NUMBER, &[protocol])];
        match Icmp::of(protocol) {
            None => {
                details.extend([0, 1].map(|side| attribute(PORTS[side], &ends[side].port().to_be_bytes())))
            }
            Some(icmp) => details.extend([
                attribute(icmp.id, &ends[direction as usize].port().to_be_bytes()),
                attribute(icmp.kind, &[icmp.echo[direction as usize]]),
                attribute(icmp.code, &[0]),
            ]),
        }
        [nested(TUPLE_IP, &addresses.concat()), nested(TUPLE_PROTOCOL, &details.concat())].concat()
    }
}
