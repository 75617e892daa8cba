//! `trace` is held against real packets, in a cloud that is changed at random. `TRACE_SEEDS` sets how often.

use std::net::IpAddr;
use std::thread;

use baryon_lab::{Cloud, CloudBuilder, Guest, Machine, OUTSIDE_IP, Resource, eventually};
use fastrand::Rng;
use serde_json::{Value, json};

const PORTS: [u16; 3] = [80, 81, 8080];
/// The last is stateless.
const GROUPS: usize = 3;

on_both_backends!(verdicts_agree_with_packets);

/// Router `edge` joins the networks 10.0.0 and 10.0.1 to the outside, and `inner` joins 10.0.2 to 10.0.1.
struct World<'a> {
    cloud: &'a Cloud,
    public: Resource,
    edge: Resource,
    inner: Resource,
    groups: Vec<Resource>,
    guests: Vec<Guest>,
    floating: Resource,
    forwarding: Resource,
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
    let world = World::new(&cloud);
    let machines = world.guests.iter().map(Guest::machine).chain([cloud.outside()]);
    let _services: Vec<_> =
        machines.flat_map(|it| PORTS.map(|port| (it.serve_tcp(port), it.serve_udp(port)))).collect();
    let mut verdicts = Vec::new();
    for seed in 1..=std::env::var("TRACE_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        let mut random = Rng::with_seed(seed);
        world.change(&mut random);
        cloud.wait_for_flows();
        let questions: Vec<_> = (0..40).map(|_| world.question(&mut random)).collect();
        // The back end follows the change in its own time, so all are asked until all agree at once.
        eventually(&format!("the traces of seed {seed} agree with packets"), || {
            let agreed: Vec<_> = thread::scope(|scope| {
                let asking: Vec<_> = questions
                    .iter()
                    .map(|&it| {
                        let world = &world;
                        scope.spawn(move || world.compare(it))
                    })
                    .collect();
                asking.into_iter().map(|thread| thread.join().unwrap()).collect()
            });
            println!("seed {seed}: {} of {} agree", agreed.iter().flatten().count(), agreed.len());
            agreed.into_iter().collect::<Option<Vec<_>>>().map(|all| verdicts.extend(all)).is_some()
        });
    }
    let passed = verdicts.iter().filter(|&&passed| passed).count();
    println!("{passed} of {} passed", verdicts.len());
    assert!((verdicts.len() / 5..verdicts.len() * 4 / 5).contains(&passed), "the rules decide too little");
}

impl<'a> World<'a> {
    fn new(cloud: &'a Cloud) -> Self {
        let (api, public) = (&cloud.api, cloud.public_network());
        let networks = ["a", "b", "c"].map(|name| api.network(name));
        let subnets = [0, 1, 2].map(|n| api.subnet(&networks[n], &format!("10.0.{n}.0/24")));
        let (edge, inner) =
            (api.router("edge", &[&subnets[0], &subnets[1]]), api.router("inner", &[&subnets[2]]));
        let leg = api.port_with(&networks[1], json!({"fixed_ips": [{"ip_address": "10.0.1.254"}]}));
        api.put(&format!("routers/{}/add_router_interface", inner.id()), json!({"port_id": leg.id()}))
            .expect(200);
        let edge =
            api.update("routers", edge.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
        let gateway = edge["external_gateway_info"]["external_fixed_ips"][0]["ip_address"].as_str().unwrap();
        cloud.outside().ip(&format!("route add 10.0.0.0/16 via {gateway}"));
        let group =
            |n| api.create("security-groups", json!({"name": format!("g{n}"), "stateful": n < GROUPS - 1}));
        let [floating, forwarding] =
            [(); 2].map(|()| api.create("floatingips", json!({"floating_network_id": public.id()})));
        let guests = [(0, 0), (1, 0), (1, 1), (0, 2)]
            .map(|(host, network)| cloud.boot(host, &networks[network]))
            .into();
        Self {
            cloud,
            public,
            edge,
            inner,
            groups: (0..GROUPS).map(group).collect(),
            guests,
            floating,
            forwarding,
        }
    }

    fn change(&self, random: &mut Rng) {
        let api = &self.cloud.api;
        for group in &self.groups {
            for rule in api.list(&format!("security-group-rules?security_group_id={}", group.id())) {
                api.delete("security-group-rules", rule.id());
            }
            for _ in 0..10 {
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
        let mut routes = |destination, nexthop| {
            Vec::from_iter(
                (random.u8(..4) > 0).then(|| json!({"destination": destination, "nexthop": nexthop})),
            )
        };
        let (outward, inward) = (routes("0.0.0.0/0", "10.0.1.1"), routes("10.0.2.0/24", "10.0.1.254"));
        api.update("routers", self.inner.id(), json!({"routes": outward}));
        let gateway = json!({"network_id": self.public.id(), "enable_snat": random.u8(..4) > 0});
        api.update("routers", self.edge.id(), json!({"routes": inward, "external_gateway_info": gateway}));

        let forwardings = format!("floatingips/{}/port_forwardings", self.forwarding.id());
        api.list(&forwardings).iter().for_each(|old| api.delete(&forwardings, old.id()));
        let floats = random.usize(..3);
        api.update("floatingips", self.floating.id(), json!({"port_id": self.guests[floats].port.id()}));
        let target = &self.guests[(floats + random.usize(1..3)) % 3];
        let forwarding = json!({"protocol": "tcp", "external_port": 8080, "internal_port": 80,
            "internal_port_id": target.port.id(), "internal_ip_address": target.ip()});
        api.post(&forwardings, json!({"port_forwarding": forwarding})).expect(201);
    }

    fn rule(&self, group: &Resource, random: &mut Rng) -> Value {
        let protocol = [None, Some("tcp"), Some("tcp"), Some("udp"), Some("icmp")][random.usize(..5)];
        let port =
            (matches!(protocol, Some("tcp" | "udp")) && random.bool()).then(|| PORTS[random.usize(..2)]);
        let direction = if random.bool() { "ingress" } else { "egress" };
        let mut rule = json!({"security_group_id": group.id(), "direction": direction, "protocol": protocol,
            "port_range_min": port, "port_range_max": port});
        match random.usize(..7) {
            n @ 0..3 => rule["remote_ip_prefix"] = ["10.0.0.0/24", "10.0.0.0/22", "203.0.113.0/24"][n].into(),
            3 => rule["remote_group_id"] = self.groups[random.usize(..GROUPS)].id().into(),
            _ => {}
        }
        rule
    }

    fn question(&self, random: &mut Rng) -> Question {
        let from = Some(random.usize(..=self.guests.len())).filter(|&n| n < self.guests.len());
        let (protocol, port) = (["tcp", "tcp", "udp", "icmp"][random.usize(..4)], PORTS[random.usize(..2)]);
        let address = |floating: &Resource| floating.text("floating_ip_address").parse().unwrap();
        match random.usize(..8) {
            0 | 1 if from.is_some() => Question { from, to: OUTSIDE_IP.into(), protocol, port },
            0..=2 => Question { from, to: address(&self.floating), protocol, port },
            3 => Question {
                from,
                to: address(&self.forwarding),
                protocol: "tcp",
                port: [81, 8080, 8080][random.usize(..3)],
            },
            _ => {
                let to = (from.unwrap_or(random.usize(..4)) + random.usize(1..4)) % 4;
                Question { from, to: self.guests[to].ip(), protocol, port }
            }
        }
    }

    /// Whether the packet and its reply pass, if the trace says the same of that and of the sender's address.
    fn compare(&self, question: Question) -> Option<bool> {
        let Question { from, to, protocol, port } = question;
        let (machine, name): (&Machine, _) = match from {
            Some(guest) => (&self.guests[guest], self.guests[guest].port.id().to_owned()),
            None => (self.cloud.outside(), OUTSIDE_IP.to_string()),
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
