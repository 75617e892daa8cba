//! The source's part: follows each leaving guest's tap, and answers the destination.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use baryon_host_kernel::{Counters, Direction, Kernel, Result, Sniffed, Sniffer};
use baryon_model::PortId;
use baryon_protocol::host::Handover;
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use crate::backlog::Backlog;
use crate::exchange::{EXCHANGE_TIMEOUT, Key, Request, Topic, port_of};
use crate::guest::Guest;

/// Only bounds what waits in the socket: an answer catches up first.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_CALLERS: usize = 256;

type Recorders = Arc<Mutex<BTreeMap<PortId, Arc<Recorder>>>>;

/// Listens only while a guest is leaving.
#[derive(Default)]
pub struct Departures {
    recorders: Recorders,
    listeners: BTreeMap<SocketAddr, JoinSet<Infallible>>,
}

pub struct Recorder {
    guest: Guest,
    key: Key,
    kernel: Kernel,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    watched: Option<(Sniffer, Counters)>,
    backlog: Backlog,
}

impl Departures {
    pub fn add(&mut self, guest: Guest, handover: Handover) -> Result<Arc<Recorder>> {
        let (port, key) = (guest.port, Key::new(handover.secret));
        let recorder = Arc::new(Recorder { guest, key, kernel: Kernel::open()?, state: Mutex::default() });
        self.recorders.lock().insert(port, recorder.clone());
        let listen = || JoinSet::from_iter([listen(handover.source, self.recorders.clone())]);
        self.listeners.entry(handover.source).or_insert_with(listen);
        Ok(recorder)
    }

    pub fn retain(&mut self, is_leaving: impl Fn(PortId) -> bool) {
        let mut recorders = self.recorders.lock();
        recorders.retain(|&port, _| is_leaving(port));
        if recorders.is_empty() {
            self.listeners.clear();
        }
    }
}

impl Recorder {
    pub fn record(&self, stop: &CancellationToken) -> Result<()> {
        while !stop.is_cancelled() {
            drop(self.catch_up()?);
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// The backlog outlives the tap, which goes with the hypervisor that made it.
    fn catch_up(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        let State { watched, backlog } = &mut *state;
        // The counters come first, so that each frame that they count has been copied by the time that it goes.
        let (counters, now) = (self.kernel.counters(&self.guest.port.tap_name())?, Instant::now());
        let (mut read, mut dropped) = (0, 0);
        if let Some((sniffer, before)) = watched {
            sniffer.drain(|frame| backlog.push(now, frame.0.to_vec()));
            if let Some(counters) = counters.filter(|it| it.index == before.index) {
                read = counters.sent.saturating_sub(before.sent);
                dropped = counters.dropped.saturating_sub(before.dropped);
                *before = counters;
            }
        }
        backlog.advance(now, read, dropped);
        let is_new_tap = |it: &Counters| watched.as_ref().is_none_or(|(_, old)| old.index != it.index);
        if let Some(counters) = counters.filter(is_new_tap) {
            *watched = Some((Sniffer::open(counters.index, Direction::Out)?, counters));
        }
        Ok(state)
    }

    fn answer_with_connections(&self, request: &Request) -> Option<Vec<u8>> {
        let connections = self.guest.tracked.list().inspect_err(|error| warn!("{error}")).ok()?;
        self.key.answer_with_connections(request, &connections)
    }

    fn answer_with_frames(&self, request: &Request) -> Option<Vec<u8>> {
        // First, so that each packet either goes on or is in the backlog. The lock is for the kernel's socket.
        let lock = self.state.lock();
        self.guest.route_onward(&self.kernel).unwrap_or_else(|error| warn!("{error}"));
        drop(lock);
        let state = self.catch_up().inspect_err(|error| warn!("{error}")).ok()?;
        // The guest's first broadcasts from its new host may have come round already.
        let from_others =
            |frame: &&[u8]| Sniffed(frame).sender().is_some_and(|sender| !self.guest.macs.contains(&sender));
        Some(self.key.answer_with_frames(request, state.backlog.frames().filter(from_others)))
    }
}

async fn listen(address: SocketAddr, recorders: Recorders) -> Infallible {
    let listener = loop {
        match TcpListener::bind(address).await {
            Ok(listener) => break listener,
            Err(error) => {
                warn!("cannot listen on {address} for a handover: {error}; see [baryon] handover_ip")
            }
        }
        sleep(EXCHANGE_TIMEOUT).await;
    };
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        match listener.accept().await {
            Ok((stream, _)) if connections.len() < MAX_CALLERS => {
                connections.spawn(timeout(Topic::Connections.timeout(), serve(stream, recorders.clone())));
            }
            Ok((_, caller)) => debug!("too many callers for a handover, so {caller} is turned away"),
            Err(_) => sleep(POLL_INTERVAL).await,
        }
    }
}

async fn serve(mut stream: TcpStream, recorders: Recorders) -> Option<()> {
    let mut request: Request = [0; _];
    timeout(EXCHANGE_TIMEOUT, stream.read_exact(&mut request)).await.ok()?.ok()?;
    let recorder = recorders.lock().get(&port_of(&request)).cloned()?;
    stream.set_nodelay(true).ok()?;
    let answer = match recorder.key.topic_of(&request)? {
        Topic::Frames => recorder.answer_with_frames(&request),
        Topic::Connections => {
            spawn_blocking(move || recorder.answer_with_connections(&request)).await.ok()?
        }
    };
    stream.write_all(&answer?).await.ok()
}
