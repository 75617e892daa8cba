//! The active host's part: streams a router's connections to each candidate that asks.

use std::io;
use std::net::IpAddr;
use std::os::fd::AsFd;

use baryon_host_kernel::conntrack::{Change, Monitor};
use baryon_host_kernel::{Context, Error, Result};
use baryon_model::RouterId;
use baryon_protocol::host::Election;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, Interest};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, warn};

use super::{
    Elections, MAGIC, MAX_BATCH, Message, REFRESH_INTERVAL, TIMEOUT, is_worth_copying, open_table, send,
};
use crate::heartbeat::PORT;

pub async fn listen(ip: IpAddr, elections: watch::Receiver<Elections>) {
    let listener = loop {
        match TcpListener::bind((ip, PORT)).await {
            Ok(listener) => break listener,
            Err(error) => {
                warn!("standbys get no connections from this host: TCP port {PORT} of {ip}: {error}")
            }
        }
        sleep(TIMEOUT).await;
    };
    loop {
        let Ok((mut stream, caller)) = listener.accept().await else {
            sleep(TIMEOUT / 100).await;
            continue;
        };
        let is_candidate =
            move |election: &Election| election.candidates.iter().any(|it| it.ip == caller.ip());
        if !elections.borrow().values().any(is_candidate) {
            continue;
        }
        let elections = elections.clone();
        tokio::spawn(async move {
            let mut request = [0; MAGIC.len() + 16];
            timeout(TIMEOUT, stream.read_exact(&mut request)).await.ok()?.ok()?;
            let is_named =
                |election: &Election| request.strip_prefix(&MAGIC) == Some(election.token.as_bytes());
            let id = *elections.borrow().iter().find(|(_, it)| is_named(it) && is_candidate(it))?.0;
            serve(id, stream).await.inspect_err(|error| debug!(router = %id, "{caller}: {error}")).ok()
        });
    }
}

async fn serve(id: RouterId, mut stream: TcpStream) -> Result<()> {
    let action = || "send connections to a standby";
    // Spread out, so that a host's routers do not all start afresh together.
    let end = Instant::now() + REFRESH_INTERVAL.mul_f64(0.5 + fastrand::f64() / 2.0);
    stream.set_nodelay(true).to(action)?;
    let (mut monitor, _, connections) = open_table(id, Monitor::open).await?;
    let whole = Vec::from_iter(connections.into_iter().map(Message::Put).chain([Message::Synced]));
    for batch in whole.chunks(MAX_BATCH) {
        send(&mut stream, batch).await.to(action)?;
    }
    drop(whole);

    let events = monitor.as_fd().try_clone_to_owned().to(action)?;
    // SAFETY: the descriptor is owned, and nothing replaces it while it is registered.
    let events = unsafe { AsyncFd::register_with_interest(events, Interest::READABLE) }
        .map_err(io::Error::from)
        .to(action)?;
    loop {
        let mut ready = tokio::select! {
            ready = events.readable() => ready.to(action)?,
            // A standby says nothing more, so this is its end.
            _ = stream.read_u8() => return Ok(()),
            () = sleep_until(end) => return Ok(()),
        };
        let changes = monitor.changes(MAX_BATCH);
        let changes =
            changes.ok_or_else(|| Error::Refused("connections change faster than they are sent".into()))?;
        if changes.is_empty() {
            ready.clear_ready();
        }
        let batch = Vec::from_iter(changes.into_iter().filter_map(message));
        if !batch.is_empty() {
            send(&mut stream, &batch).await.to(action)?;
        }
    }
}

fn message(change: Change) -> Option<Message> {
    match change {
        Change::Put(connection) => is_worth_copying(&connection).then_some(Message::Put(connection)),
        Change::Remove(flow) => flow.is_translated().then_some(Message::Remove(flow)),
    }
}
