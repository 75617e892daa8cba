//! The kernel's table of connections.

use std::net::{IpAddr, SocketAddr};

use crate::attribute::{Attributes, attribute};
use crate::error::{Context, Result};
use crate::netlink::{Socket, gone};

const NESTED: u16 = libc::NLA_F_NESTED as u16;

// From linux/netfilter/nfnetlink_conntrack.h.
const UPDATE: u16 = 0x100;
const GET: u16 = 0x101;
const DELETE: u16 = 0x102;
const TUPLE_ORIGINAL: u16 = 1;
const TUPLE_REPLY: u16 = 2;
const PROTOCOL_STATE: u16 = 4;
const TCP_STATE: u16 = 1;
/// Of each direction.
const TCP_FLAGS: [u16; 2] = [4, 5];
const BE_LIBERAL: u8 = 8;
const ZONE: u16 = 18;
const TUPLE_IP: u16 = 1;
const TUPLE_PROTOCOL: u16 = 2;
const PROTOCOL_NUMBER: u16 = 1;
/// Source and destination.
const IPV4: [u16; 2] = [1, 2];
const IPV6: [u16; 2] = [3, 4];
const PORTS: [u16; 2] = [2, 3];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flow {
    pub zone: u16,
    pub protocol: u8,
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

/// Deletes the connections that `ended` picks. Their next packets are judged as new.
pub fn forget(ended: impl Fn(&Flow) -> bool) -> Result<()> {
    let socket = Socket::netfilter()?;
    for (_, body) in list(&socket)?.filter(|(flow, _)| ended(flow)) {
        // An entry as it was listed names itself: tuple, zone and id.
        gone(socket.request_raw(DELETE, &body, 0)).to(|| "delete a connection")?;
    }
    Ok(())
}

/// Stops checking the sequence numbers of the TCP connections that `missed` picks, because they have gone on
/// unseen. Unlike [`forget`], this keeps which end opened each.
pub fn trust_sequence(missed: impl Fn(&Flow) -> bool) -> Result<()> {
    let socket = Socket::netfilter()?;
    let flags = TCP_FLAGS.map(|direction| attribute(direction, &[BE_LIBERAL; 2])).concat();
    let state = attribute(PROTOCOL_STATE | NESTED, &attribute(TCP_STATE | NESTED, &flags));
    let is_tcp = |flow: &Flow| i32::from(flow.protocol) == libc::IPPROTO_TCP;
    for (flow, body) in list(&socket)?.filter(|(flow, _)| is_tcp(flow) && missed(flow)) {
        let tuple = Attributes::after(4, &body).bytes(TUPLE_ORIGINAL).unwrap_or_default();
        let name =
            [attribute(TUPLE_ORIGINAL | NESTED, tuple), attribute(ZONE, &flow.zone.to_be_bytes())].concat();
        gone(socket.request_raw(UPDATE, &[&body[..4], &name, &state].concat(), 0))
            .to(|| "update a connection")?;
    }
    Ok(())
}

/// Each connection, with the kernel's own words for it.
fn list(socket: &Socket) -> Result<impl Iterator<Item = (Flow, Vec<u8>)>> {
    let bodies = socket.dump_raw(GET, &[0; 4]).to(|| "list connections")?;
    Ok(bodies.into_iter().filter_map(|body| Some((Flow::parse(&body)?, body))))
}

impl Flow {
    fn parse(body: &[u8]) -> Option<Self> {
        let attributes = Attributes::after(4, body);
        let protocol = attributes.nested(TUPLE_ORIGINAL).nested(TUPLE_PROTOCOL);
        Some(Self {
            zone: attributes.array(ZONE).map_or(0, u16::from_be_bytes),
            protocol: protocol.u8(PROTOCOL_NUMBER)?,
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
