//! Decides what a guest's frame calls for. Pure, and safe on any bytes.

use baryon_protocol::host::Wiring;
use etherparse::{IpNumber, icmpv4, icmpv6};

use crate::advertisement::Advertisements;
use crate::client::{Client, is_metadata};
use crate::dhcp::{self, LeaseTime};
use crate::frame::{Endpoints, Frame, Packet, field};
use crate::{dns, metadata, neighbour};

#[derive(Debug)]
pub enum Response<'a> {
    Frames(Vec<Vec<u8>>),
    Resolve { ends: Endpoints, guest_port: u16, query: &'a [u8] },
    Tcp { ends: Endpoints, segment: &'a [u8] },
}

pub fn respond<'a>(client: &Client, lease: LeaseTime, frame: &'a [u8]) -> Option<Response<'a>> {
    let one = |frame: Option<Vec<u8>>| Some(Response::Frames(vec![frame?]));
    let packet = match Frame::parse(frame)? {
        Frame::Arp(message) => return one(neighbour::answer_arp(client, message)),
        Frame::Ip(packet) => packet,
    };
    match (packet.protocol, *packet.payload.first()?) {
        (IpNumber::TCP, _) => tcp(client, &packet),
        (IpNumber::UDP, _) => udp(client, lease, &packet),
        (IpNumber::ICMP, icmpv4::TYPE_ECHO_REQUEST) | (IpNumber::IPV6_ICMP, icmpv6::TYPE_ECHO_REQUEST) => {
            one(neighbour::answer_ping(client, &packet))
        }
        (IpNumber::IPV6_ICMP, icmpv6::TYPE_NEIGHBOR_SOLICITATION) => {
            one(neighbour::answer_solicitation(client, &packet))
        }
        (IpNumber::IPV6_ICMP, icmpv6::TYPE_ROUTER_SOLICITATION) if client.needs_advertisements() => {
            Some(Response::Frames(Advertisements::for_client(client).frames()))
        }
        _ => None,
    }
}

fn tcp<'a>(client: &Client, packet: &Packet<'a>) -> Option<Response<'a>> {
    let (ends, port) = (packet.ends, u16::from_be_bytes(field(packet.payload, 2)?));
    let served = match port {
        metadata::PORT => is_metadata(ends.our_ip),
        dns::PORT => client.is_service_ip(ends.our_ip),
        _ => false,
    };
    served.then_some(Response::Tcp { ends, segment: packet.payload })
}

fn udp<'a>(client: &Client, lease: LeaseTime, packet: &Packet<'a>) -> Option<Response<'a>> {
    let (ends, datagram) = (packet.ends, packet.udp()?);
    let reply = match datagram.destination_port() {
        dns::PORT if client.is_service_ip(ends.our_ip) => {
            let (guest_port, query) = (datagram.source_port(), datagram.payload());
            return Some(Response::Resolve { ends, guest_port, query });
        }
        // OVN itself serves DHCP.
        _ if client.port.wiring == Wiring::Ovn => None,
        // Another MAC is a machine nested in the guest, which has no claim on the port's address.
        _ if ends.guest_mac != client.port.mac => None,
        dhcp::v4::SERVER_PORT if ends.our_ip.is_ipv4() => dhcp::v4::answer(client, lease, datagram.payload()),
        dhcp::v6::SERVER_PORT if ends.our_ip.is_ipv6() => {
            dhcp::v6::answer(client, lease, ends, datagram.payload())
        }
        _ => None,
    };
    Some(Response::Frames(vec![reply?]))
}
