//! Runs the OVN back end: the store's changes go to the northbound database, and the southbound one's come back.
//!
//! Each side has its own connection, and starts over from the snapshot when that breaks. While the northbound
//! one answers, it sets the pace of the store's writes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use baryon_config::ServerSettings;
use baryon_model::Host;
use baryon_ovn::{ChassisFinding, Claim, Error, Northbound, PortFinding, Settings, Southbound};
use baryon_rules::{Command, Engine, Request, binding, chassis};
use baryon_store::{Feed, Pace, Store};
use baryon_telemetry::metrics::{Raised, SERVER};
use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tracing::{info, warn};

use super::ovn_endpoint::{northbound_endpoint, southbound_endpoint};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);

/// How long a server stands back from a database that is not its own to write. One that was paused learns
/// meanwhile that it has lost its lease.
const STAND_BACK: Duration = Duration::from_secs(15);

/// After a pass that wrote this many keys, changes gather for a while: each transaction costs the database a walk
/// through its lists, and `ovn-northd` a run, however small it is.
const FLOOD: usize = 16;
const GATHERING: Duration = Duration::from_millis(100);

/// Refuses settings with which no connection could ever be made.
pub fn check(settings: &ServerSettings) -> Result<()> {
    northbound_endpoint(&settings.ovn)?;
    southbound_endpoint(&settings.ovn).map(drop)
}

/// Ends only if [`check`] fails. Safe to drop at any point, and to call again.
pub async fn run(store: Store<Engine>, settings: Arc<ServerSettings>) -> Result<()> {
    check(&settings)?;
    let wants_ping = Notify::new();
    tokio::select! {
        never = keep_northbound(&store, &settings, &wants_ping) => match never {},
        never = keep_southbound(&store, &settings, &wants_ping) => match never {},
    }
}

async fn keep_northbound(
    store: &Store<Engine>,
    settings: &ServerSettings,
    wants_ping: &Notify,
) -> Infallible {
    let (mut claim, mut retry) = (Claim::default(), Retry::new("northbound"));
    loop {
        let Err(error) = write_northbound(store, settings, wants_ping, &mut claim, &mut retry).await;
        retry.after(&error).await;
        match error.downcast_ref() {
            Some(Error::Superseded { .. }) => {
                sleep(STAND_BACK).await;
                claim = Claim::default();
            }
            Some(Error::AnotherCloud { .. }) => sleep(STAND_BACK).await,
            Some(Error::Database(_)) | None => {}
        }
    }
}

async fn write_northbound(
    store: &Store<Engine>,
    settings: &ServerSettings,
    wants_ping: &Notify,
    claim: &mut Claim,
    retry: &mut Retry,
) -> Result<Infallible> {
    let (endpoint, plan, mut feed) =
        (northbound_endpoint(&settings.ovn)?, plan_settings(settings), store.follow());
    let mut northbound = Northbound::connect(&endpoint, &plan, claim, feed.next().await.snapshot).await?;
    let _connected = Raised::new(SERVER.ovn_connected.with(["northbound"]));
    let pace = store.set_pace();
    let written = make_pass(&mut northbound, &mut feed, &pace).await?;
    info!("OVN's northbound database at {} is in order, after {written} changes", northbound.remote());
    retry.succeeded();

    let period = ping_period(settings);
    let mut pings = interval_at(Instant::now() + period, period);
    pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            update = feed.next() => northbound.advance(update.snapshot.clone(), update.changes()),
            work = northbound.needs_work() => work?,
            () = wants_ping.notified() => northbound.ping_chassis().await?,
            _ = pings.tick() => northbound.ping_chassis().await?,
        }
        if make_pass(&mut northbound, &mut feed, &pace).await? >= FLOOD {
            let _ = timeout(GATHERING, pace.pressure()).await;
        }
    }
}

/// Brings the database up to the newest snapshot, and returns how many keys that wrote.
async fn make_pass(northbound: &mut Northbound<'_>, feed: &mut Feed, pace: &Pace) -> Result<usize> {
    pace.begin_pass();
    if let Some(update) = feed.try_next() {
        northbound.advance(update.snapshot.clone(), update.changes());
    }
    let written = northbound.reconcile_telling(|written| pace.progress(written)).await?;
    pace.end_pass();
    Ok(written)
}

async fn keep_southbound(
    store: &Store<Engine>,
    settings: &ServerSettings,
    wants_ping: &Notify,
) -> Infallible {
    let mut retry = Retry::new("southbound");
    loop {
        let Err(error) = read_southbound(store, settings, wants_ping, &mut retry).await;
        retry.after(&error).await;
    }
}

async fn read_southbound(
    store: &Store<Engine>,
    settings: &ServerSettings,
    wants_ping: &Notify,
    retry: &mut Retry,
) -> Result<Infallible> {
    let (endpoint, mut feed) = (southbound_endpoint(&settings.ovn)?, store.follow());
    let patience = ping_period(settings) * 2;
    let mut southbound = Southbound::connect(&endpoint, patience, feed.next().await.snapshot).await?;
    let _connected = Raised::new(SERVER.ovn_connected.with(["southbound"]));
    info!("following OVN's southbound database at {}", southbound.remote());
    loop {
        let (chassis, ports) = southbound.findings()?;
        if southbound.needs_ping() {
            wants_ping.notify_one();
        }
        let submit = |command| store.submit(Request::system(command));
        // All at once, so that they share a commit.
        futures_util::future::try_join_all(commands(chassis, ports).map(submit)).await?;
        retry.succeeded();
        tokio::select! {
            // The last findings are in the feed by now. Without them they would be found again.
            biased;
            update = feed.next() => southbound.advance(update.snapshot.clone(), update.changes()),
            changed = southbound.changed() => changed?,
        }
    }
}

fn commands(chassis: Vec<ChassisFinding>, ports: Vec<PortFinding>) -> impl Iterator<Item = Command> {
    let observation =
        |ChassisFinding { id, host, chassis, alive }| chassis::Observation { id, host, chassis, alive };
    let chassis = (!chassis.is_empty())
        .then(|| Command::ObserveChassis(chassis.into_iter().map(observation).collect()));
    let mut by_host = BTreeMap::<Host, Vec<_>>::new();
    for PortFinding { port, host, generation, state } in ports {
        by_host.entry(host).or_default().push(binding::Observation { port, generation, wiring: state });
    }
    let ports =
        by_host.into_iter().map(|(host, ports)| Command::Observe { host, ports, routers: Vec::new() });
    chassis.into_iter().chain(ports)
}

/// A chassis has two more periods to answer, so a silent one is dead within `agent_down_time`.
fn ping_period(settings: &ServerSettings) -> Duration {
    (settings.networking.agent_down_time / 3).max(Duration::from_secs(1))
}

fn plan_settings(ServerSettings { networking, ovn, .. }: &ServerSettings) -> Settings {
    Settings {
        dns_domain: networking.dns_domain.clone(),
        dns_servers: ovn.dns_servers.clone(),
        lease_time: ovn.dhcp_default_lease_time,
        metadata: ovn.ovn_metadata_enabled,
        distributed_floating_ips: ovn.enable_distributed_floating_ip,
    }
}

/// Spaces out the attempts at one database, and logs each kind of trouble once.
struct Retry {
    database: &'static str,
    delay: Duration,
    trouble: String,
}

impl Retry {
    fn new(database: &'static str) -> Self {
        Self { database, delay: FIRST_RETRY, trouble: String::new() }
    }

    fn succeeded(&mut self) {
        *self = Self::new(self.database);
    }

    async fn after(&mut self, error: &anyhow::Error) {
        let trouble = format!("{error:#}");
        if trouble != self.trouble {
            warn!("OVN's {} database: {trouble}", self.database);
            self.trouble = trouble;
        }
        sleep(self.delay).await;
        self.delay = SLOWEST_RETRY.min(self.delay * 2);
    }
}
