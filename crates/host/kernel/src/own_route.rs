//! Routes that carry the agent's protocol number. It finds them again by that, and touches no others.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use rtnetlink::packet_route::RouteNetlinkMessage::{DelRoute, GetRoute, NewRoute};
use rtnetlink::packet_route::route::{RouteMessage, RouteScope, RouteType};

use crate::attribute::Attributes;
use crate::error::{Context, Result};
use crate::netlink::{Kernel, gone};
use crate::route::Route;

/// `ip route show proto 98` lists them, and a routing daemon can export them by it.
const PROTOCOL: u8 = 98;
const LOOPBACK: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hop {
    /// With the link's index.
    Link(u32),
    Via(IpAddr),
    Blackhole,
    /// To the loopback device, from the table that IPv4 asks after the main one: any other route wins.
    LastResort,
}

impl Kernel {
    pub fn own_routes(&self) -> Result<BTreeMap<IpNet, Hop>> {
        let replies = self.socket.dump(&GetRoute(RouteMessage::default())).to(|| "list routes")?;
        Ok(replies.iter().filter_map(|body| parse(body)).collect())
    }

    /// Takes the place of the old route at once, so no packet finds none.
    pub fn set_own_route(&self, destination: IpNet, hop: Hop) -> Result<()> {
        let added = self.socket.replace(&NewRoute(message(destination, hop)));
        added.to(|| format!("add a route to {destination}"))
    }

    pub fn delete_own_route(&self, destination: IpNet, hop: Hop) -> Result<()> {
        gone(self.socket.request(&DelRoute(message(destination, hop)), 0))
            .to(|| format!("delete the route to {destination}"))
    }
}

fn parse(body: &[u8]) -> Option<(IpNet, Hop)> {
    let &[_, length, _, _, table, PROTOCOL, _, kind] = body.first_chunk()? else { return None };
    let attributes = Attributes::after(12, body);
    let hop = match (table, kind, attributes.ip(libc::RTA_GATEWAY)) {
        (libc::RT_TABLE_DEFAULT, ..) => Hop::LastResort,
        (libc::RT_TABLE_MAIN, libc::RTN_BLACKHOLE, _) => Hop::Blackhole,
        (libc::RT_TABLE_MAIN, _, Some(gateway)) => Hop::Via(gateway),
        (libc::RT_TABLE_MAIN, _, None) => Hop::Link(attributes.u32(libc::RTA_OIF)?),
        _ => return None,
    };
    Some((IpNet::new(attributes.ip(libc::RTA_DST)?, length).ok()?, hop))
}

fn message(destination: IpNet, hop: Hop) -> RouteMessage {
    let (gateway, link) = match hop {
        Hop::Link(link) => (None, Some(link)),
        Hop::Via(gateway) => (Some(gateway), None),
        Hop::Blackhole => (None, None),
        Hop::LastResort => (None, Some(LOOPBACK)),
    };
    let mut message = Route { destination, gateway, link }.message();
    message.header.protocol = PROTOCOL.into();
    message.header.scope = if link.is_some() { RouteScope::Link } else { RouteScope::Universe };
    match hop {
        Hop::Blackhole => message.header.kind = RouteType::BlackHole,
        Hop::LastResort => message.header.table = libc::RT_TABLE_DEFAULT,
        Hop::Link(_) | Hop::Via(_) => {}
    }
    message
}
