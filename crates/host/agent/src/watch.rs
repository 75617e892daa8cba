//! Keeps a watch stream open, through any outage.

use std::convert::Infallible;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use baryon_openstack::https::root_cause;
use baryon_protocol::agent::{Hello, WATCH_PATH};
use baryon_telemetry::metrics::AGENT;
use tracing::{info, warn};

use crate::server::Server;
use crate::stream::{StreamReader, Update};

/// Far above any real message, and a bound on what a broken peer can make the agent hold.
const MAX_LINE_BYTES: usize = 256 << 20;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);

pub async fn follow(server: &Server, hello: &Hello, deliver: impl Fn(Update)) -> Infallible {
    // With jitter, so that a cloud's agents do not all come back in the same instant.
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(MAX_RETRY_DELAY)
        .with_jitter()
        .without_max_times();
    let (mut reader, mut delays, mut warnings) = (StreamReader::default(), backoff.build(), Vec::new());
    loop {
        let Err(cause) = read(server, hello, &mut reader, &deliver).await;
        AGENT.connected.set(0);
        if reader.is_synced() {
            (delays, warnings) = (backoff.build(), Vec::new());
        }
        let warning = format!("no plan from {}: {cause}", server.url());
        if !warnings.contains(&warning) {
            warn!("{warning}; leaving the host as it is, and trying again");
            warnings.truncate(16);
            warnings.insert(0, warning);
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
            let message = serde_json::from_slice(&std::mem::take(&mut line));
            let Some(update) =
                reader.take(message.map_err(|error| format!("it sent a bad message: {error}"))?)?
            else {
                continue;
            };
            if let Update::Whole(plan) = &update {
                AGENT.connected.set(1);
                info!(ports = plan.ports.len(), routers = plan.routers.len(), "following {}", server.url());
            }
            deliver(update);
        }
    }
    Err("it ended the stream".into())
}
