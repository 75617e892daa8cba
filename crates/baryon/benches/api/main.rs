//! Baryon's API beside Neutron's, in one run. `scripts/bench` starts the rig and runs this.

mod load;
mod memory;

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use baryon_lab::rig::Keystone;
use baryon_lab::{Api, PaperAgent, Resource, Server, output_of};
use clap::Parser;
use serde_json::{Value, json};

use crate::load::{Call, Figures, Load};

/// The rig's Neutron has a chassis on each.
const HOSTS: [&str; 2] = ["compute-1", "compute-2"];

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000)]
    ports: usize,
    #[arg(long, default_value_t = 16)]
    connections: usize,
    /// For each operation
    #[arg(long, default_value_t = 10)]
    seconds: u64,
    /// Leave Neutron out
    #[arg(long)]
    alone: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Results {
    operations: Vec<(&'static str, Figures)>,
    memory: f64,
}

fn main() {
    let options = Options::parse();
    assert!(options.ports >= options.connections, "each connection needs a port of its own to bind");
    let keystone = Keystone::find().expect("Keystone: run scripts/bench");
    let token = keystone.token("admin");
    let baryon = measure_baryon(&options, &keystone, &token);
    let neutron = (!options.alone).then(|| measure_neutron(&options, &token));
    print_table(&options, &baryon, neutron.as_ref());
}

fn measure_baryon(options: &Options, keystone: &Keystone, token: &str) -> Results {
    let server = Server::builder(env!("CARGO_BIN_EXE_baryon"))
        .config("[DEFAULT]\nauth_strategy = keystone")
        .config(&keystone.section("keystone_authtoken"))
        .start();
    let admin = server.api.with_header("x-auth-token", token);
    let _agents = [0, 1].map(|n| PaperAgent::register(&admin, HOSTS[n], [192, 0, 2, n as u8 + 1].into()));
    measure(options, server.address(), token, &[server.pid()])
}

fn measure_neutron(options: &Options, token: &str) -> Results {
    let rig =
        |word| output_of(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../rig/neutron")).arg(word));
    let address = rig("url").trim().trim_start_matches("http://").parse().expect("Neutron's address");
    // Its database and OVN are left out, although Baryon's figure includes SQLite.
    let own = |line: &str| match line.split_once(' ')? {
        ("api" | "periodic" | "maintenance", pid) => pid.parse().ok(),
        _ => None,
    };
    measure(options, address, token, &rig("pids").lines().filter_map(own).collect::<Vec<_>>())
}

fn measure(options: &Options, server: SocketAddr, token: &str, pids: &[u32]) -> Results {
    eprintln!("making {} ports at {server}", options.ports);
    let api = Api::new(&format!("http://{server}")).with_header("x-auth-token", token);
    let (network, ports) = populate(&api, options.ports);
    let &Options { connections, seconds, .. } = options;
    let load = Load { server, token, connections, duration: Duration::from_secs(seconds) };

    // Each connection has ports of its own, and goes round them.
    let share = ports.len() / connections;
    let port = |client: usize, turn: usize| &ports[client * share + turn % share];
    let get = |path: String, port: &Resource| Call {
        method: "GET",
        path,
        body: String::new(),
        proof: port.id().into(),
    };
    let show = |client, turn| get(format!("/v2.0/ports/{}", port(client, turn).id()), port(client, turn));
    let by_device = |client, turn| {
        get(format!("/v2.0/ports?device_id={}", port(client, turn).text("device_id")), port(client, turn))
    };
    let list = |client, turn| get("/v2.0/ports".into(), port(client, turn));
    // Each round moves every port to the other host, so no request is one that changes nothing.
    let bind = |client, turn| {
        let host = HOSTS[turn / share % 2];
        let body = json!({"port": {"binding:host_id": host}}).to_string();
        Call {
            method: "PUT",
            path: format!("/v2.0/ports/{}", port(client, turn).id()),
            body,
            proof: host.into(),
        }
    };
    let create = |_, _| {
        let body = json!({"port": {"network_id": network.id()}}).to_string();
        Call { method: "POST", path: "/v2.0/ports".into(), body, proof: "ip_address".into() }
    };

    eprintln!("measuring {server}");
    Load { duration: Duration::from_secs(2), ..load }.run(show); // fills the token caches
    let mut operations = vec![
        ("Show a port", load.run(show)),
        ("List a device's ports", load.run(by_device)),
        ("List all ports, one client", Load { connections: 1, ..load }.run(list)),
        ("Bind a port", load.run(bind)),
    ];
    // Before the ports are many more for the faster side.
    let memory = pids.iter().copied().map(memory::of_tree).sum();
    operations.push(("Create a port", load.run(create)));
    Results { operations, memory }
}

fn populate(api: &Api, count: usize) -> (Resource, Vec<Resource>) {
    let network = api.network("bench");
    api.subnet(&network, "10.0.0.0/11");
    api.put(&format!("quotas/{}", network.text("project_id")), json!({"quota": {"port": -1}})).expect(200);
    let new_port = |n: usize| {
        let device = format!("00000000-0000-4000-8000-{n:012}");
        json!({"network_id": network.id(), "device_owner": "compute:nova", "device_id": device})
    };
    for batch in (0..count).map(new_port).collect::<Vec<Value>>().chunks(25) {
        api.post("ports", json!({"ports": batch})).expect(201);
    }
    let mut ports = api.list(&format!("ports?network_id={}", network.id()));
    ports.retain(|port| port["device_owner"] == "compute:nova");
    assert_eq!(ports.len(), count);
    (network, ports)
}

fn print_table(options: &Options, baryon: &Results, neutron: Option<&Results>) {
    let Options { ports, connections, seconds, .. } = options;
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    println!("{ports} ports, {connections} connections, {seconds} s each, {cores} cores, {build} build.\n");
    println!("| Operation | Baryon /s | p50, p99 ms | Errors | Neutron /s | p50, p99 ms | Errors | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let cells = |Figures { rate, median, p99, errors }: &Figures| {
        format!("{rate:.1} | {:.1}, {:.1} | {errors}", median.as_secs_f64() * 1e3, p99.as_secs_f64() * 1e3)
    };
    for (n, (name, ours)) in baryon.operations.iter().enumerate() {
        let theirs = neutron.map(|neutron| &neutron.operations[n].1);
        let theirs = theirs.map(|theirs| format!("{} | {:.0}×", cells(theirs), ours.rate / theirs.rate));
        println!("| {name} | {} | {} |", cells(ours), theirs.unwrap_or("| | |".into()));
    }
    let theirs = neutron.map(|neutron| format!(", Neutron {:.0} MiB", neutron.memory)).unwrap_or_default();
    println!("\nMemory (PSS) with {ports} ports: Baryon {:.0} MiB{theirs}.", baryon.memory);
}
