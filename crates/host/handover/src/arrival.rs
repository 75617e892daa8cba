//! The destination's part: waits for the guest's first frame, and then gives it what it missed.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use baryon_host_kernel::{Context, Direction, Error, Kernel, Result, Sniffed, Sniffer, Waker};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use crate::announce::announce;
use crate::connections::{Connections, Replica};
use crate::exchange::{EXCHANGE_TIMEOUT, Key, MAX_ANSWER_BYTES, Request, Topic};
use crate::gate::Gate;
use crate::guest::Guest;

/// How soon a tap that libvirt makes is noticed. The guest's first frame is noticed at once.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The least time between two copies of the connections. A slow copy is made less often.
const COPY_INTERVAL: Duration = Duration::from_secs(1);

/// A source that has not answered by then does not hold the migration up.
const SOURCE_PATIENCE: Duration = Duration::from_secs(5);

/// When the source is asked again, after the guest's first frame. Frames go on reaching it until every switch has heard
/// of the move, and one that was sent to both hosts may reach it later than it met the gate.
const REPEATED_REPLAYS: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(100)];

/// A subport is announced again so many times, in case a frame is lost.
const REPEATED_ANNOUNCEMENTS: usize = 3;

pub struct Arrival {
    pub guest: Guest,
    pub source: SocketAddr,
    pub key: Key,
    /// If so, nothing else says when its tap exists, and one that is missing now comes only with the hypervisor.
    pub is_on_ovn: bool,
    pub readiness: Arc<Readiness>,
    pub waker: Waker,
}

/// What must be ready before Nova may start the guest's move.
#[derive(Default)]
pub struct Readiness {
    /// It has its gate.
    tap: AtomicBool,
    /// It keeps the guest's frames.
    source: AtomicBool,
}

impl Readiness {
    pub fn is_complete(&self) -> bool {
        self.tap.load(Relaxed) && self.source.load(Relaxed)
    }
}

struct Watched {
    index: u32,
    sniffer: Sniffer,
    /// Sees what passes the gate, and `delivered` keeps it, so that the guest gets nothing twice.
    deliveries: Sniffer,
    delivered: HashSet<Vec<u8>>,
    gate: Option<Gate>,
    /// Frames from before this thread looked: the guest came before this agent, or has had the tap before.
    earlier_frames: u64,
}

impl Arrival {
    pub fn run(self, stop: &CancellationToken) -> Result<()> {
        let waiting = stop.child_token();
        thread::scope(|scope| {
            let copier = scope.spawn(|| self.copy_connections(&waiting));
            let arrival = Kernel::open().and_then(|kernel| Ok((self.await_guest(&kernel, stop)?, kernel)));
            waiting.cancel();
            // Whatever has failed here must cost the guest no more than its pause.
            self.report(&self.readiness.tap);
            self.report(&self.readiness.source);
            let (Some(mut tap), kernel) = arrival? else { return Ok(()) };
            let arrived = Instant::now();
            self.guest.route_to_tap(&kernel, tap.index).unwrap_or_else(|error| warn!("{error}"));
            announce(&kernel, &self.guest.subports);
            let replayed = thread::scope(|scope| {
                let first = self.replay(&mut tap);
                scope.spawn(|| {
                    if let Ok(mut replica) = copier.join() {
                        let copied = self.fetch_connections().and_then(|all| replica.put(all));
                        copied.map(drop).unwrap_or_else(|error| {
                            warn!("port {} may lose idle connections: {error}", self.guest.port)
                        });
                    }
                });
                REPEATED_REPLAYS.iter().fold(first, |outcome, delay| {
                    thread::sleep(delay.saturating_sub(arrived.elapsed()));
                    outcome.and_then(|()| self.replay(&mut tap))
                })
            });
            // Removing the gate takes processor time that the guest needs just now.
            let _gate = tap.gate.take();
            drop(tap);
            for round in (0..).take_while(|_| replayed.is_ok() && !stop.is_cancelled()) {
                thread::sleep(POLL_INTERVAL * 10);
                if round < REPEATED_ANNOUNCEMENTS {
                    announce(&kernel, &self.guest.subports);
                }
            }
            replayed
        })
    }

    fn report(&self, part: &AtomicBool) {
        if !part.swap(true, Relaxed) {
            self.waker.wake();
        }
    }

    /// Absent if the migration ends first.
    fn await_guest(&self, kernel: &Kernel, stop: &CancellationToken) -> Result<Option<Watched>> {
        let (name, mut watched) = (self.guest.port.tap_name(), None::<Watched>);
        while !stop.is_cancelled() {
            match (kernel.counters(&name)?, &watched) {
                (None, _) => {
                    if self.is_on_ovn {
                        self.report(&self.readiness.tap);
                    }
                    thread::sleep(POLL_INTERVAL);
                }
                (Some(now), Some(tap)) if now.index == tap.index => {
                    if now.received > tap.earlier_frames || tap.sniffer.wait(POLL_INTERVAL) {
                        return Ok(watched);
                    }
                }
                (Some(now), _) => {
                    let sniffer = Sniffer::open(now.index, Direction::In)?;
                    let shut = || {
                        Gate::shut(&name)
                            .inspect_err(|error| warn!("{name} may queue stale frames: {error}"))
                            .ok()
                    };
                    let gate = (now.received == 0).then(shut).flatten();
                    // A guest that spoke meanwhile has not opened it, and may not speak again.
                    let has_spoken = kernel.counters(&name)?.is_some_and(|tap| tap.received > 0);
                    // A tap that appears while this waits is the hypervisor's, and its frames are the guest's first.
                    let earlier_frames = if self.readiness.tap.load(Relaxed) { 0 } else { now.received };
                    watched = Some(Watched {
                        index: now.index,
                        sniffer,
                        deliveries: Sniffer::open(now.index, Direction::Out)?,
                        delivered: HashSet::new(),
                        gate: gate.filter(|_| !has_spoken),
                        earlier_frames,
                    });
                    self.report(&self.readiness.tap);
                }
            }
        }
        Ok(None)
    }

    /// Asking also tells the source that the guest is here.
    fn replay(&self, tap: &mut Watched) -> Result<()> {
        let (port, source) = (self.guest.port, self.source);
        let request = self.key.request(port, Topic::Frames);
        let mut answer = self.ask(&request, Topic::Frames)?;
        let frames = self.key.frames_in(&request, &mut answer);
        let frames = frames.ok_or_else(|| {
            Error::Refused(format!("the agent at {source} does not know of this migration"))
        })?;
        tap.deliveries.drain(|frame| _ = tap.delivered.insert(frame.frame().into()));
        let missed = frames
            .into_iter()
            .filter(|frame| tap.earlier_frames == 0 && tap.delivered.insert(Sniffed(frame).frame().into()));
        let sent = missed.filter(|frame| tap.sniffer.send(frame).is_ok()).count();
        if sent > 0 {
            info!("port {port} has arrived, and got {sent} frames that it had missed");
        }
        Ok(())
    }

    /// Again and again until the guest comes, so that what is sent to it passes from its first moment here.
    fn copy_connections(&self, waiting: &CancellationToken) -> Replica<'_> {
        let (tracked, port) = (&self.guest.tracked, self.guest.port);
        let mut replica = Replica::new(tracked);
        // This host may remember them from an earlier stay, and would take their segments for forged.
        tracked
            .list()
            .and_then(|own| replica.put(own))
            .map(drop)
            .unwrap_or_else(|error| warn!("port {port}: {error}"));
        let (mut due, given_up) = (Instant::now(), Instant::now() + SOURCE_PATIENCE);
        while !waiting.is_cancelled() {
            let start = Instant::now();
            if start >= due {
                let fetched = self.fetch_connections();
                if fetched.is_ok() || Instant::now() > given_up {
                    self.report(&self.readiness.source);
                }
                let copied = fetched.and_then(|all| replica.mirror(all));
                // The source may hear of the migration a little later.
                let rest = if copied.is_ok() { COPY_INTERVAL } else { COPY_INTERVAL / 10 };
                due = Instant::now() + rest.max(start.elapsed() * 10);
                copied.unwrap_or_else(|error| debug!("port {port}: {error}"));
            }
            thread::sleep(POLL_INTERVAL);
        }
        replica
    }

    fn fetch_connections(&self) -> Result<Connections> {
        let request = self.key.request(self.guest.port, Topic::Connections);
        let connections = self.key.connections_in(&request, &mut self.ask(&request, Topic::Connections)?);
        connections.ok_or_else(|| Error::Refused(format!("the agent at {} does not send them", self.source)))
    }

    fn ask(&self, request: &Request, topic: Topic) -> Result<Vec<u8>> {
        let exchange = || {
            let mut stream = TcpStream::connect_timeout(&self.source, EXCHANGE_TIMEOUT)?;
            stream.set_read_timeout(Some(topic.timeout()))?;
            stream.write_all(request)?;
            let mut answer = Vec::new();
            stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer)?;
            io::Result::Ok(answer)
        };
        exchange().to(|| format!("reach the source's agent at {}", self.source))
    }
}
