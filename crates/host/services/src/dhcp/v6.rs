//! DHCPv6 (RFC 8415), stateful and stateless.

use std::net::IpAddr;

use baryon_dhcp::{encode_name, octets};
use baryon_model::{IpVersion, Ipv6Mode};
use baryon_protocol::host::Subnet;

use super::lease::{self, LeaseTime, Options, serves};
use crate::client::Client;
use crate::frame::{Endpoints, field};

pub const SERVER_PORT: u16 = 547;
const CLIENT_PORT: u16 = 546;

mod kind {
    pub const SOLICIT: u8 = 1;
    pub const ADVERTISE: u8 = 2;
    pub const REQUEST: u8 = 3;
    pub const CONFIRM: u8 = 4;
    pub const RENEW: u8 = 5;
    pub const REBIND: u8 = 6;
    pub const REPLY: u8 = 7;
    pub const RELEASE: u8 = 8;
    pub const DECLINE: u8 = 9;
    pub const INFORMATION_REQUEST: u8 = 11;
}

mod code {
    pub const CLIENT_ID: u16 = 1;
    pub const SERVER_ID: u16 = 2;
    /// A set of addresses, "IA_NA".
    pub const ASSOCIATION: u16 = 3;
    pub const ADDRESS: u16 = 5;
    pub const PREFERENCE: u16 = 7;
    pub const STATUS: u16 = 13;
    pub const RAPID_COMMIT: u16 = 14;
    pub const USER_CLASS: u16 = 15;
    pub const FQDN: u16 = 39;
}

const SUCCESS: [u8; 2] = [0, 0];
const NO_ADDRESSES: [u8; 2] = [0, 2];
const NOT_ON_LINK: [u8; 2] = [0, 4];

/// The frame that answers a guest's message, if one does.
pub fn answer(client: &Client, lease: LeaseTime, asked: Endpoints, message: &[u8]) -> Option<Vec<u8>> {
    const ETHERNET_DUID: [u8; 4] = [0, 3, 0, 1];
    let ([kind, transaction @ ..], rest) = message.split_first_chunk::<4>()?;
    let option = |wanted| options(rest).find(|(code, _)| *code == wanted).map(|(_, value)| value);
    let our_mac = client.service_mac();
    let server_id = [&ETHERNET_DUID[..], &our_mac.0].concat();
    if !serves(&client.port, client.network(), IpVersion::V6)
        || option(code::SERVER_ID).is_some_and(|id| id != server_id)
    {
        return None;
    }
    let ends = Endpoints { our_mac, our_ip: our_mac.link_local().into(), ..asked };
    let associations =
        || options(rest).filter(|(code, _)| *code == code::ASSOCIATION).map(|(_, value)| value);
    let served = || client.addresses(IpVersion::V6).filter(|(_, subnet)| subnet.dhcp);
    let addresses = Vec::from_iter(served().filter(|(_, subnet)| is_stateful(subnet)).map(|(ip, _)| ip));

    let rapid = *kind == kind::SOLICIT && option(code::RAPID_COMMIT).is_some();
    let reply_kind = if *kind == kind::SOLICIT && !rapid { kind::ADVERTISE } else { kind::REPLY };
    let mut reply = [&[reply_kind], &transaction[..], &encode(code::SERVER_ID, &server_id)].concat();
    reply.extend(option(code::CLIENT_ID).map(|id| encode(code::CLIENT_ID, id)).unwrap_or_default());
    match *kind {
        kind::SOLICIT | kind::REQUEST | kind::RENEW | kind::REBIND => {
            // The highest preference spares the client its wait for other servers.
            match reply_kind {
                kind::ADVERTISE if !addresses.is_empty() => reply.extend(encode(code::PREFERENCE, &[255])),
                _ if rapid => reply.extend(encode(code::RAPID_COMMIT, &[])),
                _ => {}
            }
            for (number, asked) in associations().take(4).enumerate() {
                reply.extend(association(asked, if number == 0 { &addresses } else { &[] }, lease)?);
            }
        }
        kind::CONFIRM => {
            let valid = associations().flat_map(held_addresses).all(|ip| addresses.contains(&ip));
            reply.extend(encode(code::STATUS, if valid { &SUCCESS } else { &NOT_ON_LINK }));
        }
        kind::RELEASE | kind::DECLINE => reply.extend(encode(code::STATUS, &SUCCESS)),
        kind::INFORMATION_REQUEST => {}
        _ => return None,
    }
    if ![kind::CONFIRM, kind::RELEASE, kind::DECLINE].contains(kind) {
        let is_ipxe = option(code::USER_CLASS).is_some_and(|class| class.ends_with(b"iPXE"));
        let room = ends.max_udp_payload(client.network().mtu);
        // A subnet that hands out addresses goes before one that only has options to give.
        let (ip, subnet) = served().min_by_key(|(_, subnet)| !is_stateful(subnet))?;
        let mut settings = Options::from_iter(option(code::FQDN).and_then(|_| fqdn(client, ip)));
        settings.extend(lease::options(client, ip, subnet, is_ipxe));
        for (code, value) in settings {
            if !value.is_empty() && reply.len() + 4 + value.len() <= room {
                reply.extend(encode(code, &value));
            }
        }
    }
    ends.udp_frame(SERVER_PORT, CLIENT_PORT, &reply)
}

/// Whether the guest does not derive its address by itself. As in Neutron, a subnet that names no mode is stateful.
fn is_stateful(subnet: &Subnet) -> bool {
    !subnet.address_mode.or(subnet.ra_mode).is_some_and(Ipv6Mode::is_autoconfigured)
}

/// Grants `addresses`, and ends any others that the client holds in this association.
fn association(asked: &[u8], addresses: &[IpAddr], lease: LeaseTime) -> Option<Vec<u8>> {
    let address =
        |ip, seconds: u32| encode(code::ADDRESS, &[octets(ip), [seconds.to_be_bytes(); 2].concat()].concat());
    let [renew, rebind] = lease.renewals().map(u32::to_be_bytes);
    let mut granted = [field(asked, 0)?, renew, rebind].concat();
    granted.extend(addresses.iter().flat_map(|&ip| address(ip, lease.0)));
    let others = held_addresses(asked).filter(|ip| !addresses.contains(ip));
    granted.extend(others.take(8).flat_map(|ip| address(ip, 0)));
    if addresses.is_empty() {
        granted.extend(encode(code::STATUS, &NO_ADDRESSES));
    }
    Some(encode(code::ASSOCIATION, &granted))
}

fn held_addresses(association: &[u8]) -> impl Iterator<Item = IpAddr> {
    let held = options(association.get(12..).unwrap_or_default()).filter(|(code, _)| *code == code::ADDRESS);
    held.filter_map(|(_, value)| field::<16>(value, 0)).map(IpAddr::from).filter(|ip| !ip.is_unspecified())
}

fn fqdn(client: &Client, ip: IpAddr) -> Option<(u16, Vec<u8>)> {
    const NO_DNS_UPDATES: u8 = 4;
    let name = encode_name(&format!("{}.{}", client.hostname(ip), client.network().domain))?;
    Some((code::FQDN, [vec![NO_DNS_UPDATES], name].concat()))
}

/// Ends at the first option that is cut short.
fn options(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (code, length) = (u16::from_be_bytes(field(rest, 0)?), u16::from_be_bytes(field(rest, 2)?));
        let value;
        (value, rest) = rest[4..].split_at_checked(length.into())?;
        Some((code, value))
    })
}

fn encode(code: u16, value: &[u8]) -> Vec<u8> {
    [&code.to_be_bytes(), &(value.len() as u16).to_be_bytes(), value].concat()
}
