//! A crowded host beside a nearly empty one, in one run: `cargo bench --bench host`.

mod latency;
mod site;
mod throughput;

use std::time::Duration;

use clap::Parser;

use crate::site::Site;

#[derive(Parser)]
struct Options {
    /// On the crowded host, each with a group of its own
    #[arg(long, default_value_t = 500)]
    ports: usize,
    /// In each of those groups
    #[arg(long, default_value_t = 100)]
    rules: u16,
    /// Of the group that gets a new member
    #[arg(long, default_value_t = 1000)]
    members: usize,
    /// Of each measurement. The median is shown
    #[arg(long, default_value_t = 15)]
    rounds: usize,
    /// Of traffic in each round
    #[arg(long, default_value_t = 1000)]
    milliseconds: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    baryon_lab::gain_namespaces().unwrap_or_else(|lack| panic!("{lack}"));
    let Options { ports, rules, members, rounds, milliseconds, .. } = Options::parse();
    let sites = [Site::new(2, 1), Site::new(ports, rules)];
    println!("| | 2 ports, 1 rule | {ports} ports, {rules} rules each | Ratio |\n|---|---|---|---|");
    // The hosts take turns, so that whatever else the machine does falls on both.
    let row = |title: &str, unit: &str, measure: &dyn Fn(&Site) -> f64| {
        let samples: Vec<[f64; 2]> = (0..rounds).map(|_| sites.each_ref().map(measure)).collect();
        let [small, large] = [0, 1].map(|site| median(samples.iter().map(|pair| pair[site])));
        let ratio = median(samples.iter().map(|[small, large]| large / small));
        println!("| {title} | {small:.1} {unit} | {large:.1} {unit} | {ratio:.2} |");
    };
    let duration = Duration::from_millis(milliseconds);
    row("TCP between two guests", "Gbit/s", &|site| throughput::tcp(site, duration));
    row("One-byte round trips over TCP", "thousand/s", &|site| throughput::round_trips(site, duration));
    row("Tap to `ACTIVE`", "ms", &|site| latency::tap_to_active(site, &site.network));
    row("Tap to `ACTIVE`, the network's first", "ms", &|site| {
        latency::tap_to_active(site, &site.new_network())
    });
    row("Binding to `ACTIVE`, tap present", "ms", &latency::binding_to_active);

    sites.iter().for_each(|site| site.add_members(members));
    let before = sites.each_ref().map(Site::chains);
    row(&format!("New member of {members} to its first packet"), "ms", &latency::new_member);
    assert!(before == sites.each_ref().map(Site::chains), "a new member rewrote a chain");
    println!("\nThe new members rewrote no chain.");
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
