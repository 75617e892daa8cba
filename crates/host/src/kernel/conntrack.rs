//! The kernel's table of connections.

use std::net::{IpAddr, SocketAddr};

use super::netlink::{Attributes, Socket, gone};
use crate::{Context, Result};

// From linux/netfilter/nfnetlink_conntrack.h.
const GET: u16 = 0x101;
const DELETE: u16 = 0x102;
const TUPLE_ORIGINAL: u16 = 1;
const TUPLE_REPLY: u16 = 2;
const MARK: u16 = 8;
const ZONE: u16 = 18;
const TUPLE_IP: u16 = 1;
const TUPLE_PROTOCOL: u16 = 2;
const PROTOCOL_NUMBER: u16 = 1;
/// Source and destination, or type and code.
const IPV4: [u16; 2] = [1, 2];
const IPV6: [u16; 2] = [3, 4];
const PORTS: [u16; 2] = [2, 3];
const ICMP: [u16; 2] = [5, 6];
const ICMPV6: [u16; 2] = [8, 9];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flow {
    pub zone: u16,
    pub mark: u32,
    pub protocol: u8,
    /// The type and code of the first packet.
    pub icmp: Option<(u8, u8)>,
    /// As the first packet was addressed.
    pub original: Tuple,
    /// As replies are addressed. NAT makes it differ from the reverse of `original`.
    pub reply: Tuple,
}

/// Ports are 0 in a protocol that has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tuple {
    pub source: SocketAddr,
    pub destination: SocketAddr,
}

/// Deletes the connections that `ended` picks, and counts them. Their next packets are judged as new.
pub fn forget(mut ended: impl FnMut(&Flow) -> bool) -> Result<usize> {
    let socket = Socket::open(libc::NETLINK_NETFILTER).to(|| "open a netfilter socket")?;
    let mut count = 0;
    for body in socket.dump_raw(GET, &[0; 4]).to(|| "list connections")? {
        if Flow::parse(&body).is_some_and(|flow| ended(&flow)) {
            // An entry as it was listed names itself: tuple, zone and id.
            gone(socket.request_raw(DELETE, &body, 0)).to(|| "delete a connection")?;
            count += 1;
        }
    }
    Ok(count)
}

impl Flow {
    fn parse(body: &[u8]) -> Option<Self> {
        let attributes = Attributes::after(4, body);
        let protocol = attributes.nested(TUPLE_ORIGINAL).nested(TUPLE_PROTOCOL);
        let icmp = |[kind, code]: [u16; 2]| protocol.u8(kind).zip(protocol.u8(code));
        Some(Self {
            zone: attributes.array(ZONE).map_or(0, u16::from_be_bytes),
            mark: attributes.array(MARK).map_or(0, u32::from_be_bytes),
            protocol: protocol.u8(PROTOCOL_NUMBER)?,
            icmp: icmp(ICMP).or_else(|| icmp(ICMPV6)),
            original: Tuple::parse(attributes.nested(TUPLE_ORIGINAL))?,
            reply: Tuple::parse(attributes.nested(TUPLE_REPLY))?,
        })
    }
}

impl Tuple {
    fn parse(tuple: Attributes) -> Option<Self> {
        let end = |side: usize| {
            let addresses = tuple.nested(TUPLE_IP);
            let ip: IpAddr = addresses.ip(IPV4[side]).or_else(|| addresses.ip(IPV6[side]))?;
            let port = tuple.nested(TUPLE_PROTOCOL).array(PORTS[side]).map_or(0, u16::from_be_bytes);
            Some(SocketAddr::new(ip, port))
        };
        Some(Self { source: end(0)?, destination: end(1)? })
    }
}
