//! The command line, and the wiring of the other crates.

mod agent;
mod check;
mod client;
mod config;
mod convert;
mod credential;
mod db;
mod demo;
mod doctor;
mod drain;
mod history;
mod import;
mod manual;
mod rebind;
mod serve;
mod systemd;
mod trace;
mod vif;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use baryon_telemetry::log::{self, Style};
use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};

use crate::config::ConfigArgs;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// OpenStack networking in one binary.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the Networking API
    Serve(ConfigArgs),
    /// Wire this host's guests and routers
    Agent(ConfigArgs),
    /// Check the cloud, or say why a port is not ACTIVE
    Doctor(doctor::Args),
    /// Follow a packet and its reply, and say what stops it
    Trace(trace::Args),
    /// Show who changed a resource, when and how
    History(history::Args),
    /// Check config files
    #[command(subcommand)]
    Config(check::Command),
    /// Issue, list or revoke the tokens of agents and drivers
    Credential(credential::Args),
    /// Move a host's routers to other hosts, with their connections
    Drain(drain::Args),
    /// Back up, restore, upgrade or inspect the store
    #[command(subcommand)]
    Db(db::Command),
    /// Read a running Neutron into the store
    Import(import::Args),
    /// Give running guests' ports the vif_type that their hosts now ask for
    Rebind(rebind::Args),
    /// Go from Linux bridges to OVN
    Convert(convert::Args),
    /// Give this host back to Neutron's agents
    HandBack(ConfigArgs),
    /// Build a two-host cloud in private namespaces, and show it at work
    Demo(demo::Args),
    /// Plug or unplug a port, for a hypervisor without Nova
    #[command(subcommand)]
    Vif(vif::Command),
    /// Print the script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a directory
    #[command(hide = true)]
    Manual { directory: PathBuf },
    /// Started by the agent, and outlives it
    #[command(hide = true)]
    Elector {
        #[arg(long)]
        log_json: bool,
    },
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    match command {
        // Their settings say how.
        Command::Serve(_) | Command::Agent(_) => {}
        Command::Elector { log_json } => log::start(Style { json: log_json, debug: false }),
        _ => log::start(Style::default()),
    }
    let outcome = match command {
        Command::Doctor(args) => return client::exit_code(block_on(doctor::run(args))),
        Command::Trace(args) => return client::exit_code(block_on(trace::run(args))),
        Command::History(args) => return client::exit_code(block_on(history::run(args))),
        Command::Import(args) => return client::exit_code(block_on(import::run(args))),
        Command::Rebind(args) => return client::exit_code(block_on(rebind::run(args))),
        Command::Convert(args) => return client::exit_code(block_on(convert::run(args))),
        Command::Drain(args) => return client::exit_code(block_on(drain::run(args))),
        Command::HandBack(config) => return client::exit_code(agent::hand_back(&config)),
        Command::Config(command) => return check::run(command).unwrap_or_else(fail),
        Command::Serve(config) => block_on(serve::run(config)),
        Command::Agent(config) => block_on(agent::run(config)),
        Command::Credential(args) => block_on(credential::run(args)),
        Command::Db(command) => block_on(db::run(command)),
        Command::Demo(args) => demo::run(args),
        Command::Vif(command) => block_on(vif::run(command)),
        Command::Completions { shell } => manual::print_completions(&Cli::command(), shell),
        Command::Manual { directory } => manual::write_pages(Cli::command(), &directory),
        Command::Elector { .. } => baryon_host_router::run_elector().map_err(Into::into),
    };
    outcome.map_or_else(fail, |()| ExitCode::SUCCESS)
}

fn fail(error: anyhow::Error) -> ExitCode {
    if log::is_json() {
        tracing::error!("{error:#}");
    } else {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}

/// Ends at SIGTERM or SIGINT.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}
