//! Unicast routes in the main table.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use rtnetlink::packet_route::RouteNetlinkMessage::{DelRoute, GetRoute, NewRoute};
use rtnetlink::packet_route::route::{
    RouteAttribute, RouteMessage, RouteNextHop, RouteProtocol, RouteScope, RouteType,
};

use crate::address::family_of;
use crate::attribute::{Attributes, u32_at};
use crate::error::{Context, Result};
use crate::netlink::{Kernel, gone};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub destination: IpNet,
    /// Absent if the destination is on the link itself.
    pub gateway: Option<IpAddr>,
    /// The link's index. Given a gateway, the kernel can find it. Listed routes always have one.
    pub link: Option<u32>,
}

impl Kernel {
    /// The routes that somebody added: not those that the kernel derives from addresses.
    /// One with several next hops is listed once for each.
    pub fn routes(&self) -> Result<Vec<Route>> {
        let replies = self.socket.dump(&GetRoute(RouteMessage::default())).to(|| "list routes")?;
        Ok(replies.iter().filter_map(|body| Route::parse(body)).flatten().collect())
    }

    /// Replaces any route to the same destination.
    pub fn add_route(&self, route: Route) -> Result<()> {
        let mut message = route.message();
        message.header.protocol = RouteProtocol::Static;
        message.header.scope = if route.gateway.is_some() { RouteScope::Universe } else { RouteScope::Link };
        self.socket.replace(&NewRoute(message)).to(|| format!("add a route to {}", route.destination))
    }

    /// Spreads a destination's traffic over these routes to it, in place of any others.
    pub fn add_multipath(&self, routes: &[Route]) -> Result<()> {
        let [first, _, ..] = routes else { return routes.iter().try_for_each(|only| self.add_route(*only)) };
        let mut message = Route { gateway: None, link: None, ..*first }.message();
        message.header.protocol = RouteProtocol::Static;
        message.attributes.push(RouteAttribute::MultiPath(routes.iter().map(Route::next_hop).collect()));
        self.socket.replace(&NewRoute(message)).to(|| format!("add the routes to {}", first.destination))
    }

    /// Succeeds if the route is already gone.
    pub fn delete_route(&self, route: Route) -> Result<()> {
        let mut message = route.message();
        message.header.scope = RouteScope::NoWhere;
        gone(self.socket.request(&DelRoute(message), 0))
            .to(|| format!("delete the route to {}", route.destination))
    }
}

impl Route {
    fn parse(body: &[u8]) -> Option<Vec<Self>> {
        let &[family, length, _, _, table, protocol, _, kind] = body.first_chunk()?;
        if table != libc::RT_TABLE_MAIN || kind != libc::RTN_UNICAST || protocol == libc::RTPROT_KERNEL {
            return None;
        }
        let anywhere = match family.into() {
            libc::AF_INET => Ipv4Addr::UNSPECIFIED.into(),
            libc::AF_INET6 => Ipv6Addr::UNSPECIFIED.into(),
            _ => return None,
        };
        let attributes = Attributes::after(12, body);
        let destination = IpNet::new(attributes.ip(libc::RTA_DST).unwrap_or(anywhere), length).ok()?;
        let route = |hop: Attributes, link| Self { destination, gateway: hop.ip(libc::RTA_GATEWAY), link };
        let Some(mut hops) = attributes.bytes(libc::RTA_MULTIPATH) else {
            return Some(vec![route(attributes, attributes.u32(libc::RTA_OIF))]);
        };
        let mut routes = Vec::new();
        // Each is a `struct rtnexthop`: its length, two bytes, the link's index, and attributes.
        while let Some(length) = hops.first_chunk() {
            let (hop, rest) = hops.split_at_checked(u16::from_ne_bytes(*length).max(8).into())?;
            routes.push(route(Attributes::after(8, hop), u32_at(4, hop)));
            hops = rest;
        }
        Some(routes)
    }

    fn next_hop(&self) -> RouteNextHop {
        let mut hop = RouteNextHop::default();
        hop.interface_index = self.link.unwrap_or(0);
        hop.attributes.extend(self.gateway.map(|gateway| RouteAttribute::Gateway(gateway.into())));
        hop
    }

    pub(crate) fn message(self) -> RouteMessage {
        let mut message = RouteMessage::default();
        message.header.address_family = family_of(self.destination.addr());
        message.header.destination_prefix_length = self.destination.prefix_len();
        message.header.table = libc::RT_TABLE_MAIN;
        message.header.kind = RouteType::Unicast;
        message.attributes.push(RouteAttribute::Destination(self.destination.network().into()));
        message.attributes.extend(self.gateway.map(|gateway| RouteAttribute::Gateway(gateway.into())));
        message.attributes.extend(self.link.map(RouteAttribute::Oif));
        message
    }
}
