//! What the demo shows. Each step is proved with real requests and packets.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use baryon_lab_core::{
    Backend, Cloud, Guest, Machine, NovaMetadata, OUTSIDE_IP, Resource, Service, wait_for,
};
use serde_json::json;

use super::narrator::Narrator;

const MAP: &str = "
           outside  203.0.113.1
              │
           router ─────────────────────┐
              │                        │
      ┌───────┴──────┐ web 10.0.1.0/24 │ data 10.0.2.0/24
    alice           bob              carol
   (host1)        (host2)           (host2)";

/// The cloud as the tour leaves it: running.
pub struct Tour {
    pub guests: [Guest; 3],
    pub cloud: Cloud,
    _nova: NovaMetadata,
    _server_of_bob: Service,
}

impl Tour {
    pub fn give(narrator: &Narrator, binary: &Path, backend: impl Backend + 'static) -> Self {
        let name = backend.name();
        narrator.chapter(&format!("Baryon with the {name} back end: two hosts, in private namespaces"));
        narrator.say(MAP);

        narrator.chapter("Build the cloud");
        let cloud = narrator.step("A server and two hosts' agents start", || {
            let builder =
                Cloud::builder(binary).backend(backend).server_config("[DEFAULT]\ndns_domain = demo.");
            let cloud = builder.agent_config(&NovaMetadata::agent_config()).start();
            let url = cloud.server.url();
            (cloud, url)
        });
        let nova = NovaMetadata::start(&cloud.controller);
        let [public, web, data] =
            narrator.step("The API makes three networks and a router", || make_networks(&cloud));

        narrator.chapter("Boot the guests");
        let guests =
            [("alice", 0, &web), ("bob", 1, &web), ("carol", 1, &data)].map(|(name, host, network)| {
                narrator.step(&format!("{name} is wired on host{}, and gets a lease", host + 1), || {
                    boot(&cloud, name, host, network)
                })
            });

        narrator.chapter("Let them talk");
        show_reach(narrator, &guests);
        show_services(narrator, &guests);

        narrator.chapter("Meet the outside");
        let server_of_bob = guests[1].serve_tcp(80);
        show_outside(narrator, &cloud, &public, &guests);

        narrator.chapter("Break things");
        show_outage(narrator, &cloud, &guests);
        Self { guests, cloud, _nova: nova, _server_of_bob: server_of_bob }
    }
}

fn make_networks(cloud: &Cloud) -> ([Resource; 3], String) {
    let api = &cloud.api;
    let (public, web, data) = (cloud.public_network(), api.network("web"), api.network("data"));
    let router = api.router("router", &[&api.subnet(&web, "10.0.1.0/24"), &api.subnet(&data, "10.0.2.0/24")]);
    api.update("routers", router.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
    let evidence =
        format!("web is {} {}", web.text("provider:network_type"), web["provider:segmentation_id"]);
    ([public, web, data], evidence)
}

fn boot(cloud: &Cloud, name: &str, host: usize, network: &Resource) -> (Guest, String) {
    let port = json!({"name": name, "dns_name": name, "device_id": format!("instance-{name}")});
    let guest = cloud.plug_named(name, host, &cloud.api.port_with(network, port));
    cloud.api.await_active(&guest.port);
    let lease = guest.lease();
    (guest, format!("{}/{}, MTU {}", &lease["ip"], &lease["mask"], &lease["mtu"]))
}

fn show_reach(narrator: &Narrator, [alice, bob, carol]: &[Guest; 3]) {
    narrator.check("alice pings bob, through a tunnel", || ping(alice, bob.ip()));
    narrator.check("alice pings her gateway", || ping(alice, "10.0.1.1"));
    narrator.check("alice pings carol, through the router", || ping(alice, carol.ip()));
}

fn show_services(narrator: &Narrator, [alice, bob, _]: &[Guest; 3]) {
    narrator.check("alice finds bob by name", || {
        let look_up = format!("busybox nslookup -type=a bob.demo | grep -x 'Address: {}'", bob.ip());
        wait_for("alice resolves bob.demo", || {
            alice.succeeds(&look_up).then(|| format!("bob.demo is {}", bob.ip()))
        })
    });
    if let Err(why) = File::options().write(true).open("/dev/net/tun") {
        return narrator.skip(&format!("Metadata is left out, since it needs /dev/net/tun: {why}"));
    }
    narrator.check("bob asks the metadata service who he is", || {
        wait_for("bob gets his metadata", || bob.metadata("/latest/meta-data/instance-id"))
    });
}

fn show_outside(narrator: &Narrator, cloud: &Cloud, public: &Resource, [alice, bob, _]: &[Guest; 3]) {
    let (api, outside) = (&cloud.api, cloud.outside());
    narrator.check("alice gets out through the router's NAT", || {
        let _server = outside.serve_tcp(80);
        format!("seen as {}", alice.await_tcp(OUTSIDE_IP, 80))
    });
    let floating = narrator.step("bob gets a floating IP", || {
        let floating =
            api.create("floatingips", json!({"floating_network_id": public.id(), "port_id": bob.port.id()}));
        let ip = floating.text("floating_ip_address").to_owned();
        let _server = outside.serve_udp(7);
        wait_for("bob is seen at it", || bob.udp(OUTSIDE_IP, 7).filter(|seen| seen.to_string() == ip));
        (ip.clone(), ip)
    });
    narrator.check("His security group keeps the outside out", || {
        assert!(outside.tcp(&*floating, 80).is_none(), "the outside reached bob, with no rule for it");
        "no answer from port 80".into()
    });
    narrator.check("One rule lets it in", || {
        let group = api.show("security-groups", bob.port["security_groups"][0].as_str().expect("a group"));
        api.rule(&group, json!({"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}));
        format!("bob hears from {}", outside.await_tcp(&*floating, 80))
    });
}

fn show_outage(narrator: &Narrator, cloud: &Cloud, [alice, _, carol]: &[Guest; 3]) {
    narrator.check("With server and agents killed, traffic flows", || {
        cloud.server.kill();
        cloud.hosts.iter().for_each(|host| host.kill_agent());
        ping(alice, carol.ip())
    });
    narrator.check("They restart where they left off", || {
        cloud.server.start();
        cloud.hosts.iter().for_each(|host| host.start_agent());
        format!("alice renews {}", &alice.lease()["ip"])
    });
}

fn ping(from: &Machine, to: impl Display) -> String {
    from.await_ping(&to);
    let output = from.sh(&format!("busybox ping -c 1 {to}"));
    let time = output.split_once("time=").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
    format!("{to} answers in {time}")
}
