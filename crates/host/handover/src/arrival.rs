//! The destination's part: waits for the guest's first frame, and then gives it what it missed.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::thread;
use std::time::Duration;

use baryon_host_kernel::{Context, Direction, Error, Kernel, Result, Sniffer, conntrack};
use baryon_model::{Mac, PortId};
use baryon_protocol::host::Handover;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::announce::announce;
use crate::exchange::{EXCHANGE_TIMEOUT, Key, MAX_ANSWER_BYTES, Request};
use crate::gate::Gate;

/// How soon a tap that libvirt makes is noticed. The guest's first frame is noticed at once.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A subport is announced again so many times, in case a frame is lost.
const REPEATED_ANNOUNCEMENTS: usize = 3;

/// If the guest has been here before, this host remembers its connections as they were when it left, and would
/// take their segments for forged. The host's own connections are in zone 0.
fn revive_connections(ips: &[IpAddr]) {
    let is_the_guests = |flow: &conntrack::Flow| {
        flow.zone != 0
            && [flow.original.source, flow.original.destination].iter().any(|end| ips.contains(&end.ip()))
    };
    conntrack::trust_sequence(is_the_guests).unwrap_or_else(|error| warn!("{error}"));
}

pub fn receive(
    port: PortId,
    ips: &[IpAddr],
    subports: &[(PortId, Mac)],
    handover: Handover,
    stop: &CancellationToken,
) -> Result<()> {
    revive_connections(ips);
    let (kernel, tap, key) = (Kernel::open()?, port.tap_name(), Key::new(handover.secret));
    if kernel.counters(&tap)?.is_some_and(|tap| tap.received > 0) {
        // The guest came before this agent started, and what it missed is stale.
        return Ok(());
    }
    let Some((sniffer, _gate)) = await_guest(&kernel, &tap, stop)? else { return Ok(()) };
    announce(&kernel, subports);
    let request = key.request(port);
    let mut answer =
        ask(handover.source, &request).to(|| format!("reach the source's agent at {}", handover.source))?;
    let frames = key.frames_in(&request, &mut answer).ok_or_else(|| {
        Error::Refused(format!("the agent at {} does not know of this migration", handover.source))
    })?;
    let sent = frames.iter().filter(|frame| sniffer.send(frame).is_ok()).count();
    info!("port {port} has arrived, and got {sent} of the {} frames of its pause", frames.len());
    // Removing the gate takes processor time that the guest needs just now.
    drop(sniffer);
    for round in (0..).take_while(|_| !stop.is_cancelled()) {
        thread::sleep(POLL_INTERVAL * 10);
        if round < REPEATED_ANNOUNCEMENTS {
            announce(&kernel, subports);
        }
    }
    Ok(())
}

/// Absent if the migration ends first.
fn await_guest(
    kernel: &Kernel,
    tap: &str,
    stop: &CancellationToken,
) -> Result<Option<(Sniffer, Option<Gate>)>> {
    let mut watched = None;
    while !stop.is_cancelled() {
        match (kernel.counters(tap)?, &watched) {
            (None, _) => thread::sleep(POLL_INTERVAL),
            (Some(now), Some((index, sniffer, _))) if now.index == *index => {
                if now.received > 0 || Sniffer::wait(sniffer, POLL_INTERVAL) {
                    return Ok(watched.map(|(_, sniffer, gate)| (sniffer, gate)));
                }
            }
            (Some(now), _) => {
                let sniffer = Sniffer::open(now.index, Direction::In)?;
                let shut = || {
                    Gate::shut(tap).inspect_err(|error| warn!("{tap} may queue stale frames: {error}")).ok()
                };
                let gate = (now.received == 0).then(shut).flatten();
                // A guest that spoke meanwhile has not opened it, and may not speak again.
                let has_spoken = kernel.counters(tap)?.is_some_and(|tap| tap.received > 0);
                watched = Some((now.index, sniffer, gate.filter(|_| !has_spoken)));
            }
        }
    }
    Ok(None)
}

fn ask(source: SocketAddr, request: &Request) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect_timeout(&source, EXCHANGE_TIMEOUT)?;
    stream.set_read_timeout(Some(EXCHANGE_TIMEOUT))?;
    stream.write_all(request)?;
    let mut answer = Vec::new();
    stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer)?;
    Ok(answer)
}
