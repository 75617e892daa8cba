//! The IP addresses of links.

use std::net::IpAddr;

use ipnet::IpNet;
use rtnetlink::packet_route::AddressFamily;
use rtnetlink::packet_route::RouteNetlinkMessage::{DelAddress, GetAddress, NewAddress};
use rtnetlink::packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};

use crate::attribute::{Attributes, u32_at};
use crate::error::{Context, Result};
use crate::netlink::{Kernel, gone};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// The link's index.
    pub link: u32,
    /// The address, with the length of its prefix.
    pub net: IpNet,
}

impl Kernel {
    /// The addresses of all links, link-local ones included.
    pub fn addresses(&self) -> Result<Vec<Address>> {
        let replies = self.socket.dump(&GetAddress(AddressMessage::default())).to(|| "list addresses")?;
        Ok(replies.iter().filter_map(|body| Address::parse(body)).collect())
    }

    /// The address is usable at once: duplicate detection is skipped. Safe to repeat.
    pub fn add_address(&self, address: Address) -> Result<()> {
        self.socket.replace(&NewAddress(address.message())).to(|| format!("add the address {}", address.net))
    }

    /// Succeeds if the address is already gone.
    pub fn delete_address(&self, address: Address) -> Result<()> {
        gone(self.socket.request(&DelAddress(address.message()), 0))
            .to(|| format!("delete the address {}", address.net))
    }
}

pub fn family_of(ip: IpAddr) -> AddressFamily {
    if ip.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 }
}

impl Address {
    pub fn is_link_local(&self) -> bool {
        matches!(self.net, IpNet::V6(net) if net.addr().is_unicast_link_local())
    }

    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let attributes = Attributes::after(8, body);
        let ip = attributes.ip(libc::IFA_LOCAL).or_else(|| attributes.ip(libc::IFA_ADDRESS))?;
        Some(Self { link: u32_at(4, body)?, net: IpNet::new(ip, body[1]).ok()? })
    }

    fn message(self) -> AddressMessage {
        let mut message = AddressMessage::default();
        message.header.index = self.link;
        message.header.prefix_len = self.net.prefix_len();
        message.attributes =
            vec![AddressAttribute::Local(self.net.addr()), AddressAttribute::Address(self.net.addr())];
        message.header.family = family_of(self.net.addr());
        if self.net.addr().is_ipv6() {
            message.header.flags = AddressHeaderFlags::Nodad;
        }
        message
    }
}
