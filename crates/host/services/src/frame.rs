//! Ethernet frames between a guest and the services.
//!
//! Checksums of incoming frames are not checked: a guest leaves them to hardware that a tap does not have.

use std::net::IpAddr;

use baryon_dhcp::octets;
use baryon_model::Mac;
use etherparse::checksum::Sum16BitWords;
use etherparse::{
    EtherType, Ethernet2Header, IpNumber, IpSlice, Ipv4Header, Ipv6Header, UdpHeader, UdpSlice,
};

/// Neighbour discovery accepts no other.
const HOP_LIMIT: u8 = 255;

/// The two ends of an exchange.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Endpoints {
    pub guest_mac: Mac,
    pub guest_ip: IpAddr,
    pub our_mac: Mac,
    pub our_ip: IpAddr,
}

/// An unfragmented IP packet from a guest.
pub struct Packet<'a> {
    pub ends: Endpoints,
    pub protocol: IpNumber,
    pub payload: &'a [u8],
}

pub enum Frame<'a> {
    Arp(&'a [u8]),
    Ip(Packet<'a>),
}

impl<'a> Frame<'a> {
    pub fn parse(frame: &'a [u8]) -> Option<Self> {
        let (ethernet, rest) = Ethernet2Header::from_slice(frame).ok()?;
        match ethernet.ether_type {
            EtherType::ARP => Some(Self::Arp(rest)),
            EtherType::IPV4 | EtherType::IPV6 => {
                let ip = IpSlice::from_slice(rest).ok().filter(|ip| !ip.payload().fragmented)?;
                let ends = Endpoints {
                    guest_mac: Mac(ethernet.source),
                    guest_ip: ip.source_addr(),
                    our_mac: Mac(ethernet.destination),
                    our_ip: ip.destination_addr(),
                };
                let (protocol, payload) = (ip.payload().ip_number, ip.payload().payload);
                Some(Self::Ip(Packet { ends, protocol, payload }))
            }
            _ => None,
        }
    }
}

impl<'a> Packet<'a> {
    pub fn udp(&self) -> Option<UdpSlice<'a>> {
        UdpSlice::from_slice(self.payload).ok().filter(|_| self.protocol == IpNumber::UDP)
    }
}

impl Endpoints {
    /// A frame to the guest with this ICMP message or TCP segment, whose checksum is filled in.
    pub fn frame(&self, protocol: IpNumber, payload: &[u8]) -> Option<Vec<u8>> {
        let kind = if self.our_ip.is_ipv4() { EtherType::IPV4 } else { EtherType::IPV6 };
        let packet = ip_packet(self.our_ip, self.guest_ip, protocol, payload)?;
        Some(ethernet(self.our_mac, self.guest_mac, kind, &packet))
    }

    pub fn udp_frame(&self, our_port: u16, guest_port: u16, payload: &[u8]) -> Option<Vec<u8>> {
        let length = u16::try_from(UdpHeader::LEN + payload.len()).ok()?;
        let header = UdpHeader { source_port: our_port, destination_port: guest_port, length, checksum: 0 };
        self.frame(IpNumber::UDP, &[&header.to_bytes(), payload].concat())
    }

    /// How much one unfragmented datagram carries.
    pub fn max_udp_payload(&self, mtu: u32) -> usize {
        let header = if self.our_ip.is_ipv4() { Ipv4Header::MIN_LEN } else { Ipv6Header::LEN };
        (mtu as usize).saturating_sub(header + UdpHeader::LEN)
    }
}

pub fn ethernet(source: Mac, destination: Mac, ether_type: EtherType, payload: &[u8]) -> Vec<u8> {
    [&Ethernet2Header { source: source.0, destination: destination.0, ether_type }.to_bytes(), payload]
        .concat()
}

/// Absent if the payload is too short for its protocol, or too long for IP.
pub fn ip_packet(source: IpAddr, destination: IpAddr, protocol: IpNumber, payload: &[u8]) -> Option<Vec<u8>> {
    let length = u16::try_from(payload.len()).ok()?;
    let mut packet = match (source, destination) {
        (IpAddr::V4(source), IpAddr::V4(destination)) => {
            let mut header =
                Ipv4Header::new(length, HOP_LIMIT, protocol, source.octets(), destination.octets()).ok()?;
            header.header_checksum = header.calc_header_checksum();
            header.to_bytes().to_vec()
        }
        (IpAddr::V6(source), IpAddr::V6(destination)) => Ipv6Header {
            payload_length: length,
            next_header: protocol,
            hop_limit: HOP_LIMIT,
            source: source.octets(),
            destination: destination.octets(),
            ..Ipv6Header::default()
        }
        .to_bytes()
        .to_vec(),
        _ => return None,
    };
    let start = packet.len();
    packet.extend(payload);

    let pseudo_header =
        [octets(source), octets(destination), vec![0, protocol.0], length.to_be_bytes().into()];
    let (offset, pseudo_header) = match protocol {
        IpNumber::TCP => (16, pseudo_header.concat()),
        IpNumber::UDP => (6, pseudo_header.concat()),
        IpNumber::IPV6_ICMP => (2, pseudo_header.concat()),
        _ => (2, Vec::new()),
    };
    let field = start + offset..start + offset + 2;
    packet.get_mut(field.clone())?.fill(0);
    let sum = Sum16BitWords::new().add_slice(&pseudo_header).add_slice(&packet[start..]);
    let checksum =
        if protocol == IpNumber::UDP { sum.to_ones_complement_with_no_zero() } else { sum.ones_complement() };
    packet[field].copy_from_slice(&checksum.to_ne_bytes());
    Some(packet)
}

/// The `N` bytes at an offset, if the message is that long.
pub fn field<const N: usize>(message: &[u8], offset: usize) -> Option<[u8; N]> {
    message.get(offset..)?.first_chunk().copied()
}
