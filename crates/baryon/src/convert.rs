//! `baryon convert`: the way from Linux bridges to OVN.

use std::time::{Duration, Instant};

use anyhow::Result;
use baryon_explain::conversion::{HostProgress, Progress, Tally};
use baryon_explain::doctor::Level;
use baryon_model::RouterId;
use baryon_openstack::Cloud;
use serde_json::json;

use crate::client::{CloudArgs, read, say, say_json};
use crate::drain;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cloud: CloudArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what has moved, what is left, what is in the way and what to do next
    Status {
        #[arg(long)]
        json: bool,
    },
    /// Move routers to the other provider, one after another. Connections through SNAT break
    Routers {
        /// Their ids
        #[arg(required_unless_present = "host")]
        ids: Vec<RouterId>,
        /// Or all that this host's L3 agent has
        #[arg(long, value_name = "NAME", conflicts_with = "ids")]
        host: Option<String>,
        #[arg(long, value_parser = ["linux", "ovn"])]
        to: String,
        /// Stop at a router that takes longer. Its move goes on
        #[arg(long, default_value_t = 60, value_name = "SECONDS")]
        patience: u64,
    },
}

/// Returns whether nothing is in the way.
pub async fn run(Args { command, cloud }: Args) -> Result<bool> {
    let cloud = cloud.open()?;
    match command {
        Command::Status { json } => status(&cloud, json).await,
        Command::Routers { mut ids, host, to, patience } => {
            if let Some(host) = host {
                ids = drain::routers_on(&cloud, &drain::l3_agent(&cloud, &host).await?).await?;
            }
            let mut have_all_moved = true;
            for id in ids {
                if let Err(refusal) =
                    cloud.put(&format!("/v2.0/baryon/routers/{id}/provider"), json!({"provider": to})).await
                {
                    say(format_args!("Router {id} stays: {refusal}"))?;
                    have_all_moved = false;
                } else if await_move(&cloud, id, Duration::from_secs(patience)).await? {
                    say(format_args!("Router {id} is on {to}."))?;
                } else {
                    say(format_args!("Router {id} still runs under both providers: see `baryon doctor`."))?;
                    return Ok(false);
                }
            }
            Ok(have_all_moved)
        }
    }
}

async fn await_move(cloud: &Cloud, id: RouterId, patience: Duration) -> Result<bool> {
    let start = Instant::now();
    while !cloud.get(&format!("/v2.0/baryon/routers/{id}/diagnosis")).await?["diagnosis"]["moving_to"]
        .is_null()
    {
        if start.elapsed() > patience {
            return Ok(false);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(true)
}

async fn status(cloud: &Cloud, as_json: bool) -> Result<bool> {
    let answer = &cloud.get("/v2.0/baryon/conversion").await?["conversion"];
    let progress: Progress = read(answer)?;
    if as_json {
        say_json(answer)?
    } else {
        describe(&progress)?
    }
    Ok(progress.obstacles.iter().all(|it| it.level != Level::Error))
}

fn describe(Progress { hosts, ports, networks, routers, obstacles, next, .. }: &Progress) -> Result<()> {
    let width = hosts.iter().map(|it| it.host.len()).fold("Networks".len(), usize::max);
    say(format_args!("{:width$}  BACK END     PORTS  ROUTERS  GATEWAYS", "HOST"))?;
    for HostProgress { host, backend, ports, routers, gateways } in hosts {
        say(format_args!("{:width$}  {backend:11}  {ports:5}  {routers:7}  {gateways:8}", host.as_str()))?;
    }
    say("")?;
    say(format_args!("{:width$}  LINUX BRIDGE  BOTH    OVN", ""))?;
    for (kind, Tally { linuxbridge, both, ovn }) in
        [("Ports", ports), ("Networks", networks), ("Routers", routers)]
    {
        say(format_args!("{kind:width$}  {linuxbridge:12}  {both:4}  {ovn:5}"))?;
    }
    say("")?;
    for obstacle in obstacles {
        say(format_args!("{}: {}", obstacle.level, obstacle.text))?;
        obstacle.advice.iter().try_for_each(|advice| say(format_args!("  {advice}")))?;
    }
    Ok(say(format_args!("Next: {next}"))?)
}
