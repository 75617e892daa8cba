//! A bridge that answers ARP for stations behind its VXLAN device.
//!
//! With `proxy_arp_wifi` on that port, the bridge answers a request if it has a neighbour entry for the address and
//! knows the MAC to be behind the port. It floods every other request as before. `neigh_suppress` would swallow
//! gratuitous ARP too, and the VXLAN device's own `proxy` whatever it cannot answer.

use std::net::{IpAddr, Ipv4Addr};

use baryon_model::Mac;
use rtnetlink::packet_route::AddressFamily;
use rtnetlink::packet_route::RouteNetlinkMessage::{DelNeighbour, GetNeighbour, NewNeighbour};
use rtnetlink::packet_route::neighbour::{
    NeighbourAttribute, NeighbourFlags, NeighbourMessage, NeighbourState,
};

use crate::attribute::{Attributes, attribute, nested, u32_at};
use crate::error::{Context, Result};
use crate::link::Link;
use crate::neighbour::entry;
use crate::netlink::{Kernel, gone};

// From linux/if_link.h and linux/neighbour.h.
const PROXY_ARP_WIFI: u16 = 12;
const EXTERNALLY_LEARNED: u8 = 0x10;
/// The bytes of `struct ndmsg`, and where it has its state and its flags.
const HEADER: usize = 12;
const STATE_AT: usize = 8;
const FLAGS_AT: usize = 10;

impl Kernel {
    /// What each link [answers for](ArpProxy::answer_for), with its index.
    pub fn pinned_neighbours(&self) -> Result<Vec<(u32, Ipv4Addr, Mac)>> {
        let mut query = NeighbourMessage::default();
        query.header.family = AddressFamily::Inet;
        let entries = self.socket.dump(&GetNeighbour(query)).to(|| "list neighbours")?;
        let is_pinned =
            |body: &&Vec<u8>| u16::from_ne_bytes([body[STATE_AT], body[STATE_AT + 1]]) == libc::NUD_PERMANENT;
        let parse = |body: &Vec<u8>| {
            let attributes = Attributes::after(HEADER, body);
            Some((
                u32_at(4, body)?,
                attributes.array::<4>(libc::NDA_DST)?.into(),
                Mac(attributes.array(libc::NDA_LLADDR)?),
            ))
        };
        Ok(entries.iter().filter(is_pinned).filter_map(parse).collect())
    }

    /// Those that were [placed](ArpProxy::place), each with the index of its VXLAN device.
    pub fn placed_stations(&self) -> Result<Vec<(u32, Mac)>> {
        let parse = |body: &Vec<u8>| {
            Some((u32_at(4, body)?, Mac(Attributes::after(HEADER, body).array(libc::NDA_LLADDR)?)))
        };
        Ok(self
            .forwarding_entries()?
            .iter()
            .filter(|body| body[FLAGS_AT] & EXTERNALLY_LEARNED != 0)
            .filter_map(parse)
            .collect())
    }
}

pub struct ArpProxy<'a> {
    pub kernel: &'a Kernel,
    pub bridge: &'a Link,
    pub vxlan: &'a Link,
}

impl ArpProxy<'_> {
    pub fn switch(&self, on: bool) -> Result<()> {
        let header =
            [&[libc::AF_BRIDGE as u8, 0, 0, 0][..], &self.vxlan.index.to_ne_bytes(), &[0; 8]].concat();
        let flag = nested(libc::IFLA_PROTINFO, &attribute(PROXY_ARP_WIFI, &[on.into()]));
        let set = self.kernel.socket.request_raw(libc::RTM_SETLINK, &[header, flag].concat(), 0);
        set.map(drop).to(|| format!("set proxy ARP on {}", self.vxlan.name))
    }

    pub fn answer_for(&self, ip: Ipv4Addr, mac: Mac) -> Result<()> {
        self.kernel.pin_neighbour(self.bridge, ip.into(), mac)
    }

    pub fn forget_address(&self, ip: Ipv4Addr) -> Result<()> {
        gone(self.kernel.socket.request(&DelNeighbour(entry(self.bridge, ip.into(), [0; 6])), 0))
            .to(|| format!("forget the MAC of {ip} on {}", self.bridge.name))
    }

    /// Notes that a station is behind the VXLAN device, at this tunnel end if that is known. The note does not age,
    /// and a frame from elsewhere corrects it.
    pub fn place(&self, mac: Mac, tunnel_ip: Option<IpAddr>) -> Result<()> {
        let in_tunnel = tunnel_ip.map(|ip| {
            let mut entry = self.forwarding_entry(mac, NeighbourFlags::Own);
            entry.attributes.push(NeighbourAttribute::Destination(ip.into()));
            entry
        });
        let mut entries =
            in_tunnel.into_iter().chain([self.forwarding_entry(mac, NeighbourFlags::Controller)]);
        entries
            .try_for_each(|entry| self.kernel.socket.replace(&NewNeighbour(entry)))
            .to(|| format!("note that {mac} is behind {}", self.vxlan.name))
    }

    /// Its frames are flooded until it is heard from.
    pub fn forget_station(&self, mac: Mac) -> Result<()> {
        let forget =
            |table| gone(self.kernel.socket.request(&DelNeighbour(self.forwarding_entry(mac, table)), 0));
        forget(NeighbourFlags::Controller)
            .and_then(|()| forget(NeighbourFlags::Own))
            .to(|| format!("forget that {mac} is behind {}", self.vxlan.name))
    }

    fn forwarding_entry(&self, mac: Mac, table: NeighbourFlags) -> NeighbourMessage {
        let mut entry = NeighbourMessage::default();
        entry.header.family = AddressFamily::Bridge;
        entry.header.ifindex = self.vxlan.index;
        entry.header.state = NeighbourState::Reachable;
        entry.header.flags = table | NeighbourFlags::ExtLearned;
        entry.attributes = vec![NeighbourAttribute::LinkLocalAddress(mac.0.into())];
        entry
    }
}
