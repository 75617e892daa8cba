//! `trace` is held against real packets, in a cloud that is changed at random. `TRACE_SEEDS` sets how often.

mod routers;

use std::net::IpAddr;
use std::thread;

use baryon_lab::{
    Cloud, CloudBuilder, Guest, Machine, OUTSIDE_IP, OUTSIDE_IPV6, Ovn, Resource, Routed, eventually,
    require_lab,
};
use fastrand::Rng;
use serde_json::{Value, json};

use self::routers::Routers;

const PORTS: [u16; 3] = [80, 81, 8080];
/// The last is stateless.
const GROUPS: usize = 3;

on_both_backends!(verdicts_agree_with_packets);

struct World<'a> {
    cloud: &'a Cloud,
    outside: &'a Machine,
    groups: Vec<Resource>,
    guests: [Guest; 4],
    /// The routed back end has none.
    routers: Option<Routers>,
}

#[derive(Debug, Clone, Copy)]
struct Question {
    /// Absent for the machine outside.
    from: Option<usize>,
    to: IpAddr,
    protocol: &'static str,
    port: u16,
}

fn verdicts_agree_with_packets(builder: CloudBuilder) {
    let cloud = builder.start();
    let networks = ["a", "b", "c"].map(|name| cloud.api.network(name));
    let subnets = [0, 1, 2].map(|number| add_subnets(&cloud, &networks[number], number));
    let routers = Routers::new(&cloud, &networks[1], &subnets);
    let guests = [(0, 0), (1, 0), (1, 1), (0, 2)].map(|(host, network)| cloud.boot(host, &networks[network]));
    check(&World::new(&cloud, cloud.outside(), guests, Some(routers)));
}

#[test]
fn verdicts_agree_with_packets_on_routed_hosts() {
    require_lab!();
    let cloud = Cloud::builder(crate::BARYON).backend(Routed).start();
    let network = cloud.api.create("networks", cloud.backend.guest_network());
    let ipv4 = [add_subnets(&cloud, &network, 0)[0].clone(), cloud.api.subnet(&network, "10.0.1.0/24")];
    let guests = [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(host, subnet)| {
        cloud.boot_with(host, &network, json!({"fixed_ips": [{"subnet_id": ipv4[subnet].id()}]}))
    });
    // The outside is the hosts' own router. It sends all guests' packets to the first of them.
    let outside = cloud.switches();
    outside.sysctl("ipv6/conf/all/disable_ipv6", "0");
    outside.ip(&format!(
        "address add 198.18.0.254/24 dev underlay0\naddress add 2001:db8:fffe::fe/64 dev underlay0 nodad
         address add {OUTSIDE_IP} dev lo\naddress add {OUTSIDE_IPV6} dev lo nodad
         route add 10.0.0.0/16 via {} src {OUTSIDE_IP}\nroute add fd00::/16 via 2001:db8:fffe::{} src {OUTSIDE_IPV6}",
        cloud.hosts[0].underlay_ip(),
        cloud.hosts[0].underlay_ip().octets()[3],
    ));
    for host in &cloud.hosts {
        host.ip("route add default via 198.18.0.254\nroute add default via 2001:db8:fffe::fe");
    }
    check(&World::new(&cloud, outside, guests, None));
}

/// 10.0.N.0/24 and fd00:0:0:N::/64.
fn add_subnets(cloud: &Cloud, network: &Resource, number: usize) -> [Resource; 2] {
    let slaac = json!({"ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"});
    [
        cloud.api.subnet(network, &format!("10.0.{number}.0/24")),
        cloud.api.subnet_with(network, &format!("fd00:0:0:{number}::/64"), slaac),
    ]
}

fn check(world: &World) {
    let machines = world.guests.iter().map(Guest::machine).chain([world.outside]);
    let _services: Vec<_> =
        machines.flat_map(|it| PORTS.map(|port| (it.serve_tcp(port), it.serve_udp(port)))).collect();
    let mut verdicts = Vec::new();
    for seed in 1..=std::env::var("TRACE_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        world.change(&mut random);
        world.cloud.wait_for_flows();
        let questions: Vec<_> = (0..60).map(|_| world.question(&mut random)).collect();
        // The back end follows the change in its own time, so all are asked until all agree at once.
        eventually(&format!("the traces of seed {seed} agree with packets"), || {
            // Old entries with NAT can crash the userspace datapath of Open vSwitch 3.1.0.
            for host in world.cloud.hosts.iter().filter(|_| world.cloud.backend.name() == "ovn") {
                Ovn::appctl(host, "dpctl/flush-conntrack");
            }
            let agreed: Vec<_> = thread::scope(|scope| {
                let asking =
                    Vec::from_iter(questions.iter().map(|&it| scope.spawn(move || world.compare(it))));
                asking.into_iter().map(|thread| thread.join().unwrap()).collect()
            });
            println!("seed {seed}: {} of {} agree", agreed.iter().flatten().count(), agreed.len());
            let all = agreed.into_iter().collect::<Option<Vec<_>>>();
            all.map(|all| verdicts.extend(questions.iter().map(|it| it.to.is_ipv6()).zip(all))).is_some()
        });
    }
    for is_ipv6 in [false, true] {
        let [dropped, passed] =
            [false, true].map(|passes| verdicts.iter().filter(|&&it| it == (is_ipv6, passes)).count());
        println!("{passed} passed and {dropped} did not, with IPv6 {is_ipv6}");
        assert!(passed.min(dropped) * 6 > passed + dropped, "the rules decide too little");
    }
}

impl<'a> World<'a> {
    fn new(cloud: &'a Cloud, outside: &'a Machine, guests: [Guest; 4], routers: Option<Routers>) -> Self {
        let group = |n| {
            cloud.api.create("security-groups", json!({"name": format!("g{n}"), "stateful": n < GROUPS - 1}))
        };
        Self { cloud, outside, groups: (0..GROUPS).map(group).collect(), guests, routers }
    }

    fn change(&self, random: &mut Rng) {
        let api = &self.cloud.api;
        for group in &self.groups {
            for rule in api.list(&format!("security-group-rules?security_group_id={}", group.id())) {
                api.delete("security-group-rules", rule.id());
            }
            for _ in 0..16 {
                let reply = api
                    .post("security-group-rules", json!({"security_group_rule": self.rule(group, random)}));
                assert!(reply.status == 201 || reply.error_type() == "SecurityGroupRuleExists", "{reply:?}");
            }
        }
        for guest in &self.guests {
            let groups = [&[0][..], &[1], &[0, 1], &[2], &[]][random.usize(..5)];
            let ids: Vec<_> = groups.iter().map(|&group| self.groups[group].id()).collect();
            api.update(
                "ports",
                guest.port.id(),
                json!({"security_groups": ids, "port_security_enabled": !ids.is_empty()}),
            );
        }
        self.routers.iter().for_each(|routers| routers.change(api, &self.guests, random));
    }

    fn rule(&self, group: &Resource, random: &mut Rng) -> Value {
        let protocol = [None, Some("tcp"), Some("tcp"), Some("udp"), Some("icmp")][random.usize(..5)];
        let port =
            (matches!(protocol, Some("tcp" | "udp")) && random.bool()).then(|| PORTS[random.usize(..2)]);
        let direction = if random.bool() { "ingress" } else { "egress" };
        let (ethertype, prefixes) = match random.bool() {
            true => ("IPv4", ["10.0.0.0/24", "10.0.0.0/22", "203.0.113.0/24"]),
            false => ("IPv6", ["fd00::/64", "fd00::/62", "2001:db8:ffff::/64"]),
        };
        let mut rule = json!({"security_group_id": group.id(), "direction": direction, "protocol": protocol,
            "ethertype": ethertype, "port_range_min": port, "port_range_max": port});
        match random.usize(..7) {
            n @ 0..3 => rule["remote_ip_prefix"] = prefixes[n].into(),
            3 => rule["remote_group_id"] = self.groups[random.usize(..GROUPS)].id().into(),
            _ => {}
        }
        rule
    }

    fn question(&self, random: &mut Rng) -> Question {
        let from = Some(random.usize(..=self.guests.len())).filter(|&n| n < self.guests.len());
        let (protocol, port) = (["tcp", "tcp", "udp", "icmp"][random.usize(..4)], PORTS[random.usize(..2)]);
        let is_ipv6 = random.u8(..5) < 2;
        let to = match (random.usize(..8), self.routers.as_ref().filter(|_| !is_ipv6)) {
            (0 | 1, _) if from.is_some() => outside_ip(is_ipv6),
            (0..=2, Some(routers)) => routers.floating_ip(),
            (3, Some(routers)) => {
                let port = [81, 8080, 8080][random.usize(..3)];
                return Question { from, to: routers.forwarding_ip(), protocol: "tcp", port };
            }
            _ => {
                let guest = &self.guests[(from.unwrap_or(random.usize(..4)) + random.usize(1..4)) % 4];
                if is_ipv6 { guest.ipv6() } else { guest.ip() }
            }
        };
        Question { from, to, protocol, port }
    }

    /// Whether the packet and its reply pass, if the trace says the same of that and of the sender's address.
    fn compare(&self, question: Question) -> Option<bool> {
        let Question { from, to, protocol, port } = question;
        let (machine, name): (&Machine, _) = match from {
            Some(guest) => (&self.guests[guest], self.guests[guest].port.id().to_owned()),
            None => (self.outside, outside_ip(to.is_ipv6()).to_string()),
        };
        let path = format!("baryon/trace?from={name}&to={to}&protocol={protocol}&port={port}");
        let trace = &self.cloud.api.get(&path).expect(200)["trace"];
        let foreseen =
            (trace["verdict"] != "dropped").then(|| trace["seen_as"].as_str().unwrap().parse().unwrap());
        let seen = match protocol {
            "tcp" => machine.tcp(to, port),
            "udp" => machine.udp(to, port),
            // Ping itself takes an answer from any address.
            _ => machine
                .succeeds(&format!("busybox ping -c 1 -W 1 {to} | grep 'from {to}:'"))
                .then(|| foreseen.unwrap_or(to)),
        };
        if seen != foreseen {
            let steps = ["request", "reply"].into_iter().flat_map(|way| trace[way].as_array().unwrap());
            let steps: Vec<_> = steps.map(|step| step["text"].as_str().unwrap()).collect();
            println!("{question:?} gave {seen:?}, and not {foreseen:?}:\n    {}", steps.join("\n    "));
        }
        (seen == foreseen).then_some(seen.is_some())
    }
}

fn outside_ip(is_ipv6: bool) -> IpAddr {
    if is_ipv6 { OUTSIDE_IPV6.into() } else { OUTSIDE_IP.into() }
}
