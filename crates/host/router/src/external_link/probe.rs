//! Asks one gateway, through each device that may lead to it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use baryon_host_kernel::{Link, Links, PacketSocket, Result, Sniffed, Sniffer};
use baryon_model::{Mac, Segment};
use etherparse::{ArpEthIpv4Packet, ArpOperation, ArpPacket, PacketBuilder};
use tracing::{debug, info, warn};

use super::ExternalLink;
use super::verdict::Verdict;
use crate::election::LinkState;

/// How long Open vSwitch's word on a network's devices counts.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Probe {
    verdict: Verdict,
    /// By the index of each device.
    sockets: BTreeMap<u32, (Sniffer, PacketSocket)>,
    /// Known from the last round's answer. Without it, the question is broadcast.
    gateway_mac: Option<Mac>,
    ovs_devices: Option<(Instant, Vec<String>)>,
}

impl Probe {
    /// Takes the last round's answers, and asks again. Returns the link's state if that has changed.
    pub fn round(&mut self, link: &ExternalLink, links: &Links) -> Option<LinkState> {
        let (devices, before) = (self.devices(link, links), self.verdict.state);
        self.gateway_mac = link.next_hop.and_then(|ip| self.answer_of(ip, tag_of(link)));
        self.sockets.retain(|&index, _| devices.iter().any(|device| device.index == index));
        // A device that is missing may only be on its way, so it counts as a silent one.
        let has_carrier = devices.is_empty() || devices.iter().any(|device| device.carrier);
        self.verdict.note(has_carrier, self.gateway_mac.is_some());
        if let Some(ip) = link.next_hop.filter(|_| self.verdict.is_probe_due()) {
            devices.iter().for_each(|it| self.ask(link, it, ip).unwrap_or_else(|error| debug!("{error}")));
        }
        match (before == LinkState::Lost, self.verdict.state == LinkState::Lost) {
            (false, true) => warn!("this host has lost its link to the external network {}", link.network),
            (true, false) => info!("this host's link to the external network {} is back", link.network),
            _ => {}
        }
        Some(self.verdict.state).filter(|&state| state != before)
    }

    fn devices<'a>(&mut self, link: &ExternalLink, links: &'a Links) -> Vec<&'a Link> {
        let (Some(switch), Some(physnet)) = (&link.switch, link.segment.physnet()) else {
            let bridge = links.get(&link.port.tap_name()).and_then(|tap| links.controller_of(tap));
            let members = bridge.into_iter().flat_map(|bridge| links.members_of(bridge));
            return members.filter(|member| !member.name.starts_with("tap")).collect();
        };
        let known =
            self.ovs_devices.take_if(|(time, _)| time.elapsed() > LOOKUP_INTERVAL).map(|(_, names)| names);
        let look_up = || {
            switch
                .uplinks_of(physnet)
                .inspect_err(|error| debug!("{error}"))
                .ok()
                .or(known)
                .unwrap_or_default()
        };
        let (_, names) = self.ovs_devices.get_or_insert_with(|| (Instant::now(), look_up()));
        names.iter().filter_map(|name| links.get(name)).collect()
    }

    fn answer_of(&mut self, gateway: Ipv4Addr, tag: Option<[u8; 2]>) -> Option<Mac> {
        let mut mac = None;
        for (sniffer, _) in self.sockets.values_mut() {
            sniffer.drain(|reply| mac = mac.or_else(|| sender_of(reply, gateway, tag)));
        }
        mac
    }

    fn ask(&mut self, link: &ExternalLink, device: &Link, gateway: Ipv4Addr) -> Result<()> {
        if let Entry::Vacant(place) = self.sockets.entry(device.index) {
            place.insert((Sniffer::for_arp_replies(device.index)?, PacketSocket::open()?));
        }
        let Some(Mac(own)) = device.mac else { return Ok(()) };
        let question = ArpEthIpv4Packet {
            operation: ArpOperation::REQUEST,
            sender_mac: own,
            sender_ipv4: [0; 4],
            target_mac: [0; 6],
            target_ipv4: gateway.octets(),
        };
        let mut frame = Vec::new();
        let builder = PacketBuilder::ethernet2(own, self.gateway_mac.unwrap_or(Mac::BROADCAST).0);
        builder.arp(question.into()).write(&mut frame).expect("a vector takes any frame");
        if let Some(tag) = tag_of(link) {
            frame.splice(12..12, [0x81, 0].into_iter().chain(tag));
        }
        self.sockets[&device.index].1.send(device, &frame)
    }
}

/// Absent on a Linux bridge, which has a VLAN device for this.
fn tag_of(link: &ExternalLink) -> Option<[u8; 2]> {
    let Segment::Vlan { tag, .. } = link.segment else { return None };
    link.switch.as_ref().map(|_| tag.get().to_be_bytes())
}

/// The MAC that a reply to a probe gives for this address. One to a router says nothing of whether probes are answered.
fn sender_of(reply: Sniffed, ip: Ipv4Addr, tag: Option<[u8; 2]>) -> Option<Mac> {
    let frame = reply.frame();
    let its_tag = (frame.get(12..14)? != [8, 6]).then_some([frame.get(14)? & 0xf, *frame.get(15)?]);
    let arp = ArpPacket::from_slice(frame.get(if its_tag.is_some() { 18 } else { 14 }..)?)
        .ok()?
        .try_eth_ipv4()
        .ok()?;
    // A gateway may defend its address, and then names itself as the target.
    let is_for_probe = [[0; 4], ip.octets()].contains(&arp.target_ipv4);
    (arp.sender_ipv4 == ip.octets() && its_tag == tag && is_for_probe).then_some(Mac(arp.sender_mac))
}
