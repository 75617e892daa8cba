//! Network interfaces.

use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};

use baryon_model::Mac;
use rtnetlink::packet_core::{NLM_F_CREATE, NLM_F_EXCL};
use rtnetlink::packet_route::RouteNetlinkMessage::{DelLink, GetLink, NewLink};
use rtnetlink::packet_route::link::{
    InfoBridge, InfoData, InfoKind, InfoVeth, LinkAttribute, LinkExtentMask, LinkInfo, LinkMessage,
    VlanProtocol,
};
use rtnetlink::{LinkBridge, LinkMessageBuilder, LinkUnspec, LinkVeth, LinkVlan, LinkVxlan};

use crate::attribute::{Attributes, u32_at};
use crate::error::{Context, Error, Result};
use crate::namespace::Namespace;
use crate::netlink::{Kernel, gone, is_absent};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub index: u32,
    pub name: String,
    pub kind: LinkKind,
    pub mac: Option<Mac>,
    pub mtu: u32,
    /// Administratively up.
    pub up: bool,
    pub carrier: bool,
    /// The index of the bridge or bond that it is in.
    pub controller: Option<u32>,
    /// Free text that the kernel keeps with the link.
    pub alias: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LinkKind {
    /// With `netfilter`, `br_netfilter` shows the bridge's IP packets to the inet family.
    Bridge {
        netfilter: bool,
    },
    Vlan(Vlan),
    Vxlan {
        vni: u32,
        local: Option<IpAddr>,
        port: u16,
        /// Whether it answers ARP from its neighbour table, and drops what it cannot answer.
        proxy: bool,
    },
    Veth,
    Tap,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vlan {
    pub parent: u32,
    pub tag: u16,
    /// Whether the tag is of 802.1ad, and not of 802.1Q.
    pub qinq: bool,
}

/// A change to a link.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setting {
    Up(bool),
    Mtu(u32),
    Mac(Mac),
    Controller(Option<u32>),
    Alias(String),
    /// For bridges: see [`LinkKind::Bridge`].
    Netfilter(bool),
}

impl Kernel {
    pub fn links(&self) -> Result<Vec<Link>> {
        let replies = self.socket.dump(&GetLink(query(LinkMessageBuilder::<LinkUnspec>::new())));
        Ok(replies.to(|| "list links")?.iter().filter_map(|body| Link::parse(body)).collect())
    }

    pub fn link(&self, name: &str) -> Result<Option<Link>> {
        if name.len() >= libc::IFNAMSIZ {
            return Ok(None);
        }
        match self.socket.request(&GetLink(query(LinkUnspec::new_with_name(name))), 0) {
            Err(error) if is_absent(&error) => Ok(None),
            replies => {
                Ok(replies.to(|| format!("look up {name}"))?.first().and_then(|body| Link::parse(body)))
            }
        }
    }

    /// Like [`link`](Self::link), where its absence is an error.
    pub fn existing_link(&self, name: &str) -> Result<Link> {
        self.link(name)?.ok_or_else(|| Error::Refused(format!("{name} does not exist")))
    }

    /// Makes a bridge that forwards at once, and floods multicast: nobody sends it IGMP or MLD queries.
    pub fn add_bridge(&self, name: &str) -> Result<Link> {
        self.add(name, LinkBridge::new(name).forward_delay(0).mcast_snooping(false).down().build())
    }

    pub fn add_vlan(&self, name: &str, Vlan { parent, tag, qinq }: Vlan) -> Result<Link> {
        let protocol = if qinq { VlanProtocol::Ieee8021Ad } else { VlanProtocol::Ieee8021Q };
        self.add(name, LinkVlan::new(name, parent, tag).protocol(protocol).down().build())
    }

    /// Makes a VXLAN device that learns where each MAC is from the frames that it receives.
    ///
    /// A `ttl` of 0 is the kernel's default.
    pub fn add_vxlan(&self, name: &str, vni: u32, local: IpAddr, port: u16, ttl: u8) -> Result<Link> {
        let vxlan = LinkVxlan::new(name, vni).port(port).ttl(ttl).learning(true).down();
        let vxlan = match local {
            IpAddr::V4(local) => vxlan.local(local),
            IpAddr::V6(local) => vxlan.local6(local),
        };
        self.add(name, vxlan.build())
    }

    /// Makes a veth pair, both ends down, and returns this namespace's end.
    pub fn add_veth(&self, name: &str, peer: &str, peer_in: &Namespace) -> Result<Link> {
        let end = LinkUnspec::new_with_name(peer).setns_by_fd(peer_in.as_fd().as_raw_fd());
        let pair = LinkVeth::new(name, peer).set_info_data(InfoData::Veth(InfoVeth::Peer(end.build())));
        self.add(name, pair.down().build())
    }

    fn add(&self, name: &str, link: LinkMessage) -> Result<Link> {
        self.socket.request(&NewLink(link), NLM_F_CREATE | NLM_F_EXCL).to(|| format!("make {name}"))?;
        self.existing_link(name)
    }

    /// Applies the settings one by one, in order.
    pub fn set_link(&self, link: &Link, settings: impl IntoIterator<Item = Setting>) -> Result<()> {
        let name = &link.name;
        for setting in settings {
            let change = LinkUnspec::new_with_index(link.index);
            let (change, action) = match setting {
                Setting::Up(true) => (change.up(), format!("raise {name}")),
                Setting::Up(false) => (change.down(), format!("lower {name}")),
                Setting::Mtu(mtu) => (change.mtu(mtu), format!("set the MTU of {name} to {mtu}")),
                Setting::Mac(mac) => (change.address(mac.0.into()), format!("give {name} the MAC {mac}")),
                Setting::Controller(Some(index)) => {
                    (change.controller(index), format!("put {name} into its bridge"))
                }
                Setting::Controller(None) => {
                    (change.nocontroller(), format!("take {name} out of its bridge"))
                }
                Setting::Alias(alias) => {
                    (change.append_extra_attribute(LinkAttribute::IfAlias(alias)), format!("label {name}"))
                }
                Setting::Netfilter(on) => {
                    let calls = vec![InfoBridge::NfCallIpTables(on), InfoBridge::NfCallIp6Tables(on)];
                    let info =
                        vec![LinkInfo::Kind(InfoKind::Bridge), LinkInfo::Data(InfoData::Bridge(calls))];
                    let change = change.append_extra_attribute(LinkAttribute::LinkInfo(info));
                    (change, format!("set br_netfilter on {name}"))
                }
            };
            self.socket.request(&NewLink(change.build()), 0).to(|| action)?;
        }
        Ok(())
    }

    /// Succeeds if the link is already gone.
    pub fn delete_link(&self, link: &Link) -> Result<()> {
        let message = DelLink(LinkUnspec::new_with_index(link.index).build());
        gone(self.socket.request(&message, 0)).to(|| format!("delete {}", link.name))
    }
}

fn query(link: LinkMessageBuilder<LinkUnspec>) -> LinkMessage {
    link.append_extra_attribute(LinkAttribute::ExtMask(vec![LinkExtentMask::SkipStats])).build()
}

// From linux/if_link.h.
const BR_NF_CALL_IPTABLES: u16 = 36;
const BR_NF_CALL_IP6TABLES: u16 = 37;
const VLAN_ID: u16 = 1;
const VLAN_PROTOCOL: u16 = 5;
const VXLAN_ID: u16 = 1;
const VXLAN_LOCAL: u16 = 4;
const VXLAN_PROXY: u16 = 11;
const VXLAN_PORT: u16 = 15;
const VXLAN_LOCAL6: u16 = 17;

impl Link {
    pub(crate) fn parse(body: &[u8]) -> Option<Self> {
        let attributes = Attributes::after(16, body);
        let flags = u32_at(8, body)? as i32;
        let info = attributes.nested(libc::IFLA_LINKINFO);
        let data = info.nested(libc::IFLA_INFO_DATA);
        let kind = match info.text(libc::IFLA_INFO_KIND).as_deref() {
            Some("bridge") => LinkKind::Bridge {
                netfilter: data.u8(BR_NF_CALL_IPTABLES) == Some(1)
                    && data.u8(BR_NF_CALL_IP6TABLES) == Some(1),
            },
            Some("vlan") => LinkKind::Vlan(Vlan {
                parent: attributes.u32(libc::IFLA_LINK).unwrap_or_default(),
                tag: data.array(VLAN_ID).map_or(0, u16::from_ne_bytes),
                qinq: data.array(VLAN_PROTOCOL).map(u16::from_be_bytes) == Some(libc::ETH_P_8021AD as u16),
            }),
            Some("vxlan") => LinkKind::Vxlan {
                vni: data.u32(VXLAN_ID).unwrap_or_default(),
                local: data.ip(VXLAN_LOCAL).or_else(|| data.ip(VXLAN_LOCAL6)),
                port: data.array(VXLAN_PORT).map_or(0, u16::from_be_bytes),
                proxy: data.u8(VXLAN_PROXY) == Some(1),
            },
            Some("veth") => LinkKind::Veth,
            Some("tun") => LinkKind::Tap,
            _ => LinkKind::Other,
        };
        Some(Self {
            index: u32_at(4, body)?,
            name: attributes.text(libc::IFLA_IFNAME)?,
            kind,
            mac: attributes.array(libc::IFLA_ADDRESS).map(Mac),
            mtu: attributes.u32(libc::IFLA_MTU)?,
            up: flags & libc::IFF_UP != 0,
            carrier: flags & libc::IFF_LOWER_UP != 0,
            controller: attributes.u32(libc::IFLA_MASTER).filter(|&index| index != 0),
            alias: attributes.text(libc::IFLA_IFALIAS).unwrap_or_default(),
        })
    }
}
