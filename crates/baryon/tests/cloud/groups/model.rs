//! Random groups on random ports, with real packets held against a plain reading of the rules.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use baryon_lab::{CloudBuilder, Ovn, Resource, WAIT_TIMEOUT};
use baryon_model::IpNet;
use fastrand::Rng;
use serde_json::{Value, json};

use super::Bench;
use crate::frames::Station;

on_both_backends!(packets_agree_with_a_model_of_random_groups);

fn packets_agree_with_a_model_of_random_groups(cloud: CloudBuilder) {
    let rounds = std::env::var("BARYON_SEEDS").map_or(6, |count| count.parse().unwrap());
    let cloud = cloud.start();
    let is_ovn = cloud.backend.name() == "ovn";
    // Open vSwitch 3.1.0 can cache a verdict for more packets than it holds for, though its flow tables are right.
    for host in cloud.hosts.iter().filter(|_| is_ovn) {
        Ovn::appctl(host, "upcall/disable-megaflows");
    }
    check(&Bench::new(&cloud, &[0, 0, 1, 1]), rounds);
}

const PORTS: std::ops::RangeInclusive<u16> = 1000..=1003;
/// Of the groups, this one is stateless.
const STATELESS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Protocol {
    Tcp,
    Udp,
    Icmp,
}

#[derive(Debug)]
enum Remote {
    Any,
    Prefix(IpNet),
    Group(usize),
    AddressGroup,
}

#[derive(Debug)]
struct Rule {
    group: usize,
    ingress: bool,
    ipv4: bool,
    protocol: Option<Protocol>,
    /// Destination ports, or one ICMP type.
    range: Option<(u16, u16)>,
    remote: Remote,
}

#[derive(Debug)]
struct World {
    rules: Vec<Rule>,
    /// Each guest's groups.
    groups: Vec<BTreeSet<usize>>,
    address_group: BTreeSet<IpNet>,
}

#[derive(Debug, Clone, Copy)]
struct Packet {
    guests: [usize; 2],
    ends: [Station; 2],
    protocol: Protocol,
    /// For ICMP, its id and nothing.
    ports: [u16; 2],
    answer: bool,
}

impl World {
    fn delivers(&self, packet: &Packet) -> bool {
        // An answer is only sent to a packet that arrived.
        let passes = |side: usize| {
            let groups = &self.groups[packet.guests[side]];
            let allowed = |rule: &Rule| groups.contains(&rule.group) && self.matches(rule, packet, side);
            packet.answer && !groups.contains(&STATELESS) || self.rules.iter().any(allowed)
        };
        passes(0) && passes(1)
    }

    /// `side` is 0 at the sender and 1 at the receiver.
    fn matches(&self, rule: &Rule, packet: &Packet, side: usize) -> bool {
        let (peer, address) = (packet.guests[1 - side], packet.ends[1 - side].ip);
        let number = match packet.protocol {
            Protocol::Icmp => echo_type(address.is_ipv4(), packet.answer),
            _ => packet.ports[1],
        };
        rule.ingress == (side == 1)
            && rule.ipv4 == address.is_ipv4()
            && rule.protocol.is_none_or(|protocol| protocol == packet.protocol)
            && rule.range.is_none_or(|(first, last)| (first..=last).contains(&number))
            && match rule.remote {
                Remote::Any => true,
                Remote::Prefix(prefix) => prefix.contains(&address),
                Remote::Group(group) => self.groups[peer].contains(&group),
                Remote::AddressGroup => self.address_group.iter().any(|prefix| prefix.contains(&address)),
            }
    }
}

fn echo_type(ipv4: bool, answer: bool) -> u16 {
    match (ipv4, answer) {
        (true, false) => 8,
        (true, true) => 0,
        (false, false) => 128,
        (false, true) => 129,
    }
}

/// Each round changes the last one's groups in place, so that changes are tested as much as results.
pub fn check(bench: &Bench, rounds: u64) {
    let group = |number| bench.api.create("security-groups", json!({"stateful": number != STATELESS}));
    let groups: Vec<Resource> = (0..=STATELESS).map(group).collect();
    let address_group = bench.api.create("address-groups", json!({"name": "some"}));
    let mut source_ports = (20_000..60_000).cycle();
    for seed in 0..rounds {
        let world = World::random(&mut Rng::with_seed(seed), bench);
        world.install(bench, &groups, &address_group);
        // Hosts take a moment to follow. A pass must then agree on every packet.
        let deadline = Instant::now() + WAIT_TIMEOUT;
        let mut patience = Duration::from_millis(100);
        while let Some(wrong) = disagreement(bench, &world, &mut source_ports, patience) {
            assert!(Instant::now() < deadline, "seed {seed}: {wrong} in {world:#?}");
            patience = (patience * 2).min(Duration::from_secs(5));
        }
    }
}

/// Sends every kind of packet between all guests, and answers those that arrive.
fn disagreement(
    bench: &Bench,
    world: &World,
    source_ports: &mut impl Iterator<Item = u16>,
    patience: Duration,
) -> Option<String> {
    let count = bench.guests.len();
    let pairs =
        (0..count).flat_map(|from| (0..count).map(move |to| [from, to])).filter(|[from, to]| from != to);
    let services =
        PORTS.flat_map(|port| [(Protocol::Tcp, port), (Protocol::Udp, port)]).chain([(Protocol::Icmp, 0)]);
    let mut packets = Vec::new();
    for guests in pairs {
        for ends in
            [Station::ipv4, Station::ipv6].map(|station| guests.map(|guest| station(bench.port(guest))))
        {
            let packet = |(protocol, port)| Packet {
                guests,
                ends,
                protocol,
                ports: [source_ports.next().unwrap(), port],
                answer: false,
            };
            packets.extend(services.clone().map(packet));
        }
    }
    let answers: Vec<Packet> =
        packets.iter().filter(|packet| world.delivers(packet)).map(Packet::answer).collect();
    [packets, answers].iter().find_map(|packets| {
        let arrived = send(bench, world, packets, patience);
        let wrong = packets
            .iter()
            .enumerate()
            .find(|(number, packet)| arrived.contains(number) != world.delivers(packet))?
            .1;
        Some(format!("{wrong:?} should {}arrive", if world.delivers(wrong) { "" } else { "not " }))
    })
}

/// The numbers of the packets that arrive.
fn send(bench: &Bench, world: &World, packets: &[Packet], patience: Duration) -> BTreeSet<usize> {
    let mark = fastrand::u64(..).to_be_bytes();
    let mut arrived = BTreeSet::new();
    let collect = |arrived: &mut BTreeSet<usize>| {
        for guest in 0..bench.guests.len() {
            for frame in bench.wire(guest).drain() {
                let Some(at) = frame.windows(8).position(|bytes| bytes == mark) else { continue };
                let number = u16::from_be_bytes([frame[at + 8], frame[at + 9]]).into();
                // A frame for an unknown MAC is flooded to others too.
                arrived.extend(Some(number).filter(|&number: &usize| packets[number].guests[1] == guest));
            }
        }
    };
    // Forbidden ones first, so that they have had their time once the allowed ones are in.
    let mut order: Vec<usize> = (0..packets.len()).collect();
    order.sort_by_key(|&number| world.delivers(&packets[number]));
    for some in order.chunks(16) {
        for &number in some {
            let packet = &packets[number];
            bench
                .wire(packet.guests[0])
                .send(&packet.frame(&[&mark[..], &(number as u16).to_be_bytes()].concat()));
        }
        collect(&mut arrived);
    }
    let deadline = Instant::now() + patience;
    loop {
        std::thread::sleep(Duration::from_millis(20));
        collect(&mut arrived);
        let complete =
            order.iter().all(|number| arrived.contains(number) || !world.delivers(&packets[*number]));
        if complete || Instant::now() > deadline {
            return arrived;
        }
    }
}

impl Packet {
    fn answer(&self) -> Self {
        let ([from, to], [here, there], [source, destination]) = (self.guests, self.ends, self.ports);
        let ports = if self.protocol == Protocol::Icmp { self.ports } else { [destination, source] };
        Self { guests: [to, from], ends: [there, here], protocol: self.protocol, ports, answer: true }
    }

    fn frame(&self, payload: &[u8]) -> Vec<u8> {
        let [from, to] = self.ends;
        match self.protocol {
            Protocol::Tcp => from.tcp(to, self.ports, self.answer, payload),
            Protocol::Udp => from.udp(to, self.ports, payload),
            Protocol::Icmp => from.echo(to, self.ports[0], self.answer, payload),
        }
    }
}

impl World {
    fn random(random: &mut Rng, bench: &Bench) -> Self {
        let groups = |_| match random.u8(..8) {
            0 | 1 => BTreeSet::from([STATELESS]),
            _ => (0..STATELESS).filter(|_| random.u8(..3) > 0).collect(),
        };
        Self {
            groups: (0..bench.guests.len()).map(groups).collect(),
            address_group: [true, true, false, false].map(|ipv4| random_prefix(random, bench, ipv4)).into(),
            rules: (0..random.usize(30..70)).map(|_| Rule::random(random, bench)).collect(),
        }
    }

    fn install(&self, bench: &Bench, groups: &[Resource], address_group: &Resource) {
        let api = &bench.api;
        for group in groups {
            for rule in api.list(&format!("security-group-rules?security_group_id={}", group.id())) {
                api.delete("security-group-rules", rule.id());
            }
        }
        let path = format!("address-groups/{}", address_group.id());
        let old = api.show("address-groups", address_group.id())["addresses"].clone();
        if old != json!([]) {
            api.put(&format!("{path}/remove_addresses"), json!({"addresses": old})).expect(200);
        }
        api.put(&format!("{path}/add_addresses"), json!({"addresses": self.address_group})).expect(200);
        for rule in &self.rules {
            let reply = api.post(
                "security-group-rules",
                json!({"security_group_rule": rule.to_json(groups, address_group)}),
            );
            assert!(reply.status == 201 || reply.error_type() == "SecurityGroupRuleExists", "{reply:?}");
        }
        for (guest, own) in self.groups.iter().enumerate() {
            bench.update(
                guest,
                json!({"security_groups": own.iter().map(|&group| groups[group].id()).collect::<Vec<_>>()}),
            );
        }
    }
}

/// Around one of the guests, so that it holds some of them and not others.
fn random_prefix(random: &mut Rng, bench: &Bench, ipv4: bool) -> IpNet {
    let port = bench.port(random.usize(..bench.guests.len()));
    let (address, bits): (IpAddr, u8) = if ipv4 { (port.ip(), 32) } else { (port.ipv6(), 128) };
    IpNet::new_assert(address, bits - [0, 0, 1, 2, 8][random.usize(..5)]).trunc()
}

impl Rule {
    fn random(random: &mut Rng, bench: &Bench) -> Self {
        let ipv4 = random.bool();
        let protocol = [
            None,
            Some(Protocol::Tcp),
            Some(Protocol::Tcp),
            Some(Protocol::Udp),
            Some(Protocol::Udp),
            Some(Protocol::Icmp),
        ][random.usize(..6)];
        let range = protocol.filter(|_| random.u8(..4) > 0).map(|protocol| match protocol {
            Protocol::Icmp => [echo_type(ipv4, random.u8(..3) == 0); 2].into(),
            _ => {
                let first = random.u16(PORTS);
                (first, random.u16(first..=*PORTS.end()))
            }
        });
        let remote = match random.u8(..6) {
            0 | 1 => Remote::Any,
            2 | 3 => Remote::Prefix(random_prefix(random, bench, ipv4)),
            4 => Remote::Group(random.usize(..=STATELESS)),
            _ => Remote::AddressGroup,
        };
        Self { group: random.usize(..=STATELESS), ingress: random.bool(), ipv4, protocol, range, remote }
    }

    fn to_json(&self, groups: &[Resource], address_group: &Resource) -> Value {
        let mut rule = json!({
            "security_group_id": groups[self.group].id(),
            "direction": if self.ingress { "ingress" } else { "egress" },
            "ethertype": if self.ipv4 { "IPv4" } else { "IPv6" },
            "protocol": self.protocol.map(|protocol| format!("{protocol:?}").to_lowercase()),
            "port_range_min": self.range.map(|(first, _)| first),
            "port_range_max": self.range.filter(|_| self.protocol != Some(Protocol::Icmp)).map(|(_, last)| last),
        });
        match self.remote {
            Remote::Any => {}
            Remote::Prefix(prefix) => rule["remote_ip_prefix"] = json!(prefix),
            Remote::Group(group) => rule["remote_group_id"] = groups[group].id().into(),
            Remote::AddressGroup => rule["remote_address_group_id"] = address_group.id().into(),
        }
        rule
    }
}
