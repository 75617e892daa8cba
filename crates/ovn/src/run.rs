//! Runs the OVN back end: the store's changes go to the northbound database, and the southbound one's come back.
//!
//! Each side has its own connection, and starts over from the snapshot when that breaks. While the northbound
//! one answers, it sets the pace of the store's writes.

use std::convert::Infallible;
use std::time::Duration;

use baryon_config::ServerSettings;
use baryon_rules::{Engine, Request};
use baryon_store::{Feed, Pace, Store};
use baryon_telemetry::metrics::{Raised, SERVER};
use tokio::sync::Notify;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tracing::{info, warn};

use crate::southbound::Southbound;
use crate::{Claim, Error, Northbound, Settings, northbound_endpoint, southbound_endpoint};

const MIN_RETRY_DELAY: Duration = Duration::from_millis(50);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);

/// How long a server stands back from a database that is not its own to write. One that was paused learns
/// meanwhile that it has lost its lease.
const STANDBY_DELAY: Duration = Duration::from_secs(15);

/// After a pass that wrote this many keys, changes gather for a while: each transaction costs the database a walk
/// through its lists, and `ovn-northd` a run, however small it is.
const BATCHING_THRESHOLD: usize = 16;
const BATCHING_DELAY: Duration = Duration::from_millis(100);

/// Never ends. Safe to drop at any point, and to call again.
pub async fn run(store: &Store<Engine>, settings: &ServerSettings) -> Infallible {
    let driver = &Driver { store, settings, wants_ping: Notify::new() };
    tokio::select! {
        never = keep_northbound(driver) => never,
        never = keep_southbound(driver) => never,
    }
}

struct Driver<'a> {
    store: &'a Store<Engine>,
    settings: &'a ServerSettings,
    /// By this the southbound side asks the northbound one to ping the chassis.
    wants_ping: Notify,
}

async fn keep_northbound(driver: &Driver<'_>) -> Infallible {
    let (mut claim, mut retry) = (Claim::default(), Retry::new("northbound"));
    loop {
        let Err(error) = write_northbound(driver, &mut claim, &mut retry).await;
        retry.after(&error).await;
        if matches!(error, Error::Superseded { .. } | Error::AnotherCloud { .. }) {
            sleep(STANDBY_DELAY).await;
        }
        if matches!(error, Error::Superseded { .. }) {
            claim = Claim::default();
        }
    }
}

async fn write_northbound(
    driver: &Driver<'_>,
    claim: &mut Claim,
    retry: &mut Retry,
) -> Result<Infallible, Error> {
    let Driver { store, settings, wants_ping } = driver;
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
            () = wants_ping.notified() => {
                // The echo must vouch for all that the southbound side has seen in the store.
                make_pass(&mut northbound, &mut feed, &pace).await?;
                northbound.ping_chassis().await?;
            }
            _ = pings.tick() => northbound.ping_chassis().await?,
        }
        if make_pass(&mut northbound, &mut feed, &pace).await? >= BATCHING_THRESHOLD {
            let _ = timeout(BATCHING_DELAY, pace.pressure()).await;
        }
    }
}

/// Brings the database up to the newest snapshot, and returns how many keys that wrote.
async fn make_pass(northbound: &mut Northbound<'_>, feed: &mut Feed, pace: &Pace) -> Result<usize, Error> {
    let take_news = |northbound: &mut Northbound<'_>, feed: &mut Feed| {
        feed.try_next().map(|update| northbound.advance(update.snapshot.clone(), update.changes())).is_some()
    };
    pace.begin_pass();
    take_news(northbound, feed);
    let mut has_news = false;
    let after_step = |northbound: &mut Northbound<'_>, written| {
        pace.progress(written);
        has_news |= take_news(northbound, feed);
    };
    let written = northbound.reconcile_with(after_step).await?;
    pace.end_pass();
    // The writer counts those changes as unseen until a pass has begun after them.
    if has_news {
        northbound.ask_for_a_pass();
    }
    Ok(written)
}

async fn keep_southbound(driver: &Driver<'_>) -> Infallible {
    let mut retry = Retry::new("southbound");
    loop {
        let Err(error) = read_southbound(driver, &mut retry).await;
        retry.after(&error).await;
    }
}

async fn read_southbound(driver: &Driver<'_>, retry: &mut Retry) -> Result<Infallible, Error> {
    let Driver { store, settings, wants_ping } = driver;
    let (endpoint, mut feed) = (southbound_endpoint(&settings.ovn)?, store.follow());
    let ping_timeout = ping_period(settings) * 2;
    let mut southbound = Southbound::connect(&endpoint, ping_timeout, feed.next().await.snapshot).await?;
    let _connected = Raised::new(SERVER.ovn_connected.with(["southbound"]));
    info!("following OVN's southbound database at {}", southbound.remote());
    loop {
        let commands = southbound.findings()?;
        if southbound.needs_ping() {
            wants_ping.notify_one();
        }
        let submit = |command| store.submit(Request::system(command));
        // All at once, so that they share a commit.
        futures_util::future::try_join_all(commands.into_iter().map(submit)).await?;
        retry.succeeded();
        tokio::select! {
            // The last findings are in the feed by now. Without them they would be found again.
            biased;
            update = feed.next() => southbound.advance(update.snapshot.clone(), update.changes()),
            changed = southbound.changed() => changed?,
        }
    }
}

/// A chassis has two more periods to answer, so a silent one is dead within `agent_down_time`.
fn ping_period(settings: &ServerSettings) -> Duration {
    (settings.networking.agent_down_time / 3).max(Duration::from_secs(1))
}

pub(crate) fn plan_settings(ServerSettings { networking, ovn, ml2, .. }: &ServerSettings) -> Settings {
    Settings {
        dhcp: baryon_dhcp::Settings {
            dns_domain: networking.dns_domain.clone(),
            dns_servers: ovn.dns_servers.clone(),
            metadata: ovn.ovn_metadata_enabled,
        },
        lease_time: ovn.dhcp_default_lease_time,
        distributed_floating_ips: ovn.enable_distributed_floating_ip,
        snat_keeps_outsiders_out: ovn.snat_keeps_outsiders_out,
        convert_to_ovn: ml2.convert_to_ovn,
        fdb_age_threshold: ovn.fdb_age_threshold,
        ignore_lsp_down: ovn.ignore_lsp_down,
    }
}

/// Spaces out the attempts at one database, and logs each kind of trouble once.
struct Retry {
    database: &'static str,
    delay: Duration,
    last_error: String,
}

impl Retry {
    fn new(database: &'static str) -> Self {
        Self { database, delay: MIN_RETRY_DELAY, last_error: String::new() }
    }

    fn succeeded(&mut self) {
        *self = Self::new(self.database);
    }

    async fn after(&mut self, error: &Error) {
        let error = error.to_string();
        if error != self.last_error {
            warn!("OVN's {} database: {error}", self.database);
            self.last_error = error;
        }
        sleep(self.delay).await;
        self.delay = MAX_RETRY_DELAY.min(self.delay * 2);
    }
}
