//! A member of one project, within the default quotas, who does all that costs the server most.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use baryon_lab::{Api, Resource, Server};
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

/// Its ports are on these: Nova's default quota is ten guests.
pub const HOSTS: usize = 10;

/// With each network's port for DHCP, that is the quota.
const PORTS: usize = 480;
const CONNECTIONS: usize = 8;

pub struct Workload {
    pub name: &'static str,
    action: Action,
}

enum Action {
    /// Each connection sends its request with the next number as soon as the last is answered.
    Repeat(fn(&Noisy, usize) -> RequestBuilder),
    /// This many connections send this, and then neither read nor write.
    Stall(usize, &'static str),
}

const fn repeat(name: &'static str, request: fn(&Noisy, usize) -> RequestBuilder) -> Workload {
    Workload { name, action: Action::Repeat(request) }
}

const UNREAD_LIST: &str =
    "GET /v2.0/ports HTTP/1.1\r\nx-auth-token: u:noisy\r\nx-roles: member,reader\r\n\r\n";
const UNSENT_BODY: &str = "GET /healthcheck HTTP/1.1\r\ncontent-length: 100\r\n\r\n";

pub const WORKLOADS: [Workload; 11] = [
    repeat("Adds 99 SLAAC subnets under its ports", |it, _| {
        let subnet = |n| json!({"network_id": it.network.id(), "ip_version": 6, "cidr": format!("fd00:{n}::/64"), "ipv6_address_mode": "slaac"});
        it.send("POST", "subnets", json!({"subnets": Vec::from_iter((0..99).map(subnet))}))
    }),
    repeat("Filters by 1,900 parts of addresses", |it, _| {
        let values = (0..1900).map(|n| format!("fixed_ips=ip_address_substr={n}x&"));
        it.api.request("GET", &format!("ports?{}", String::from_iter(values)))
    }),
    repeat("Lists all its ports, sorted", |it, _| it.api.request("GET", "ports?sort_key=name&sort_dir=asc")),
    Workload { name: "Leaves 236 lists unread", action: Action::Stall(236, UNREAD_LIST) },
    Workload { name: "Announces 10,000 bodies, and sends none", action: Action::Stall(10_000, UNSENT_BODY) },
    repeat("Sends 4 MiB of objects with a wrong token", |it, _| {
        it.api.request("POST", "/baryon/agent/report").bearer_auth("wrong").body(it.objects.clone())
    }),
    repeat("Sends them as a new port", |it, _| it.api.request("POST", "ports").body(it.objects.clone())),
    repeat("Renames a group of 10,000 addresses", |it, n| {
        let path = format!("address-groups/{}?fields=id", it.addresses.id());
        it.send("PUT", &path, json!({"address_group": {"name": n.to_string()}}))
    }),
    repeat("Turns its network off and on", |it, n| {
        it.send(
            "PUT",
            &format!("networks/{}", it.network.id()),
            json!({"network": {"admin_state_up": n % 2 == 0}}),
        )
    }),
    repeat("Changes the members of its security group", |it, n| {
        let pairs = json!([{"ip_address": Ipv4Addr::from_bits(0xac10_0000 + n as u32)}]);
        it.send(
            "PUT",
            &format!("ports/{}", it.ports[n % PORTS]),
            json!({"port": {"allowed_address_pairs": pairs}}),
        )
    }),
    repeat("Changes its subnet's name server", |it, n| {
        let servers = [Ipv4Addr::from_bits(0xac10_0000 + n as u32)];
        it.send(
            "PUT",
            &format!("subnets/{}", it.subnet.id()),
            json!({"subnet": {"dns_nameservers": servers}}),
        )
    }),
];

pub struct Noisy {
    api: Api,
    server: SocketAddr,
    network: Resource,
    subnet: Resource,
    ports: Vec<String>,
    addresses: Resource,
    objects: bytes::Bytes,
}

impl Noisy {
    /// Each port has all the addresses, tags and DHCP options that it may.
    pub fn build(server: &Server) -> Self {
        // The thread that sends its requests starts here.
        let api = thread::scope(|scope| scope.spawn(|| polite(|| Api::new(&server.url()))).join())
            .expect("a client");
        let api = api.member_of("noisy");
        let network = api.network("noisy");
        let subnet = api.subnet(&network, "10.0.0.0/15");
        let text = |n: usize| format!("{n:0>255}");
        let option = |n| json!({"opt_name": format!("option{n}"), "opt_value": text(n)});
        let large = json!({
            "fixed_ips": vec![json!({"subnet_id": subnet.id()}); 128], "tags": Vec::from_iter((0..50).map(text)),
            "extra_dhcp_opts": Vec::from_iter((0..64).map(option)),
        });
        let port = |n| {
            let id = api.port_with(&network, large.clone()).id().to_owned();
            server.api.update("ports", &id, json!({"binding:host_id": format!("host{}", n % HOSTS)}));
            id
        };
        let ports = (0..PORTS).map(port).collect();
        let addresses =
            Vec::from_iter((0..10_000).map(|n| format!("{}/32", Ipv4Addr::from_bits(0x0a80_0000 + 2 * n))));
        let addresses = api.create("address-groups", json!({"addresses": addresses}));
        let objects = format!(r#"{{"ports":[{}{{}}]}}"#, r#"{"a":1},"#.repeat(524_000)).into();
        Self { api, server: server.address(), network, subnet, ports, addresses, objects }
    }

    /// Returns how many requests succeeded, and how many did not.
    pub fn run(&self, workloads: &[Workload], is_over: &AtomicBool) -> (usize, usize) {
        let (next, answers, refusals) = &<(AtomicUsize, AtomicUsize, AtomicUsize)>::default();
        let repeat = |request: fn(&Self, usize) -> RequestBuilder| {
            while !is_over.load(Relaxed) {
                let answer =
                    request(self, next.fetch_add(1, Relaxed)).send().and_then(|it| it.error_for_status());
                let is_whole = answer.is_ok_and(|mut body| io::copy(&mut body, &mut io::sink()).is_ok());
                (if is_whole { answers } else { refusals }).fetch_add(1, Relaxed);
            }
        };
        polite(|| {
            thread::scope(|scope| {
                for workload in workloads {
                    match workload.action {
                        Action::Repeat(request) => {
                            (0..CONNECTIONS).for_each(|_| drop(scope.spawn(move || repeat(request))))
                        }
                        Action::Stall(count, request) => {
                            drop(scope.spawn(move || self.stall(count, request, is_over)))
                        }
                    }
                }
            })
        });
        (answers.load(Relaxed), refusals.load(Relaxed))
    }

    fn stall(&self, count: usize, request: &str, is_over: &AtomicBool) {
        let open = |_| {
            TcpStream::connect(self.server).and_then(|mut it| it.write_all(request.as_bytes()).map(|()| it))
        };
        let _held = Vec::from_iter((0..count).take_while(|_| !is_over.load(Relaxed)).map(open));
        while !is_over.load(Relaxed) {
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn send(&self, method: &str, path: &str, body: Value) -> RequestBuilder {
        self.api.request(method, path).json(&body)
    }
}

/// A real tenant's clients take none of the server's cores, so these threads, and those they start, yield to it.
fn polite<T>(work: impl FnOnce() -> T) -> T {
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10).expect("a lower priority");
    work()
}
