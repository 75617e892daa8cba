//! Marks agents dead once they have been silent for too long.

use std::collections::BTreeSet;
use std::sync::Weak;
use std::time::Duration;

use baryon_rules::agent::sends_heartbeats;
use baryon_rules::{Command, Request};
use tokio::time::{Instant, sleep};
use tracing::warn;

use crate::Store;
use crate::presence::Presence;

const INTERVAL: Duration = Duration::from_secs(1);

pub async fn check(store: Store, presence: Weak<Presence>, patience: Duration) {
    // No agent could be heard while the server was down.
    let started = Instant::now();
    loop {
        sleep(INTERVAL).await;
        let Some(presence) = presence.upgrade() else { return };
        let is_silent =
            |host: &str| presence.of(host).heard.map_or(started, |(at, _)| at).elapsed() > patience;
        let cloud = store.snapshot();
        let living = cloud.agents.iter().filter(|agent| agent.alive && sends_heartbeats(agent));
        let hosts: BTreeSet<_> = living.map(|agent| agent.host.clone()).collect();
        for host in hosts.into_iter().filter(|host| is_silent(host)) {
            warn!("the agent on {host} has been silent for {} s, and counts as dead", patience.as_secs());
            // If this fails, the store logs why, and the next round tries again.
            let _ = store.submit(Request::system(Command::SetAgentAlive(host, false))).await;
        }
    }
}
