//! Permanent neighbours, where a bridge sends a MAC, and where a VXLAN device floods.
//!
//! A copy of each broadcast or unknown frame goes to each all-zero entry of that device's forwarding database.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_model::Mac;
use rtnetlink::packet_core::{NLM_F_APPEND, NLM_F_CREATE};
use rtnetlink::packet_route::AddressFamily;
use rtnetlink::packet_route::RouteNetlinkMessage::{DelNeighbour, GetNeighbour, NewNeighbour};
use rtnetlink::packet_route::neighbour::{
    NeighbourAttribute, NeighbourFlags, NeighbourMessage, NeighbourState,
};

use crate::address::family_of;
use crate::attribute::{Attributes, u32_at};
use crate::error::{Context, Result};
use crate::link::Link;
use crate::netlink::{Kernel, gone};

const ANY_MAC: [u8; 6] = [0; 6];

impl Kernel {
    /// The peers of each VXLAN device, by its index.
    pub fn flood_peers(&self) -> Result<BTreeMap<u32, BTreeSet<IpAddr>>> {
        let mut peers = BTreeMap::<_, BTreeSet<_>>::new();
        for body in self.forwarding_entries()? {
            let attributes = Attributes::after(12, &body);
            if attributes.array(libc::NDA_LLADDR) == Some(ANY_MAC)
                && let (Some(link), Some(peer)) = (u32_at(4, &body), attributes.ip(libc::NDA_DST))
            {
                peers.entry(link).or_default().insert(peer);
            }
        }
        Ok(peers)
    }

    /// Leaves a VXLAN device with its flood peers and what it has learnt: no fixed MAC, and no multicast group.
    pub fn forget_fixed_destinations(&self, vxlan: &Link) -> Result<()> {
        for body in self.forwarding_entries()?.iter().filter(|body| u32_at(4, body) == Some(vxlan.index)) {
            let attributes = Attributes::after(12, body);
            let Some(peer) = attributes.ip(libc::NDA_DST) else { continue };
            let is_fixed =
                u16::from_ne_bytes([body[8], body[9]]) & (libc::NUD_PERMANENT | libc::NUD_NOARP) != 0;
            if is_fixed && (peer.is_multicast() || attributes.array(libc::NDA_LLADDR) != Some(ANY_MAC)) {
                // An entry as it was listed names itself.
                gone(self.socket.request_raw(libc::RTM_DELNEIGH, body, 0))
                    .to(|| format!("remove a forwarding entry of {}", vxlan.name))?;
            }
        }
        Ok(())
    }

    pub(crate) fn forwarding_entries(&self) -> Result<Vec<Vec<u8>>> {
        let mut query = NeighbourMessage::default();
        query.header.family = AddressFamily::Bridge;
        self.socket.dump(&GetNeighbour(query)).to(|| "list forwarding entries")
    }

    /// Safe to repeat.
    pub fn add_flood_peer(&self, vxlan: &Link, peer: IpAddr) -> Result<()> {
        let added = self.socket.request(&NewNeighbour(flood_entry(vxlan, peer)), NLM_F_CREATE | NLM_F_APPEND);
        added.map(drop).to(|| format!("add the peer {peer} to {}", vxlan.name))
    }

    pub fn delete_flood_peer(&self, vxlan: &Link, peer: IpAddr) -> Result<()> {
        gone(self.socket.request(&DelNeighbour(flood_entry(vxlan, peer)), 0))
            .to(|| format!("remove the peer {peer} from {}", vxlan.name))
    }

    /// Has the link's bridge learn that the MAC is behind it, as a frame from there would.
    pub fn teach_bridge(&self, link: &Link, mac: Mac) -> Result<()> {
        let mut entry = NeighbourMessage::default();
        entry.header.family = AddressFamily::Bridge;
        entry.header.ifindex = link.index;
        entry.header.state = NeighbourState::Reachable;
        entry.header.flags = NeighbourFlags::Controller;
        entry.attributes = vec![NeighbourAttribute::LinkLocalAddress(mac.0.into())];
        self.socket.replace(&NewNeighbour(entry)).to(|| format!("note that {mac} is behind {}", link.name))
    }

    /// Tells the kernel for good which MAC an address on a link has, so that it never asks.
    pub fn pin_neighbour(&self, link: &Link, ip: IpAddr, mac: Mac) -> Result<()> {
        let pinned = self.socket.replace(&NewNeighbour(entry(link, ip, mac.0)));
        pinned.to(|| format!("note the MAC of {ip} on {}", link.name))
    }
}

pub(crate) fn entry(link: &Link, ip: IpAddr, mac: [u8; 6]) -> NeighbourMessage {
    let mut entry = NeighbourMessage::default();
    entry.header.family = family_of(ip);
    entry.header.ifindex = link.index;
    entry.header.state = NeighbourState::Permanent;
    entry.attributes =
        vec![NeighbourAttribute::Destination(ip.into()), NeighbourAttribute::LinkLocalAddress(mac.into())];
    entry
}

fn flood_entry(vxlan: &Link, peer: IpAddr) -> NeighbourMessage {
    let mut entry = entry(vxlan, peer, ANY_MAC);
    entry.header.family = AddressFamily::Bridge;
    entry.header.flags = NeighbourFlags::Own;
    entry
}
