//! Keeps a watch stream open, through any outage.

use std::convert::Infallible;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use baryon_config::Agent;
use baryon_openstack::https::root_cause;
use baryon_protocol::agent::{Hello, WATCH_PATH};
use baryon_protocol::host::Message;
use baryon_telemetry::metrics::AGENT;
use tokio::task::spawn_blocking;
use tracing::{info, warn};

use crate::saved_plan::{Entry, SavedPlan};
use crate::server::Server;
use crate::stream::{StreamReader, Update};

/// Far above any real message, and a bound on what a broken peer can make the agent hold.
const MAX_LINE_BYTES: usize = 256 << 20;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);
/// For so long without a server, the agent carries on as if one were about to answer.
const PATIENCE: Duration = Duration::from_secs(3);
const NEEDS_WHOLE_PLAN: &str = "the plan on disk has to be written anew";

pub async fn follow(
    server: &Server,
    settings: &Agent,
    mut hello: Hello,
    saved: &SavedPlan,
    deliver: impl Fn(Update),
) -> Infallible {
    // With jitter, so that a cloud's agents do not all come back in the same instant.
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(MAX_RETRY_DELAY)
        .with_jitter()
        .without_max_times();
    let (mut reader, mut delays, mut warnings) = (StreamReader::default(), backoff.build(), Vec::new());
    let (mut journal, mut last_contact, mut attempts) = (saved.start_writing(), Some(Instant::now()), 0);
    loop {
        if hello.handover.is_none() {
            // A host that starts in an outage may have had no route to the servers, or not known their names.
            let settings = settings.clone();
            let found = spawn_blocking(move || baryon_host_handover::address(&settings).ok()?).await;
            hello.handover = found.ok().flatten();
        }
        let Err(cause) = read(server, &hello, &mut reader, journal.as_ref(), &deliver).await;
        AGENT.connected.set(0);
        if reader.is_synced() {
            (delays, warnings, last_contact) = (backoff.build(), Vec::new(), Some(Instant::now()));
        }
        if cause == NEEDS_WHOLE_PLAN {
            journal = saved.start_writing();
        }
        let warning = format!("no plan from {}: {cause}", server.url());
        if !warnings.contains(&warning) {
            warn!("{warning}; trying again");
            warnings.truncate(16);
            warnings.insert(0, warning);
        }
        attempts += 1;
        if last_contact.take_if(|it| attempts >= server.count() && it.elapsed() > PATIENCE).is_some() {
            // A host whose token is refused may have lost its work to another.
            if !reader.has_had_a_plan() && !server.has_refused_token() {
                saved.load().map(Update::Saved).into_iter().for_each(&deliver);
            }
            deliver(Update::Stale);
        }
        reader.start_over();
        server.try_next();
        tokio::time::sleep(delays.next().unwrap_or(MAX_RETRY_DELAY)).await;
    }
}

async fn read(
    server: &Server,
    hello: &Hello,
    reader: &mut StreamReader,
    journal: Option<&Sender<Entry>>,
    deliver: impl Fn(Update),
) -> Result<Infallible, String> {
    let mut response = server.post(WATCH_PATH, hello).await?;
    let mut line = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            if line.len() > MAX_LINE_BYTES {
                return Err(format!("it sent a message of over {} MiB", MAX_LINE_BYTES >> 20));
            }
            if !piece.ends_with(b"\n") {
                continue;
            }
            let line = std::mem::take(&mut line);
            let message =
                serde_json::from_slice(&line).map_err(|error| format!("it sent a bad message: {error}"))?;
            let entry = match message {
                Message::Welcome { .. } => Entry::Welcome,
                Message::Batch { .. } => Entry::Batch(line),
                Message::Synced { .. } => Entry::Synced,
                Message::Keepalive => Entry::Keepalive,
            };
            let update = reader.take(message)?;
            journal.map_or(Ok(()), |it| it.send(entry)).map_err(|_| NEEDS_WHOLE_PLAN)?;
            let Some(update) = update else { continue };
            if let Update::Whole(plan) = &update {
                AGENT.connected.set(1);
                info!(ports = plan.ports.len(), routers = plan.routers.len(), "following {}", server.url());
            }
            deliver(update);
        }
    }
    Err("it ended the stream".into())
}
