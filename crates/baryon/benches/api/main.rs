//! Baryon's API beside Neutron's, in one run. `scripts/bench` starts the rig and runs this.

mod chart;
mod limits;
mod load;
mod memory;
mod northbound;
mod side;

use std::path::PathBuf;
use std::time::Duration;

use baryon_lab::rig::Keystone;
use baryon_lab::{FakeAgent, Product, Server};
use clap::Parser;

use crate::load::Figures;
use crate::northbound::Arrival;
use crate::side::{HOSTS, Results, Side, rig};

const BARYON: &str = env!("CARGO_BIN_EXE_baryon");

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
    /// Draw the ratios into this SVG file
    #[arg(long, conflicts_with = "alone")]
    chart: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    assert!(options.ports >= options.connections, "each connection needs a port of its own to bind");
    let keystone = Keystone::find().expect("Keystone: run scripts/bench");
    let token = keystone.token("admin");
    let populate = |name, url: &str, pids| Side::populate(name, url, &token, options.ports, pids);

    let small = Server::builder(BARYON).config("[DEFAULT]\nauth_strategy = keystone");
    let small = small.config(&keystone.section("keystone_authtoken")).start();
    let admin = small.api.with_header("x-auth-token", &token);
    let _agents = [0, 1].map(|n| FakeAgent::register(&admin, HOSTS[n], [192, 0, 2, n as u8 + 1].into()));

    let database = Product::MariaDb.start().remove(0);
    let (connections, duration) = (options.connections, Duration::from_secs(options.seconds));
    let fixed = limits::fixed_answers(connections, duration);
    let commits = limits::bare_commits(&database);
    // Each starts on empty OVN databases, and stops them: they would go on working long after its last request.
    let with_ovn = |name, settings: String| {
        let config = small.state_path().join("rig.conf");
        std::fs::write(&config, settings).expect("a file");
        baryon_lab::output_of(rig("baryon").args(["start", BARYON, "ovn"]).env("RIG_BARYON_CONF", config));
        let results = populate(name, &side::url("baryon"), side::pids("baryon"))
            .with_ovn()
            .measure(connections, duration);
        baryon_lab::output_of(rig("baryon").arg("stop"));
        results
    };
    let ours = [
        populate("Baryon, SQLite, Linux bridge", &small.url(), vec![small.pid()])
            .measure(connections, duration),
        with_ovn("Baryon, SQLite, OVN", String::new()),
        with_ovn("Baryon, MariaDB, OVN", format!("[database]\nconnection = {}\n", database.create("bench"))),
    ];
    let neutron = (!options.alone).then(|| {
        populate("Neutron", &side::url("neutron"), side::pids("neutron")).measure(connections, duration)
    });

    print_table(&options, &ours, neutron.as_ref());
    print_northbound(&ours, neutron.as_ref());
    println!("\nA handler that returns 1 KiB of fixed bytes: {:.0} /s.", fixed.rate);
    println!("MariaDB's durable commits of one row, on one connection: {commits:.0} /s.");
    if let (Some(file), Some(neutron)) = (&options.chart, &neutron) {
        std::fs::write(file, chart::draw(&ours, neutron)).expect("the chart's file");
    }
}

fn print_table(options: &Options, ours: &[Results], neutron: Option<&Results>) {
    let Options { ports, connections, seconds, .. } = options;
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    println!("{ports} ports, {connections} connections, {seconds} s each, {cores} cores, {build} build.\n");
    println!("| Operation | Service | Rate /s | p50 ms | p99 ms | Errors | Times Neutron |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    let sides = || neutron.into_iter().chain(ours);
    for (place, (operation, _)) in ours[0].operations.iter().enumerate() {
        for side in sides() {
            let Figures { rate, median, p99, errors } = side.operations[place].1;
            let [median, p99] = [median, p99].map(|time| time.as_secs_f64() * 1e3);
            let ratio =
                neutron.map(|it| format!("{:.0}", rate / it.operations[place].1.rate)).unwrap_or_default();
            println!(
                "| {operation} | {} | {rate:.1} | {median:.2} | {p99:.2} | {errors} | {ratio} |",
                side.name
            );
        }
    }
    println!("\n| Service | Memory, MiB |\n|---|--:|");
    sides().for_each(|side| println!("| {} | {:.1} |", side.name, side.memory));
}

/// Neutron writes to OVN before it answers, so there its two rates are one.
fn print_northbound(ours: &[Results], neutron: Option<&Results>) {
    println!(
        "\n| Operation | Service | API /s | Into the northbound database /s | Last answer to last row | Times Neutron |"
    );
    println!("|---|---|--:|--:|--:|--:|");
    for side in ours {
        for &(operation, Arrival { rate, lag }) in &side.arrivals {
            let ratio = neutron.map(|it| format!("{:.0}", rate / it.rate_of(operation))).unwrap_or_default();
            let (answered, lag) = (side.rate_of(operation), lag.as_millis());
            println!("| {operation} | {} | {answered:.0} | {rate:.0} | {lag} ms | {ratio} |", side.name);
        }
    }
}
