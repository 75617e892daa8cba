//! `baryon elector`: the process that holds a host's elections.
//!
//! It is apart from the agent so that an agent may stop, crash or lose the server without a router moving, and so
//! that a host with no agent still takes over from one that died.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::AsFd;
use std::time::{Duration, Instant, SystemTime};

use baryon_model::RouterId;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::sockopt;
use uuid::Uuid;

use super::diff::Role;
use super::dossier::Dossier;
use super::election::{BEAT, Seat, Stance};
use super::heartbeat;
use super::roster::Roster;
use super::takeover::Takeovers;
use crate::{Context, Error, Result};

/// How soon a new roster or a peer's silence is noticed.
const TICK: Duration = Duration::from_millis(50);

const BUFFER: usize = 8 << 20;

struct Elector {
    socket: UdpSocket,
    ip: IpAddr,
    /// By their elections' tokens.
    seats: BTreeMap<Uuid, (RouterId, Seat)>,
    takeovers: Takeovers,
    next_beat: Instant,
}

/// Runs until the host has no elections left, or the agent wants another elector. Standard input is the socket.
pub fn run_elector() -> Result<()> {
    let socket = UdpSocket::from(io::stdin().as_fd().try_clone_to_owned().to(|| "take standard input")?);
    let (Ok(address), Some(Roster { setup, .. })) = (socket.local_addr(), Roster::load()) else {
        return Err(Error::Refused("the agent starts the elector by itself: run `baryon agent`".into()));
    };
    socket.set_nonblocking(true).to(|| "set up the election socket")?;
    // Heartbeats to a dead host wait for its ARP reply at this socket's expense, and must not crowd out the others.
    let _ = sockopt::set_socket_send_buffer_size_force(&socket, BUFFER);
    let _ = sockopt::set_socket_recv_buffer_size_force(&socket, BUFFER);
    // Or `top` and systemd would call it `exe`, after the path that started it.
    let _ = rustix::thread::set_name(c"baryon-elector");
    // A busy host must not be taken for a dead one. Without the right to ask for this, carry on.
    let _ = rustix::process::setpriority_process(None, -10);

    let takeovers = Takeovers::start();
    let mut elector =
        Elector { socket, ip: address.ip(), seats: BTreeMap::new(), takeovers, next_beat: Instant::now() };
    let mut stamp = None;
    loop {
        let newest = Roster::stamp();
        if stamp.replace(newest) != Some(newest) {
            let Some(roster) = Roster::load().filter(|roster| roster.setup == setup) else { return Ok(()) };
            elector.follow(&roster);
            if roster.elections.is_empty() {
                return Ok(());
            }
        }
        elector.listen();
        elector.decide();
        elector.beat();
        let _ = poll(&mut [PollFd::new(&elector.socket, PollFlags::IN)], TICK.try_into().ok().as_ref());
    }
}

impl Elector {
    fn follow(&mut self, roster: &Roster) {
        let now = Instant::now();
        let mut former = std::mem::take(&mut self.seats);
        for (&id, election) in &roster.elections {
            let mut seat = former.remove(&election.token).map_or_else(|| self.new_seat(id), |(_, seat)| seat);
            seat.set_candidates(election.candidates.iter().map(|candidate| candidate.ip).collect(), now);
            // The agent may have removed the router and made it anew since the last look.
            if seat.holds() && Dossier::role_of(id) == Role::Standby {
                self.takeovers.order(id, Role::Active);
            }
            self.seats.insert(election.token, (id, seat));
        }
        self.send(former.iter().map(|(token, (_, seat))| (*token, seat, Stance::Gone)));
        self.next_beat = now;
    }

    fn new_seat(&self, id: RouterId) -> Seat {
        let role = Dossier::role_of(id);
        // An earlier elector may have ended halfway through a change of role.
        self.takeovers.order(id, role);
        Seat::new(self.ip, role == Role::Active)
    }

    fn listen(&mut self) {
        let mut datagram = [0; heartbeat::MAX_SIZE];
        // A flood must not keep this host from speaking.
        let until = Instant::now() + BEAT / 2;
        while let Ok((length, from)) = self.socket.recv_from(&mut datagram) {
            let now = Instant::now();
            for (token, stance) in heartbeat::decode(&datagram[..length]) {
                if let Some((id, seat)) = self.seats.get_mut(&token)
                    && seat.hear(from.ip(), stance, now)
                    && seat.holds()
                {
                    self.takeovers.announce(*id);
                }
            }
            if now > until {
                break;
            }
        }
    }

    fn decide(&mut self) {
        let now = Instant::now();
        let unix_millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        for (id, seat) in self.seats.values_mut() {
            let held = seat.holds();
            seat.decide(now, unix_millis);
            if seat.holds() != held {
                let role = if held { Role::Standby } else { Role::Active };
                tracing::info!(router = %id, "this host is now {role:?}");
                self.takeovers.order(*id, role);
                self.next_beat = now;
            }
        }
    }

    fn beat(&mut self) {
        if Instant::now() >= self.next_beat {
            self.send(self.seats.iter().map(|(token, (_, seat))| (*token, seat, seat.stance())));
            self.next_beat = Instant::now() + BEAT;
        }
    }

    fn send<'a>(&self, stances: impl Iterator<Item = (Uuid, &'a Seat, Stance)>) {
        let mut by_peer = BTreeMap::<_, Vec<_>>::new();
        for (token, seat, stance) in stances {
            seat.audience().for_each(|peer| by_peer.entry(peer).or_default().push((token, stance)));
        }
        for (peer, stances) in by_peer {
            for datagram in heartbeat::encode(&stances) {
                if let Err(error) = self.socket.send_to(&datagram, (peer, heartbeat::PORT)) {
                    tracing::debug!("cannot send a heartbeat to {peer}: {error}");
                }
            }
        }
    }
}
