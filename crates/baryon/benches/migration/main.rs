//! What a live migration costs a guest, in each style of plugging and binding: `cargo bench --bench migration`.

mod load;
mod style;
mod throughput;

use std::time::Duration;

use baryon_lab::{Cloud, Cost, LinuxBridge, Ovn, Routed, Trial};
use clap::{Parser, ValueEnum};

use crate::style::Style;

const BARYON: &str = env!("CARGO_BIN_EXE_baryon");

#[derive(Parser)]
struct Options {
    #[arg(long, value_enum, value_delimiter = ',', default_value = "ovn,linuxbridge,routed")]
    backends: Vec<Backend>,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "plain,no-handover,default,port-bridge")]
    styles: Vec<Style>,
    /// Other ports on the guest's network, in 20 groups. Each count is a run of its own
    #[arg(long, value_delimiter = ',', default_value = "0,2000")]
    ports: Vec<usize>,
    /// How long the controllers are stopped from just before the pause, in milliseconds. Each is a run of its own
    #[arg(long, value_delimiter = ',', default_value = "0,1000")]
    stall: Vec<u64>,
    /// For each row
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    migrations: u32,
    /// How long the guest's memory takes to copy, in milliseconds
    #[arg(long, default_value_t = 300)]
    copy: u64,
    /// How long the guest is stopped, in milliseconds
    #[arg(long, default_value_t = 50)]
    pause: u64,
    /// Instead, compare TCP through port bridges with direct plugging, in this many rounds
    #[arg(long, value_name = "ROUNDS", value_parser = clap::value_parser!(u32).range(1..))]
    throughput: Option<u32>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Backend {
    Ovn,
    Linuxbridge,
    Routed,
}

fn main() {
    baryon_lab::gain_namespaces().unwrap_or_else(|lack| panic!("{lack}"));
    let options = Options::parse();
    if let Some(rounds) = options.throughput {
        return throughput::compare(BARYON, rounds);
    }
    println!(
        "| Back end | Other ports | Style | Stall | Lost, median | Lost, most | Runs with no loss | Added to the pause \
         | Duplicates, median | Duplicates, most | TCP alive |\n{}|",
        "|---".repeat(11)
    );
    for &backend in &options.backends {
        options.ports.iter().for_each(|&ports| measure(&options, backend, ports));
    }
}

fn measure(options: &Options, backend: Backend, ports: usize) {
    let builder = Cloud::builder(BARYON).server_config(load::NO_QUOTAS);
    let mut trial = Trial::start(match backend {
        Backend::Ovn => builder.backend(Ovn),
        Backend::Linuxbridge => builder.backend(LinuxBridge),
        Backend::Routed => builder.backend(Routed),
    });
    load::add(&trial, ports);
    let [copy, pause] = [options.copy, options.pause].map(Duration::from_millis);
    for &style in
        options.styles.iter().filter(|&&style| style != Style::PortBridge || backend == Backend::Ovn)
    {
        style.configure(&trial.cloud);
        for &stall in &options.stall {
            let run = |_| style.migrate(&mut trial, copy, pause, Duration::from_millis(stall));
            let costs: Vec<Cost> = (0..options.migrations).map(run).collect();
            let backend = trial.cloud.backend.name();
            println!("| {backend} | {ports} | {} | {stall} ms | {} |", style.name(), summary(&costs));
        }
    }
}

fn summary(costs: &[Cost]) -> String {
    let spread = |figure: fn(&Cost) -> f64| spread(costs.iter().map(figure));
    let (lost, most_lost) = spread(|cost| cost.probes.lost as f64);
    let (added, _) = spread(|cost| cost.probes.longest_gap.saturating_sub(cost.pause).as_secs_f64() * 1e3);
    let (duplicates, most_duplicates) = spread(|cost| cost.probes.duplicates as f64);
    let share = |test: fn(&&Cost) -> bool| format!("{}/{}", costs.iter().filter(test).count(), costs.len());
    let (lossless, alive) = (share(|cost| cost.probes.lost == 0), share(|cost| cost.stream_survived));
    format!("{lost} | {most_lost} | {lossless} | {added:.1} ms | {duplicates} | {most_duplicates} | {alive}")
}

/// The median and the most.
fn spread(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2], values[values.len() - 1])
}
