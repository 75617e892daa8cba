//! `baryon demo`: a small cloud in private namespaces, put through its paces.

mod convert;
mod migrate;
mod narrator;
mod tour;

use std::panic::{self, AssertUnwindSafe};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use baryon_lab_core::{
    Backend, Convertible, LinuxBridge, Machine, Ovn, PROGRAMS, find_program, gain_namespaces,
    in_user_namespace,
};
use itertools::Itertools;

use self::narrator::Narrator;
use self::tour::Tour;

#[derive(clap::Args)]
pub struct Args {
    /// What carries the guests' traffic.
    #[arg(long, value_enum, default_value = "linuxbridge")]
    backend: Choice,
    /// Stay up until Ctrl-C, and say how to use the cloud.
    #[arg(long)]
    keep: bool,
    /// Live-migrate a guest, and show what it loses beside plain plugging.
    #[arg(long, conflicts_with = "keep")]
    migrate: bool,
    /// Take a cloud in use from Linux bridges to OVN, and count the probes that it loses.
    #[arg(long, conflicts_with_all = ["keep", "migrate", "backend"])]
    convert: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    Linuxbridge,
    Ovn,
}

/// Blocks, so it must be called outside any runtime.
pub fn run(args: Args) -> Result<()> {
    match args.backend {
        _ if args.convert => show(Convertible, &args),
        Choice::Linuxbridge => show(LinuxBridge, &args),
        Choice::Ovn => show(Ovn, &args),
    }
}

fn show(backend: impl Backend + 'static, args: &Args) -> Result<()> {
    check_programs(&backend)?;
    gain_namespaces().map_err(|lack| anyhow!(lack))?;
    let binary = env::current_exe().context("cannot find this program's own file")?;

    // The lab reports a failure by panicking. Its message is for the user, and a backtrace is not.
    panic::set_hook(Box::new(|panic| eprintln!("\n{}\n", panic.payload_as_str().unwrap_or("a step failed"))));
    let demo = || {
        let narrator = Narrator::new();
        if args.convert {
            return convert::show(&narrator, &binary);
        }
        if args.migrate {
            return migrate::show(&narrator, &binary, backend);
        }
        let tour = Tour::give(&narrator, &binary, backend);
        if args.keep {
            explain(&narrator, &tour);
            loop {
                thread::park();
            }
        }
        drop(tour);
        narrator.say("\nThe cloud is gone, and left nothing behind. To explore it, add --keep.");
    };
    panic::catch_unwind(AssertUnwindSafe(demo)).map_err(|_| anyhow!("the demo failed, for the reason above"))
}

fn check_programs(backend: &impl Backend) -> Result<()> {
    let missing =
        PROGRAMS.iter().chain(backend.programs()).filter(|(program, _)| find_program(program).is_none());
    let (programs, packages): (Vec<&str>, Vec<&str>) = missing.copied().unzip();
    let (programs, packages) = (programs.join(", "), packages.iter().dedup().join(" "));
    ensure!(programs.is_empty(), "the demo needs {programs}\non Debian: sudo apt-get install {packages}");
    Ok(())
}

fn explain(narrator: &Narrator, tour: &Tour) {
    let nsenter = match (in_user_namespace(), env::var_os("SUDO_USER")) {
        (true, _) => "nsenter --user --preserve-credentials",
        (false, Some(_)) => "sudo nsenter",
        (false, None) => "nsenter",
    };
    let enter = |machine: &Machine| format!("{nsenter} {}", machine.nsenter_arguments().join(" "));
    let environment =
        tour.cloud.server.client_environment().map(|(name, value)| format!("{name}={value}")).join(" ");
    let openstack = find_program("openstack").map_or("openstack".into(), |path| path.display().to_string());

    narrator.chapter("It is yours. In another terminal:");
    let controller = enter(&tour.cloud.controller);
    narrator.command("Use the API", &format!("{controller} env {environment} {openstack} port list"));
    for guest in &tour.guests {
        narrator
            .command(&format!("Enter {}, at {}", guest.name(), guest.ip()), &format!("{} sh", enter(guest)));
    }
    for host in &tour.cloud.hosts {
        narrator.command(&format!("See {}'s links", host.name()), &format!("{} ip -brief link", enter(host)));
    }
    narrator.say("\nPress Ctrl-C to remove it all.");
}
