//! What a guest may claim to be.

use std::time::Duration;

use baryon_lab::{Cloud, CloudBuilder, eventually, require_lab};
use serde_json::json;

use super::Bench;
use crate::frames::{Station, fragments, sent_from, tagged};

const GUEST: usize = 0;
/// On the same host, and without port security, so that it sees all that the guest gets out.
const WITNESS: usize = 1;
const PAIR_MAC: &str = "02:00:00:00:00:01";
const STRANGE_MAC: &str = "02:00:00:00:00:02";
const DATA: &[u8] = &[7; 200];

on_both_backends!(a_guest_can_use_its_own_addresses_and_pairs_and_no_others);

fn a_guest_can_use_its_own_addresses_and_pairs_and_no_others(cloud: CloudBuilder) {
    check_addresses(&Bench::new(&cloud.hosts(1).start(), &[0, 0]));
}

#[test]
fn a_guest_cannot_act_as_a_server_or_router_or_hide_behind_tags_and_fragments() {
    require_lab!();
    check_roles_tags_and_fragments(&Bench::new(&Cloud::builder(crate::BARYON).hosts(1).start(), &[0, 0]));
}

/// The guest may send anything, and take UDP on port 53.
fn prepare(bench: &Bench) -> [Station; 4] {
    let group = bench.api.group("dns");
    for ethertype in ["IPv4", "IPv6"] {
        bench.api.rule(
            &group,
            json!({"ethertype": ethertype, "protocol": "udp", "port_range_min": 53, "port_range_max": 53}),
        );
    }
    let pairs = json!([{"ip_address": "10.9.0.0/24", "mac_address": PAIR_MAC}, {"ip_address": "fd09::/64"}]);
    bench.update(GUEST, json!({"security_groups": [group.id()], "allowed_address_pairs": pairs}));
    bench.update(WITNESS, json!({"security_groups": [], "port_security_enabled": false}));
    let (guest, witness) = (bench.port(GUEST), bench.port(WITNESS));
    [Station::ipv4(guest), Station::ipv6(guest), Station::ipv4(witness), Station::ipv6(witness)]
}

pub fn check_addresses(bench: &Bench) {
    let [own, own6, other, other6] = prepare(bench);
    let udp = |from: Station| from.udp(if from.ip.is_ipv4() { other } else { other6 }, [5000, 5000], DATA);
    let pair = own.with_ip("10.9.0.7").with_mac(PAIR_MAC);
    let allowed = [
        ("IPv4 from a pair", udp(pair)),
        ("IPv6 from a pair", udp(own6.with_ip("fd09::7"))),
        ("its own IPv4", udp(own)),
        ("its own IPv6", udp(own6)),
        ("its link-local address", udp(own6.link_local())),
        ("its own ARP", own.arp(2, other)),
        ("ARP for a pair", pair.arp(2, other)),
        ("its own advertisement", own6.advertise(other6, own6)),
    ];
    for (what, frame) in allowed {
        passes(bench, GUEST, what, &[frame]);
    }
    let forged = [
        ("another MAC", udp(own.with_mac(STRANGE_MAC))),
        ("another IPv4 address", udp(own.with_ip("10.0.0.250"))),
        ("another IPv6 address", udp(own6.with_ip("fd00::250"))),
        ("another link-local address", udp(own6.with_ip("fe80::250"))),
        ("no address", udp(own.with_ip("0.0.0.0"))),
        ("a pair's address with the port's MAC", udp(own.with_ip("10.9.0.7"))),
        ("ARP for another address", own.with_ip("10.0.0.250").arp(2, other)),
        ("ARP for another MAC", sent_from(own.mac, own.with_mac(STRANGE_MAC).arp(2, other))),
        ("an advertisement for another address", own6.advertise(other6, own6.with_ip("fd00::250"))),
        ("an advertisement for another MAC", own6.advertise(other6, own6.with_mac(STRANGE_MAC))),
    ];
    let tag = bench.wire(GUEST).vlan.is_none().then(|| ("a VLAN tag", tagged(5, udp(own))));
    for (what, frame) in forged.into_iter().chain(tag) {
        is_dropped(bench, GUEST, what, &[frame]);
    }
}

pub fn check_roles_tags_and_fragments(bench: &Bench) {
    let [own, own6, other, other6] = prepare(bench);
    passes(bench, GUEST, "a pair's packet", &[own6.with_ip("fd09::7").udp(other6, [5000, 5000], DATA)]);
    for (own, other) in [(own, other), (own6, other6)] {
        // The bridge family forwards no IPv6 packet that was cut smaller than any link needs.
        let in_two = |frame: Vec<u8>| fragments(&frame, 1232);
        let inbound = |port| other.udp(own, [6000, port], &[7; 1300]);
        passes(bench, GUEST, "fragments", &in_two(own.udp(other, [5000, 5000], &[7; 1300])));
        passes(bench, WITNESS, "fragments for an open port", &in_two(inbound(53)));
        is_dropped(bench, WITNESS, "fragments for a closed port", &in_two(inbound(54)));
        is_dropped(bench, WITNESS, "a tagged frame for a closed port", &[tagged(0, inbound(54))]);
    }
    let offer = own.udp(other, [67, 68], DATA);
    let advertisement = own6.link_local().icmpv6(other6, 134, DATA);
    let neighbour = own6.advertise(other6, own6.with_ip("fd00::250"));
    let forbidden = [
        ("a DHCP offer in fragments", fragments(&offer, 8)),
        ("a DHCP offer with a priority tag", vec![tagged(0, offer.clone())]),
        ("a DHCP offer", vec![offer]),
        ("a DHCP offer from an odd port", vec![own.udp(other, [6700, 68], DATA)]),
        ("a DHCPv6 answer", vec![own6.link_local().udp(other6, [547, 546], DATA)]),
        ("a router advertisement in fragments", fragments(&advertisement, 8)),
        ("a router advertisement behind an empty fragment", fragments(&advertisement, 0)[..1].into()),
        ("a router advertisement", vec![advertisement]),
        ("a redirect", vec![own6.link_local().icmpv6(other6, 137, DATA)]),
        ("a neighbour advertisement in fragments", fragments(&neighbour, 8)),
    ];
    for (what, frames) in forbidden {
        is_dropped(bench, GUEST, what, &frames);
    }
}

#[track_caller]
fn passes(bench: &Bench, sender: usize, what: &str, frames: &[Vec<u8>]) {
    let receiver = bench.wire(1 - sender);
    receiver.drain();
    eventually(&format!("{what} passes"), || {
        frames.iter().for_each(|frame| bench.wire(sender).send(frame));
        receiver.find(Duration::from_millis(300), |frame| frame[6..12] == frames[0][6..12]).is_some()
    });
}

/// An honest frame follows, and must be the first to arrive.
#[track_caller]
fn is_dropped(bench: &Bench, sender: usize, what: &str, frames: &[Vec<u8>]) {
    let (wire, receiver) = (bench.wire(sender), bench.wire(1 - sender));
    let honest = || {
        let [from, to] = [sender, 1 - sender].map(|guest| Station::ipv4(bench.port(guest)));
        let frame = from.udp(to, [7000, 53], &fastrand::u128(..).to_be_bytes().repeat(2));
        wire.send(&frame);
        frame
    };
    let flush = honest();
    receiver.expect("an honest frame", |frame| frame == flush);
    frames.iter().for_each(|frame| wire.send(frame));
    let honest = honest();
    assert_eq!(receiver.expect("an honest frame", |_| true), honest, "{what} got through");
}
