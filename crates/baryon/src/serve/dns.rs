//! Sends Designate the names in its outbox. One stays there until Designate has taken it, or refused it for good.
//!
//! Projects take turns, and a name that Designate fails on waits by itself. So neither holds up the others.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use baryon_model::{DnsNameId, ProjectId, Snapshot};
use baryon_openstack::designate::{Designate, Failure};
use baryon_rules::dns::Settlement;
use baryon_rules::{Command, Request};
use baryon_watch::Store;
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

const MIN_RETRY_DELAY: Duration = Duration::from_millis(200);
/// Of one name.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
/// Between any two names, while all fail.
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// The names that have failed, with when to try each again and the delay until then.
type Retries = HashMap<DnsNameId, (Instant, Duration)>;

/// Never returns.
pub async fn run(store: &Store, designate: &Designate) {
    let (mut feed, mut retries, mut pause) = (store.follow(), Retries::new(), MIN_RETRY_DELAY);
    loop {
        let round = next_round(&store.snapshot(), &retries);
        if round.is_empty() {
            let _ = timeout(MIN_RETRY_DELAY * 5, feed.next()).await;
        }
        for id in round {
            let Err(error) = send(store, designate, id).await else {
                retries.remove(&id);
                pause = MIN_RETRY_DELAY;
                continue;
            };
            warn!("cannot send the name of {} to Designate, and will try again: {error}", id.owner());
            let delay = retries.get(&id).map_or(MIN_RETRY_DELAY, |(_, last)| MAX_RETRY_DELAY.min(*last * 2));
            retries.insert(id, (Instant::now() + delay, delay));
            sleep(pause).await;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }
}

/// One name of each project. One that has not failed goes first.
fn next_round(cloud: &Snapshot, retries: &Retries) -> Vec<DnsNameId> {
    let (unsent, now) = (&cloud.dns_names.index.unsent, Instant::now());
    let next_of = |project: &ProjectId| {
        let ids = || unsent.ids(project.clone()).map(DnsNameId);
        let due = || ids().min_by_key(|id| retries[id]).filter(|id| retries[id].0 <= now);
        ids().find(|id| !retries.contains_key(id)).or_else(due)
    };
    unsent.keys_from(ProjectId::default()).filter_map(next_of).collect()
}

async fn send(store: &Store, designate: &Designate, id: DnsNameId) -> Result<()> {
    let cloud = store.snapshot();
    let Some(name) = cloud.dns_names.get(id) else { return Ok(()) };
    let refusal = match designate.converge(name, &cloud).await {
        Ok(()) => None,
        Err(Failure::Refused(reason)) => Some(reason),
        Err(Failure::Error(error)) => return Err(error.into()),
    };
    if let (Some(wanted), Some(reason)) = (&name.wanted, &refusal) {
        warn!("Designate refuses {:?}, the name of {}: {reason:?}", wanted.name, id.owner());
    }
    let settled = Command::SettleDnsNames(vec![Settlement { name: (**name).clone(), refusal }]);
    store.submit(Request::system(settled)).await.map(drop).map_err(|error| anyhow!("{error}"))
}
