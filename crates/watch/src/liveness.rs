//! Marks agents dead once no server has heard them for too long.

use std::collections::BTreeMap;
use std::time::Duration;

use baryon_model::{Host, Timestamp};
use baryon_rules::agent::sends_heartbeats;
use baryon_rules::{Command, Request};
use tokio::time::{Instant, sleep};
use tracing::warn;

use crate::Store;

const INTERVAL: Duration = Duration::from_secs(1);

/// Silence is measured by this server's clock alone, and from the start of this call: before that, there may
/// have been no server to hear an agent.
pub async fn check(store: &Store, down_time: Duration) {
    // Each living host's last heartbeat, and when it was first seen here.
    let mut heard = BTreeMap::<Host, (Option<Timestamp>, Instant)>::new();
    loop {
        let (cloud, now) = (store.snapshot(), Instant::now());
        let living = cloud.agents.iter().filter(|agent| agent.alive && sends_heartbeats(agent));
        let since_when = |host: &Host| {
            let last = store.heartbeats().last(host);
            heard.get(host).copied().filter(|(known, _)| *known == last).unwrap_or((last, now))
        };
        heard = living.map(|agent| (agent.host.clone(), since_when(&agent.host))).collect();
        drop(cloud);
        for (host, _) in heard.iter().filter(|(_, (_, since))| now - *since > down_time) {
            warn!("the agent on {host} has been silent for {} s, and counts as dead", down_time.as_secs());
            // If this fails, the store logs why, and the next round tries again.
            let _ = store.submit(Request::system(Command::SetAgentAlive(host.clone(), false))).await;
        }
        sleep(INTERVAL).await;
    }
}
