//! `baryon drain`: moves a host's routers to other hosts, and waits until none is left.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use baryon_model::RouterId;
use baryon_openstack::Cloud;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::{CloudArgs, query, read, say};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// More routers that stay are only counted.
const MAX_EXPLAINED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// As `openstack network agent list` shows it
    host: String,
    /// Give up waiting once no router has left for this long. The draining goes on
    #[arg(long, default_value_t = 30, value_name = "SECONDS")]
    patience: u64,
    #[command(flatten)]
    cloud: CloudArgs,
}

#[derive(Deserialize)]
pub struct Agent {
    id: String,
    host: String,
    alive: bool,
    #[serde(default)]
    draining: bool,
    configurations: Value,
}

#[derive(Deserialize)]
struct Router {
    id: RouterId,
}

/// Returns whether the host is empty.
pub async fn run(Args { host, patience, cloud }: Args) -> Result<bool> {
    let cloud = cloud.open()?;
    let agent = l3_agent(&cloud, &host).await?;
    let mut left = routers_on(&cloud, &agent).await?;
    cloud.put(&format!("/v2.0/agents/{}", agent.id), json!({"agent": {"draining": true}})).await?;

    let (all, mut last_progress) = (left.len(), Instant::now());
    while !left.is_empty() && last_progress.elapsed().as_secs() < patience {
        tokio::time::sleep(POLL_INTERVAL).await;
        if std::mem::replace(&mut left, routers_on(&cloud, &agent).await?).len() > left.len() {
            last_progress = Instant::now();
        }
    }
    for &id in left.iter().take(MAX_EXPLAINED) {
        say(format_args!("Router {id} stays: {}.", obstacle(&cloud, &agent, id).await?))?;
    }
    say(format_args!("Routers that have left {host}: {} of {all}.", all.saturating_sub(left.len())))?;
    say(format_args!("To use it again: openstack network agent set --enable {}", agent.id))?;
    Ok(left.is_empty())
}

pub async fn l3_agent(cloud: &Cloud, host: &str) -> Result<Agent> {
    let filter = query([("host", host), ("agent_type", "L3 agent")]);
    let mut agents: Vec<Agent> = read(&cloud.get(&format!("/v2.0/agents?{filter}")).await?["agents"])?;
    agents.pop().with_context(|| format!("no L3 agent has registered as {host}"))
}

pub async fn routers_on(cloud: &Cloud, agent: &Agent) -> Result<Vec<RouterId>> {
    let routers: Vec<Router> =
        read(&cloud.get(&format!("/v2.0/agents/{}/l3-routers?fields=id", agent.id)).await?["routers"])?;
    Ok(routers.into_iter().map(|router| router.id).collect())
}

async fn obstacle(cloud: &Cloud, leaver: &Agent, router: RouterId) -> Result<String> {
    if leaver.configurations["election_ip"].is_null() {
        return Ok("this host has no [baryon] election_ip, so it cannot hand a router over".into());
    }
    let candidates: Vec<Agent> =
        read(&cloud.get(&format!("/v2.0/routers/{router}/l3-agents")).await?["agents"])?;
    Ok(match candidates.into_iter().filter(|it| !it.draining).max_by_key(|it| it.alive) {
        None => "no other enabled host has its networks and an election_ip".into(),
        Some(Agent { host, alive: false, .. }) => {
            format!("the agent on {host}, which would take it, is dead")
        }
        Some(Agent { host, .. }) => {
            format!(
                "{host} is not ready for it. All of its hosts need this release, and to reach TCP port 9697 here"
            )
        }
    })
}
