//! Frames in, frames out. The tests of `crates/baryon` do the same with real clients.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use baryon_model::Mac;
use etherparse::{IpNumber, SlicedPacket, TransportSlice};
use serde_json::{Value, json};
use simple_dns::{CLASS, Name, Packet, QTYPE, Question, RCODE, TYPE};

use crate::client::{Client, NetworkServices};
use crate::dhcp::LeaseTime;
use crate::dns::{self, Verdict};
use crate::frame::{Endpoints, Frame, ethernet};
use crate::respond::{Response, respond};

const GUEST: Mac = Mac([0xfa, 0x16, 0x3e, 0, 0, 5]);
const SERVICE: Mac = Mac([0xfa, 0x16, 0x3e, 0, 0, 2]);

fn client(options: Value) -> Client {
    let id = |number: u8| format!("{number:032}");
    let subnet = |number, cidr, gateway: &str| {
        let mode = gateway.contains(':').then_some("dhcpv6-stateful");
        json!({"id": id(number), "cidr": cidr, "gateway": gateway, "dhcp": true, "dns_servers": [], "routes": [],
               "address_mode": mode, "ra_mode": mode})
    };
    let addresses = |v4, v6| json!([{"subnet": id(4), "ip": v4}, {"subnet": id(6), "ip": v6}]);
    let network = json!({
        "id": id(1), "mtu": 1450, "domain": "cloud",
        "subnets": [subnet(4, "10.0.0.0/24", "10.0.0.1"), subnet(6, "fd00::/64", "fd00::1")],
        "service_port": {"id": id(2), "mac": SERVICE, "addresses": addresses("10.0.0.2", "fd00::2")},
    });
    let names = json!({"id": id(1), "hosts": {"db": ["10.0.0.9"]}});
    let port = json!({
        "id": id(3), "network": id(1), "generation": 1, "enabled": true, "mac": GUEST, "dns_name": "",
        "wiring": {"driver": "linux_bridge", "segment": {"type": "local"}},
        "owner": {"type": "guest", "device_id": "vm", "project_id": "p"},
        "addresses": addresses("10.0.0.5", "fd00::5"), "dhcp_options": options,
    });
    let (network, names) = (serde_json::from_value(network).unwrap(), serde_json::from_value(names).unwrap());
    let services: Arc<NetworkServices> = NetworkServices::updated(None, &network, Some(&names));
    Client::new(&serde_json::from_value(port).unwrap(), &services)
}

/// For frames from the guest, so it takes the place of "our".
fn from_guest(source: &str, destination: &str) -> Endpoints {
    Endpoints {
        our_mac: GUEST,
        our_ip: source.parse().unwrap(),
        guest_mac: SERVICE,
        guest_ip: destination.parse().unwrap(),
    }
}

fn dhcp4(mac: Mac, options: &[u8]) -> Vec<u8> {
    let mut message = vec![0; 236];
    message[..3].copy_from_slice(&[1, 1, 6]);
    message[28..34].copy_from_slice(&mac.0);
    message.extend([&[99, 130, 83, 99], options, &[255]].concat());
    from_guest("0.0.0.0", "255.255.255.255").udp_frame(68, 67, &message).unwrap()
}

fn dhcp6(message: &[u8]) -> Vec<u8> {
    from_guest("fe80::5", "ff02::1:2").udp_frame(546, 547, message).unwrap()
}

fn query(name: &str, kind: impl Into<QTYPE>) -> Vec<u8> {
    let mut query = Packet::new_query(7);
    query.questions.push(Question::new(Name::new(name).unwrap(), kind.into(), CLASS::IN.into(), false));
    query.build_bytes_vec().unwrap()
}

fn udp_answer(client: &Client, frame: &[u8]) -> Option<Vec<u8>> {
    let Response::Frames(frames) = respond(client, LeaseTime::from_setting(600), frame)? else { return None };
    let Some(TransportSlice::Udp(udp)) = SlicedPacket::from_ethernet(&frames[0]).unwrap().transport else {
        return None;
    };
    Some(udp.payload().into())
}

fn contains(message: &[u8], part: &[u8]) -> bool {
    message.windows(part.len()).any(|window| window == part)
}

#[test]
fn a_request_for_another_address_is_refused_and_one_for_another_server_ignored() {
    let client = client(json!([]));
    let kind = |options: &[u8]| udp_answer(&client, &dhcp4(GUEST, options)).map(|reply| reply[242]);
    assert_eq!(kind(&[53, 1, 3, 50, 4, 10, 0, 0, 5]), Some(5));
    assert_eq!(kind(&[53, 1, 3, 50, 4, 10, 0, 0, 6]), Some(6));
    assert_eq!(kind(&[53, 1, 3, 50, 4, 10, 0, 0, 6, 54, 4, 10, 0, 0, 99]), None);
}

#[test]
fn a_lease_is_only_for_the_ports_own_mac() {
    assert_eq!(udp_answer(&client(json!([])), &dhcp4(Mac([2; 6]), &[53, 1, 1])), None);
}

#[test]
fn firmware_is_sent_to_ipxe_and_ipxe_to_its_script() {
    let option = |name, value| json!({"opt_name": name, "opt_value": value, "ip_version": 4});
    for options in [
        json!([option("tag:ipxe,67", "http://script"), option("tag:!ipxe,67", "ipxe.efi")]),
        json!([option("bootfile_name_alt", "ipxe.efi"), option("bootfile_name", "http://script")]),
    ] {
        let client = client(options);
        let file = |options: &[u8]| udp_answer(&client, &dhcp4(GUEST, options)).unwrap().split_off(108);
        assert!(file(&[53, 1, 1]).starts_with(b"ipxe.efi\0"));
        assert!(file(&[53, 1, 1, 175, 1, 0]).starts_with(b"http://script\0"));
    }
}

#[test]
fn options_that_overflow_a_frame_do_not_cost_the_lease() {
    let long =
        |code: u8| json!({"opt_name": code.to_string(), "opt_value": "x".repeat(300), "ip_version": 4});
    let client = client((224..234).map(long).collect());
    let wanted: Vec<u8> = [53, 1, 1, 55, 10].into_iter().chain(224..234).collect();
    let offer = udp_answer(&client, &dhcp4(GUEST, &wanted)).unwrap();
    assert!(offer.len() <= 1450 - 28);
    assert!(contains(&offer, &[51, 4, 0, 0, 2, 88]) && contains(&offer, &[b'x', 224, 45, b'x']));
}

#[test]
fn renewing_a_lost_ipv6_address_ends_it_and_grants_the_right_one() {
    let address = |ip: &str, seconds: u32| {
        let ip: std::net::Ipv6Addr = ip.parse().unwrap();
        [&[0, 5, 0, 24][..], &ip.octets(), &seconds.to_be_bytes(), &seconds.to_be_bytes()].concat()
    };
    let renew = [&[5, 1, 2, 3, 0, 3, 0, 40][..], &[0; 12], &address("fd00::77", 600)].concat();
    let reply = udp_answer(&client(json!([])), &dhcp6(&renew)).unwrap();
    assert!(contains(&reply, &address("fd00::77", 0)) && contains(&reply, &address("fd00::5", 600)));
}

#[test]
fn only_plain_questions_about_other_domains_reach_a_resolver() {
    let client = client(json!([]));
    let classify = |query: &[u8]| match dns::classify(&client, query) {
        Verdict::Answer(answer) => {
            Packet::parse(&answer).map(|answer| (answer.rcode(), answer.answers.len())).ok()
        }
        verdict => {
            assert_eq!(verdict, Verdict::Relay);
            None
        }
    };
    assert_eq!(classify(&query("DB.Cloud", TYPE::A)), Some((RCODE::NoError, 1)));
    assert_eq!(classify(&query("db", TYPE::AAAA)), Some((RCODE::NoError, 0)));
    assert_eq!(classify(&query("host-10-0-0-5.cloud", TYPE::A)), Some((RCODE::NoError, 1)));
    assert_eq!(classify(&query("nobody.cloud", TYPE::A)), Some((RCODE::NameError, 0)));
    assert_eq!(classify(&query("example.org", TYPE::A)), None);
    assert_eq!(classify(&query("example.org", QTYPE::AXFR)), Some((RCODE::Refused, 0)));
    let mut update = query("example.org", TYPE::SOA);
    update[2] |= 5 << 3;
    assert_eq!(classify(&update), Some((RCODE::Refused, 0)));
}

#[test]
fn no_frame_makes_the_services_panic() {
    let client = client(json!([{"opt_name": "lease-time", "opt_value": "", "ip_version": 4}]));
    let (v4, v6) = (from_guest("10.0.0.5", "10.0.0.2"), from_guest("fd00::5", "fd00::2"));
    let arp = [&[0, 1, 8, 0, 6, 4, 0, 1][..], &[0; 16], &[10, 0, 0, 2]].concat();
    let solicitation = [&[135, 0, 0, 0, 0, 0, 0, 0][..], &baryon_dhcp::octets(v6.guest_ip)].concat();
    let solicit =
        [&[1, 1, 2, 3, 0, 1, 0, 1, 9, 0, 39, 0, 0, 0, 3, 0, 40][..], &[0; 12], &[0, 5, 0, 24], &[1; 24]]
            .concat();
    let seeds = [
        Some(ethernet(GUEST, Mac::BROADCAST, etherparse::EtherType::ARP, &arp)),
        Some(dhcp4(GUEST, &[53, 1, 3, 50, 4, 10, 0, 0, 5, 55, 3, 1, 3, 121, 57, 2, 2, 64, 61, 1, 1])),
        Some(dhcp6(&solicit)),
        v4.udp_frame(1000, 53, &query("db.cloud", TYPE::A)),
        v6.udp_frame(1000, 53, &query("9.0.0.10.in-addr.arpa", TYPE::PTR)),
        v4.frame(IpNumber::ICMP, &[8, 0, 0, 0, 0, 0, 0, 0]),
        v6.frame(IpNumber::IPV6_ICMP, &solicitation),
        v6.frame(IpNumber::IPV6_ICMP, &[133, 0, 0, 0, 0, 0, 0, 0]),
        v4.frame(IpNumber::TCP, &[[0, 1, 0, 53]; 5].concat()),
    ];
    let answered = |frame: &[u8]| match respond(&client, LeaseTime::from_setting(-1), frame) {
        Some(Response::Frames(frames)) => frames.iter().all(|frame| Frame::parse(frame).is_some()),
        Some(Response::Resolve { query, .. }) => dns::classify(&client, query) != Verdict::Ignore,
        Some(Response::Tcp { segment, .. }) => {
            let any = IpAddr::from(Ipv4Addr::UNSPECIFIED);
            crate::frame::ip_packet(any, any, IpNumber::TCP, segment).is_some()
        }
        None => false,
    };

    let mut random = fastrand::Rng::with_seed(1);
    for seed in seeds.map(Option::unwrap) {
        assert!(answered(&seed), "an unharmed frame must get an answer: {seed:?}");
        for _ in 0..5000 {
            let mut frame = seed.clone();
            for _ in 0..random.usize(1..4) {
                // Mostly near the end, where the options are, and with the bytes that lengths and pointers fear.
                let reach = if random.bool() { frame.len() } else { frame.len().min(40) };
                let place = frame.len() - 1 - random.usize(..reach);
                frame[place] = [0, 1, 12, 0xc0, 0xff, random.u8(..)][random.usize(..6)];
            }
            answered(&frame);
            // Cut short in earnest, with the lengths of IP and UDP made to agree.
            if let Some(Frame::Ip(packet)) = Frame::parse(&frame) {
                let Endpoints { guest_mac, guest_ip, our_mac, our_ip } = packet.ends;
                let ends =
                    Endpoints { guest_mac: our_mac, guest_ip: our_ip, our_mac: guest_mac, our_ip: guest_ip };
                let mut cut = |payload: &[u8]| payload[..random.usize(..=payload.len())].to_vec();
                let shorter = match packet.udp() {
                    Some(udp) => {
                        ends.udp_frame(udp.source_port(), udp.destination_port(), &cut(udp.payload()))
                    }
                    None => ends.frame(packet.protocol, &cut(packet.payload)),
                };
                answered(&shorter.unwrap_or_default());
            }
        }
    }
}
