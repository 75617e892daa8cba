//! Frames made by hand, for tests that need to know exactly what was sent.

use std::net::{IpAddr, Ipv6Addr};

use baryon_lab::Resource;
use baryon_model::Mac;
use etherparse::{Icmpv6Type, IpHeaders, PacketBuilder, PacketBuilderStep};

/// One end of a frame.
#[derive(Debug, Clone, Copy)]
pub struct Station {
    pub mac: Mac,
    pub ip: IpAddr,
}

impl Station {
    pub fn ipv4(port: &Resource) -> Self {
        Self { mac: port.mac().parse().unwrap(), ip: port.ip() }
    }

    pub fn ipv6(port: &Resource) -> Self {
        Self { ip: port.ipv6(), ..Self::ipv4(port) }
    }

    pub fn with_ip(self, ip: &str) -> Self {
        Self { ip: ip.parse().unwrap(), ..self }
    }

    pub fn with_mac(self, mac: &str) -> Self {
        Self { mac: mac.parse().unwrap(), ..self }
    }

    pub fn octets(self) -> Vec<u8> {
        match self.ip {
            IpAddr::V4(ip) => ip.octets().into(),
            IpAddr::V6(ip) => ip.octets().into(),
        }
    }

    fn to(self, other: Self) -> PacketBuilderStep<IpHeaders> {
        let ethernet = PacketBuilder::ethernet2(self.mac.0, other.mac.0);
        match (self.ip, other.ip) {
            (IpAddr::V4(from), IpAddr::V4(to)) => ethernet.ipv4(from.octets(), to.octets(), 64),
            (IpAddr::V6(from), IpAddr::V6(to)) => ethernet.ipv6(from.octets(), to.octets(), 255),
            _ => panic!("{self:?} and {other:?} differ in their IP version"),
        }
    }

    pub fn udp(self, other: Self, [from, to]: [u16; 2], payload: &[u8]) -> Vec<u8> {
        let mut frame = Vec::new();
        self.to(other).udp(from, to).write(&mut frame, payload).unwrap();
        frame
    }

    /// A SYN, or the answer to one.
    pub fn tcp(self, other: Self, [from, to]: [u16; 2], answer: bool, payload: &[u8]) -> Vec<u8> {
        let syn = self.to(other).tcp(from, to, 1000, 8192).syn();
        let mut frame = Vec::new();
        (if answer { syn.ack(1001) } else { syn }).write(&mut frame, payload).unwrap();
        frame
    }

    pub fn echo(self, other: Self, id: u16, answer: bool, payload: &[u8]) -> Vec<u8> {
        let (ip, mut frame) = (self.to(other), Vec::new());
        match (self.ip.is_ipv4(), answer) {
            (true, false) => ip.icmpv4_echo_request(id, 1).write(&mut frame, payload),
            (true, true) => ip.icmpv4_echo_reply(id, 1).write(&mut frame, payload),
            (false, false) => ip.icmpv6_echo_request(id, 1).write(&mut frame, payload),
            (false, true) => ip.icmpv6_echo_reply(id, 1).write(&mut frame, payload),
        }
        .unwrap();
        frame
    }

    pub fn icmpv6(self, other: Self, kind: u8, payload: &[u8]) -> Vec<u8> {
        let mut frame = Vec::new();
        let header = Icmpv6Type::Unknown { type_u8: kind, code_u8: 0, bytes5to8: [0; 4] };
        self.to(other).icmpv6(header).write(&mut frame, payload).unwrap();
        frame
    }

    /// A neighbour advertisement that puts `claim`'s address at `claim`'s MAC.
    pub fn advertise(self, other: Self, claim: Self) -> Vec<u8> {
        self.icmpv6(other, 136, &[&claim.octets()[..], &[2, 1], &claim.mac.0].concat())
    }

    pub fn link_local(self) -> Self {
        Self { ip: Ipv6Addr::into(self.mac.link_local()), ..self }
    }

    /// `operation` is 1 for a request and 2 for a reply.
    pub fn arp(self, operation: u8, other: Self) -> Vec<u8> {
        let header = [8, 6, 0, 1, 8, 0, 6, 4, 0, operation];
        [&other.mac.0[..], &self.mac.0, &header, &self.mac.0, &self.octets(), &other.mac.0, &other.octets()]
            .concat()
    }
}

pub fn sent_from(mac: Mac, mut frame: Vec<u8>) -> Vec<u8> {
    frame[6..12].copy_from_slice(&mac.0);
    frame
}

pub fn tagged(vlan: u16, frame: Vec<u8>) -> Vec<u8> {
    [&frame[..12], &[0x81, 0], &vlan.to_be_bytes(), &frame[12..]].concat()
}

/// An IP packet as two fragments, of which the first has `length` bytes of its payload.
pub fn fragments(frame: &[u8], length: usize) -> Vec<Vec<u8>> {
    let ipv4 = frame[12..14] == [8, 0];
    let (head, payload) = frame.split_at(if ipv4 { 34 } else { 54 });
    let id = fastrand::u16(1..);
    let fragment = |offset: usize, piece: &[u8], more: bool| {
        if ipv4 {
            let (mut header, _) = etherparse::Ipv4Header::from_slice(&head[14..]).unwrap();
            (header.identification, header.dont_fragment, header.more_fragments) = (id, false, more);
            header.fragment_offset = (offset as u16 / 8).try_into().unwrap();
            header.set_payload_len(piece.len()).unwrap();
            header.header_checksum = header.calc_header_checksum();
            return [&head[..14], &header.to_bytes(), piece].concat();
        }
        let place = (offset as u16 | u16::from(more)).to_be_bytes();
        let extension = [&[head[20], 0][..], &place, &u32::from(id).to_be_bytes()].concat();
        [&head[..18], &(piece.len() as u16 + 8).to_be_bytes(), &[44], &head[21..], &extension, piece].concat()
    };
    vec![fragment(0, &payload[..length], true), fragment(length, &payload[length..], false)]
}
