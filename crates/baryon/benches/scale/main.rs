//! A large cloud beside a small one, three servers beside one, and a quiet project beside a noisy one.
//!
//! `cargo bench --bench scale -- [cloud] [import] [servers] [neighbours]`. `PORTS` sets the large cloud's size, and `BARYON` the binary.

mod agents;
mod cloud;
mod import;
#[allow(dead_code, reason = "it is the API benchmark's")]
#[path = "../api/load.rs"]
mod load;
#[path = "../api/memory.rs"]
mod memory;
mod neighbours;
mod noisy;
mod servers;
#[path = "../ovn/watcher.rs"]
mod watcher;

use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::{Server, ServerBuilder, eventually};
use cloud::{Cloud, OPERATIONS};
use serde_json::json;

const CONFIG: &str = "[DEFAULT]\nagent_down_time = 86400
[ml2]\ntenant_network_types = vxlan\n[ml2_type_vxlan]\nvni_ranges = 1:1000000
[quotas]\nquota_network = -1\nquota_subnet = -1\nquota_port = -1";

fn binary() -> String {
    env::var("BARYON").unwrap_or(env!("CARGO_BIN_EXE_baryon").into())
}

fn builder() -> ServerBuilder {
    Server::builder(binary()).config(CONFIG)
}

fn main() {
    let parts = Vec::from_iter(env::args().skip(1).filter(|word| !word.starts_with('-')));
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|word| word == part);
    agents::allow_many_connections();
    let ports = env::var("PORTS").map_or(100_000, |ports| ports.parse().expect("PORTS"));
    if wanted("cloud") {
        large_beside_small(ports);
    }
    if wanted("import") {
        import::small_beside_large(ports);
    }
    if wanted("servers") {
        servers::three_beside_one();
    }
    if wanted("neighbours") {
        neighbours::quiet_beside_noisy();
    }
}

fn large_beside_small(ports: usize) {
    let small = Cloud::build(1000);
    let small_rates = OPERATIONS.map(|(_, call)| small.measure(call));
    drop(small);

    let start = Instant::now();
    let large = Cloud::build(ports);
    println!("{ports} ports were made and wired in {:.1?}.\n", start.elapsed());
    println!("| With {ports} ports, {} networks and {} hosts | |\n|---|---|", ports / 10, ports / 100);
    println!("| Memory | {:.0} MiB |", memory::of_tree(large.server.pid()));
    spread_of_a_change(&large);
    restart(&large);
    println!("| Memory after that | {:.0} MiB |", memory::of_tree(large.server.pid()));
    println!("| The most since the start | {:.0} MiB |", memory::peak(large.server.pid()));

    println!("\n| Requests a second | 1000 ports | {ports} ports | Ratio | p50 | p99 | Errors |");
    println!("|---|---|---|---|---|---|---|");
    for ((name, call), small) in OPERATIONS.into_iter().zip(small_rates) {
        let load::Figures { rate, median, p99, errors } = large.measure(call);
        let (ratio, errors) = (100.0 * rate / small.rate, errors + small.errors);
        println!(
            "| {name} | {:.0} | {rate:.0} | {ratio:.0}% | {median:.1?} | {p99:.1?} | {errors} |",
            small.rate
        );
    }
}

/// From the request until the port's host has the change, which concerns no other.
fn spread_of_a_change(cloud: &Cloud) {
    const CHANGES: usize = 300;
    let (mut times, batches) = (Vec::new(), cloud.agents.batches());
    for (turn, port) in cloud.ports_with_agents().take(CHANGES).enumerate() {
        let sent = Instant::now();
        let options = json!([{"opt_name": "tftp-server", "opt_value": format!("boot{turn}")}]);
        cloud.server.api.update("ports", &cloud.ports[port], json!({"extra_dhcp_opts": options}));
        let heard = || cloud.agents.last_batch(cloud.host_of(port)).filter(|heard| *heard > sent);
        times.push(baryon_lab::wait_for("the host has the change", heard) - sent);
    }
    cloud.agents.await_quiet();
    let others = cloud.agents.batches() - batches - CHANGES;
    println!("| A change reaches its host | {} |", percentiles(times));
    println!("| Batches to other hosts, for {CHANGES} changes | {others} |");
}

fn restart(cloud: &Cloud) {
    cloud.agents.hang_up();
    cloud.server.kill();
    let start = Instant::now();
    cloud.server.start();
    cloud.server.api.show("ports", &cloud.ports[0]);
    println!("| From the start to the first answer | {:.2?} |", start.elapsed());

    let (start, is_over) = (Instant::now(), AtomicBool::new(false));
    let probe = || {
        let mut times = Vec::new();
        while !is_over.load(Relaxed) {
            let sent = Instant::now();
            cloud.server.api.update("ports", &cloud.ports[0], json!({"name": times.len().to_string()}));
            times.push(sent.elapsed());
            thread::sleep(Duration::from_millis(10));
        }
        times
    };
    thread::scope(|scope| {
        let probe = scope.spawn(probe);
        cloud.agents.dial();
        eventually("all agents are in sync", || cloud.agents.are_synced());
        println!("| All agents reconnect at once, and are in sync | {:.2?} |", start.elapsed());
        is_over.store(true, Relaxed);
        println!("| A write meanwhile | {} |", percentiles(probe.join().expect("the probe")));
    });
    cloud.agents.await_quiet();
}

fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    format!("p50 {:.1?}, p99 {:.1?}", times[times.len() / 2], times[times.len() * 99 / 100])
}
