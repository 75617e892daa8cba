//! Makes the service addresses behave like any other on the link: ARP, neighbour discovery and ping.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use baryon_host_dataplane::HOST_MAC;
use baryon_model::Mac;
use etherparse::{EtherType, IpNumber, icmpv4, icmpv6};

use crate::client::{Client, is_metadata};
use crate::frame::{Endpoints, Packet, ethernet, field};

pub const ALL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);

/// How every ARP message for IPv4 over Ethernet starts, up to the low byte of its operation.
const ARP_HEADER: [u8; 7] = [0, 1, 8, 0, 6, 4, 0];
const ARP_REQUEST: u8 = 1;
const ARP_REPLY: u8 = 2;

fn is_ours(client: &Client, ip: IpAddr) -> bool {
    is_metadata(ip) || client.is_service_ip(ip)
}

/// The kernel proxies ARP for a whole subnet, but neighbour discovery only for addresses that it is told one by one.
fn is_proxied(client: &Client, ip: IpAddr) -> bool {
    client.is_routed() && !client.owns(ip) && client.network().subnets.iter().any(|it| it.cidr.contains(&ip))
}

pub fn answer_arp(client: &Client, message: &[u8]) -> Option<Vec<u8>> {
    message.strip_prefix(&ARP_HEADER).filter(|rest| rest.first() == Some(&ARP_REQUEST))?;
    let (sender_mac, sender_ip, target_ip) =
        (field(message, 8)?, field::<4>(message, 14)?, field(message, 24)?);
    let mac = client.service_mac();
    is_ours(client, Ipv4Addr::from(target_ip).into()).then(|| {
        let reply = [&ARP_HEADER[..], &[ARP_REPLY], &mac.0, &target_ip, &sender_mac, &sender_ip].concat();
        ethernet(mac, Mac(sender_mac), EtherType::ARP, &reply)
    })
}

pub fn answer_solicitation(client: &Client, packet: &Packet) -> Option<Vec<u8>> {
    const SOLICITED: u8 = 0x40;
    const OVERRIDE: u8 = 0x20;
    const ROUTER: u8 = 0x80;
    const TARGET_MAC_OPTION: [u8; 2] = [2, 1];

    let target: [u8; 16] = field(packet.payload, 8)?;
    let (our_mac, role) = match IpAddr::from(target) {
        ip if is_ours(client, ip) => (client.service_mac(), 0),
        ip if is_proxied(client, ip) && !packet.ends.guest_ip.is_unspecified() => (HOST_MAC, ROUTER),
        _ => return None,
    };
    // A guest that checks whether an address is free has none to be answered at.
    let (guest_ip, flags) = match packet.ends.guest_ip {
        ip if ip.is_unspecified() => (ALL_NODES.into(), OVERRIDE),
        ip => (ip, SOLICITED | OVERRIDE),
    };
    let ends = Endpoints { guest_ip, our_mac, our_ip: target.into(), ..packet.ends };
    let header = [icmpv6::TYPE_NEIGHBOR_ADVERTISEMENT, 0, 0, 0, flags | role, 0, 0, 0];
    ends.frame(IpNumber::IPV6_ICMP, &[&header[..], &target, &TARGET_MAC_OPTION, &ends.our_mac.0].concat())
}

pub fn answer_ping(client: &Client, packet: &Packet) -> Option<Vec<u8>> {
    let reply = if packet.ends.our_ip.is_ipv4() { icmpv4::TYPE_ECHO_REPLY } else { icmpv6::TYPE_ECHO_REPLY };
    let rest = packet.payload.get(1..).filter(|_| is_ours(client, packet.ends.our_ip))?;
    packet.ends.frame(packet.protocol, &[&[reply], rest].concat())
}
