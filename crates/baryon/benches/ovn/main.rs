//! How soon new ports are in OVN's northbound database, beside Neutron. `scripts/bench-ovn` starts both.

mod service;
mod watcher;

use std::time::{Duration, Instant};

use baryon_lab::rig::Keystone;
use clap::Parser;

use crate::service::{Network, Service};

/// How many ports the cost of one more is averaged over.
const SAMPLE: usize = 200;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 1000)]
    ports: usize,
    /// The ports in each request. One comparison is made for each number
    #[arg(long, value_delimiter = ',', default_value = "1,50")]
    per_request: Vec<usize>,
    /// The sizes of network at which the cost of one more port is measured
    #[arg(long, value_delimiter = ',', num_args = 0.., default_value = "1000,10000")]
    sizes: Vec<usize>,
    /// Send no more requests after this long, and report how far that got
    #[arg(long, default_value_t = 900)]
    seconds: u64,
    /// Leave Neutron out
    #[arg(long)]
    alone: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let token = Keystone::find().expect("Keystone: run scripts/bench-ovn").token("admin");
    let baryon = Service::of_rig("baryon", &token);
    let neutron = (!options.alone).then(|| Service::of_rig("neutron", &token));
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    println!("{cores} cores, {} build.\n", if cfg!(debug_assertions) { "debug" } else { "release" });

    println!("| Ports in a request | Baryon | Neutron | Ratio |\n|--:|--:|--:|--:|");
    for &per_request in &options.per_request {
        compare(&options, per_request, &baryon, neutron.as_ref());
    }
    println!("\n| Ports on the network | Baryon's CPU | `ovsdb-server`'s CPU | Until it is there, median |");
    println!("|--:|--:|--:|--:|");
    let network = baryon.network();
    let mut present = 0;
    for &size in &options.sizes {
        network.fill(size.saturating_sub(present), 50, Duration::MAX);
        one_more_port(&baryon, &network, size);
        present = size + SAMPLE;
    }
}

fn compare(options: &Options, per_request: usize, baryon: &Service, neutron: Option<&Service>) {
    let race = |service: &Service| {
        // So that tokens are cached and lazy code is loaded.
        service.network().fill(16, 1, Duration::MAX);
        let network = service.network();
        service.await_quiet();
        let start = Instant::now();
        let made = network.fill(options.ports, per_request, Duration::from_secs(options.seconds));
        (made, start.elapsed().as_secs_f64())
    };
    let cell = |(made, seconds): (usize, f64)| format!("{made} ports in {seconds:.2} s");
    let (ours, theirs) = (race(baryon), neutron.map(race));
    let theirs = theirs.map_or("|".into(), |theirs| {
        let bound = if theirs.0 < options.ports { "over " } else { "" };
        format!("{} | {bound}{:.0}×", cell(theirs), theirs.1 / ours.1)
    });
    println!("| {per_request} | {} | {theirs} |", cell(ours));
}

fn one_more_port(baryon: &Service, network: &Network, size: usize) {
    baryon.await_quiet();
    let cpu = || ["api", "nb"].map(|part| baryon.cpu_time(part));
    let before = cpu();
    let timed = |_| {
        let start = Instant::now();
        network.fill(1, 1, Duration::MAX);
        start.elapsed()
    };
    let mut times = Vec::from_iter((0..SAMPLE).map(timed));
    times.sort();
    let after = cpu();
    let each = |part: usize| (after[part] - before[part]) / SAMPLE as u32;
    let [own, server, median] = [each(0), each(1), times[SAMPLE / 2]].map(|time| time.as_secs_f64() * 1e3);
    println!("| {size} | {own:.2} ms | {server:.2} ms | {median:.1} ms |");
}
