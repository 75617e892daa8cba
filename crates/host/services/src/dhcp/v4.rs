//! DHCPv4 (RFC 2131).

use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;

use baryon_dhcp::octets;
use baryon_model::{IpNet, IpVersion, Mac};

use super::lease::{self, LeaseTime, Options, serves};
use crate::client::Client;
use crate::frame::{Endpoints, field};

pub const SERVER_PORT: u16 = 67;
const CLIENT_PORT: u16 = 68;

/// Where the fixed fields lie in a message.
mod at {
    use super::Range;

    pub const FLAGS: usize = 10;
    pub const CLIENT_IP: Range<usize> = 12..16;
    pub const YOUR_IP: Range<usize> = 16..20;
    pub const NEXT_SERVER: Range<usize> = 20..24;
    pub const RELAY_IP: Range<usize> = 24..28;
    pub const CLIENT_MAC: Range<usize> = 28..34;
    pub const SERVER_NAME: Range<usize> = 44..108;
    pub const FILE: Range<usize> = 108..236;
    pub const COOKIE: Range<usize> = 236..240;
}

mod kind {
    pub const DISCOVER: u8 = 1;
    pub const OFFER: u8 = 2;
    pub const REQUEST: u8 = 3;
    pub const ACK: u8 = 5;
    pub const NAK: u8 = 6;
    pub const INFORM: u8 = 8;
}

mod code {
    pub use baryon_dhcp::v4::*;

    pub const BROADCAST: u16 = 28;
    pub const REQUESTED_IP: u16 = 50;
    pub const KIND: u16 = 53;
    pub const SERVER_ID: u16 = 54;
    pub const WANTED: u16 = 55;
    pub const MAX_SIZE: u16 = 57;
    pub const RENEW: u16 = 58;
    pub const REBIND: u16 = 59;
    pub const CLIENT_ID: u16 = 61;
    pub const USER_CLASS: u16 = 77;
    pub const IPXE: u16 = 175;
}

const PAD: u8 = 0;
const END: u8 = 255;
const COOKIE: [u8; 4] = [99, 130, 83, 99];

struct Request<'a> {
    /// All before the options.
    header: &'a [u8],
    options: Options,
}

/// The frame that answers a guest's message, if one does.
pub fn answer(client: &Client, lease: LeaseTime, message: &[u8]) -> Option<Vec<u8>> {
    let request = Request::parse(message, client.port.mac)
        .filter(|_| serves(&client.port, client.network(), IpVersion::V4))?;
    let mut offers = client.addresses(IpVersion::V4).filter(|(_, subnet)| subnet.dhcp);
    let claimed = request.ip(code::REQUESTED_IP).or(request.client_ip());
    let first = offers.next()?;
    let (ip, subnet) = offers.find(|(ip, _)| Some(*ip) == claimed).unwrap_or(first);
    let server = client.service_ip(subnet)?;

    let kind = match *request.option(code::KIND).first()? {
        kind::DISCOVER => kind::OFFER,
        kind::REQUEST if request.ip(code::SERVER_ID).is_some_and(|id| !client.is_service_ip(id)) => {
            return None;
        }
        kind::REQUEST if claimed != Some(ip) => kind::NAK,
        kind::REQUEST | kind::INFORM => kind::ACK,
        _ => return None,
    };
    let (guest_mac, guest_ip) = match request.client_ip() {
        Some(own) if kind != kind::NAK => (client.port.mac, own),
        None if kind != kind::NAK && !request.wants_broadcast() => (client.port.mac, ip),
        _ => (Mac::BROADCAST, Ipv4Addr::BROADCAST.into()),
    };
    let ends = Endpoints { guest_mac, guest_ip, our_mac: client.service_mac(), our_ip: server };

    let mut reply = request.reply(kind, server);
    if kind != kind::NAK {
        let mut options = lease::options(client, ip, subnet, request.is_ipxe());
        add_implied(&mut options, subnet.cidr, lease);
        if request.option(code::KIND) == [kind::INFORM] {
            options.retain(|code, _| ![code::LEASE_TIME, code::RENEW, code::REBIND].contains(code));
        } else {
            reply[at::YOUR_IP].copy_from_slice(&octets(ip));
        }
        fill_boot_fields(&mut reply, &mut options);
        request.append(&mut reply, options, ends.max_udp_payload(client.network().mtu));
    }
    reply.push(END);
    // Old clients drop what is shorter than a BOOTP message.
    reply.resize(reply.len().max(300), PAD);
    ends.udp_frame(SERVER_PORT, CLIENT_PORT, &reply)
}

impl<'a> Request<'a> {
    /// Takes only what the owner of `mac` asks for itself.
    fn parse(message: &'a [u8], mac: Mac) -> Option<Self> {
        const REQUEST_OVER_ETHERNET: [u8; 3] = [1, 1, 6];
        let (header, mut rest) = message.split_at_checked(at::COOKIE.end)?;
        let direct = header.starts_with(&REQUEST_OVER_ETHERNET) && header[at::RELAY_IP] == [0; 4];
        if !direct || header[at::CLIENT_MAC] != mac.0 || header[at::COOKIE] != COOKIE {
            return None;
        }
        let mut options = Options::new();
        loop {
            rest = match rest {
                [] | [END, ..] => return Some(Self { header, options }),
                [PAD, rest @ ..] => rest,
                [code, length, rest @ ..] => {
                    let (value, rest) = rest.split_at_checked((*length).into())?;
                    options.entry((*code).into()).or_default().extend(value);
                    rest
                }
                [_] => return None,
            }
        }
    }

    fn option(&self, code: u16) -> &[u8] {
        self.options.get(&code).map_or(&[], Vec::as_slice)
    }

    fn ip(&self, code: u16) -> Option<IpAddr> {
        field::<4>(self.option(code), 0).map(IpAddr::from)
    }

    fn client_ip(&self) -> Option<IpAddr> {
        field::<4>(self.header, at::CLIENT_IP.start).map(IpAddr::from).filter(|ip| !ip.is_unspecified())
    }

    fn wants_broadcast(&self) -> bool {
        self.header[at::FLAGS] & 0x80 != 0
    }

    fn is_ipxe(&self) -> bool {
        self.options.contains_key(&code::IPXE) || self.option(code::USER_CLASS).ends_with(b"iPXE")
    }

    /// The start of a reply: what it repeats from the request, and who sends it.
    fn reply(&self, kind: u8, server: IpAddr) -> Vec<u8> {
        const REPLY: u8 = 2;
        let mut reply = self.header.to_vec();
        reply[0] = REPLY;
        reply[at::YOUR_IP.start..at::NEXT_SERVER.end].fill(0);
        reply[at::SERVER_NAME.start..at::FILE.end].fill(0);
        if kind != kind::ACK {
            reply[at::CLIENT_IP].fill(0);
        }
        reply.extend(encode(code::KIND, &[kind]));
        reply.extend(encode(code::SERVER_ID, &octets(server)));
        reply.extend(encode(code::CLIENT_ID, self.option(code::CLIENT_ID)));
        reply
    }

    /// Adds what the client needs or asked for while a frame has `room`, then the rest up to the size that it allows.
    fn append(&self, reply: &mut Vec<u8>, mut options: Options, room: usize) {
        const HEADERS: usize = 28;
        let max_size = field(self.option(code::MAX_SIZE), 0).map_or(0, u16::from_be_bytes);
        let allowed = usize::from(max_size.max(576)) - HEADERS;
        let mut add = |code, value: &[u8], limit| {
            let option = encode(code, value);
            if reply.len() + option.len() < limit {
                reply.extend(option);
            }
        };
        let wanted = self.option(code::WANTED).iter().copied().map(u16::from);
        for code in [code::LEASE_TIME, code::NETMASK].into_iter().chain(wanted) {
            add(code, &options.remove(&code).unwrap_or_default(), room);
        }
        options.remove(&code::MICROSOFT_ROUTES);
        for (code, value) in options {
            add(code, &value, allowed.min(room));
        }
    }
}

/// Spells out what follows from the subnet and the lease, unless the port says otherwise.
fn add_implied(options: &mut Options, cidr: IpNet, lease: LeaseTime) {
    let own_time = options.get(&code::LEASE_TIME).and_then(|time| field(time, 0));
    let lease = own_time.map_or(lease, |time| LeaseTime(u32::from_be_bytes(time)));
    let [renew, rebind] = lease.renewals().map(|time| time.to_be_bytes().into());
    for (code, value) in [
        (code::NETMASK, octets(cidr.netmask())),
        (code::BROADCAST, octets(cidr.broadcast())),
        (code::LEASE_TIME, lease.0.to_be_bytes().into()),
        (code::RENEW, renew),
        (code::REBIND, rebind),
        (code::MICROSOFT_ROUTES, options.get(&code::ROUTES).cloned().unwrap_or_default()),
    ] {
        options.entry(code).or_insert(value);
    }
}

/// Firmware looks for its boot file in BOOTP's fields, not in options.
fn fill_boot_fields(reply: &mut [u8], options: &mut Options) {
    let next_server = options.remove(&code::NEXT_SERVER).and_then(|ips| field::<4>(&ips, 0));
    reply[at::NEXT_SERVER].copy_from_slice(&next_server.unwrap_or_default());
    for (code, place) in [(code::TFTP_SERVER, at::SERVER_NAME), (code::BOOT_FILE, at::FILE)] {
        if let Some(text) = options.get(&code).filter(|text| text.len() < place.len()) {
            reply[place][..text.len()].copy_from_slice(text);
        }
    }
}

/// Nothing for an empty value, and several options for a long one (RFC 3396).
fn encode(code: u16, value: &[u8]) -> Vec<u8> {
    value.chunks(255).flat_map(|part| [&[code as u8, part.len() as u8], part].concat()).collect()
}
