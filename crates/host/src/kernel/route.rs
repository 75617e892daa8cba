//! Unicast routes in the main table.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use rtnetlink::packet_core::{NLM_F_CREATE, NLM_F_REPLACE};
use rtnetlink::packet_route::AddressFamily;
use rtnetlink::packet_route::RouteNetlinkMessage::{DelRoute, GetRoute, NewRoute};
use rtnetlink::packet_route::route::{RouteAttribute, RouteMessage, RouteProtocol, RouteScope, RouteType};

use super::Kernel;
use super::netlink::{Attributes, gone};
use crate::{Context, Result};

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
    pub fn routes(&self) -> Result<Vec<Route>> {
        let replies = self.socket.dump(&GetRoute(RouteMessage::default())).to(|| "list routes")?;
        Ok(replies.iter().filter_map(|body| Route::parse(body)).collect())
    }

    /// Replaces any route to the same destination.
    pub fn add_route(&self, route: Route) -> Result<()> {
        let mut message = route.message();
        message.header.protocol = RouteProtocol::Static;
        message.header.scope = if route.gateway.is_some() { RouteScope::Universe } else { RouteScope::Link };
        let added = self.socket.request(&NewRoute(message), NLM_F_CREATE | NLM_F_REPLACE);
        added.map(drop).to(|| format!("add a route to {}", route.destination))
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
    fn parse(body: &[u8]) -> Option<Self> {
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
        Some(Self {
            destination: IpNet::new(attributes.ip(libc::RTA_DST).unwrap_or(anywhere), length).ok()?,
            gateway: attributes.ip(libc::RTA_GATEWAY),
            link: attributes.u32(libc::RTA_OIF),
        })
    }

    fn message(self) -> RouteMessage {
        let mut message = RouteMessage::default();
        message.header.address_family = match self.destination {
            IpNet::V4(_) => AddressFamily::Inet,
            IpNet::V6(_) => AddressFamily::Inet6,
        };
        message.header.destination_prefix_length = self.destination.prefix_len();
        message.header.table = libc::RT_TABLE_MAIN;
        message.header.kind = RouteType::Unicast;
        message.attributes.push(RouteAttribute::Destination(self.destination.network().into()));
        message.attributes.extend(self.gateway.map(|gateway| RouteAttribute::Gateway(gateway.into())));
        message.attributes.extend(self.link.map(RouteAttribute::Oif));
        message
    }
}
