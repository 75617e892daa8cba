//! `baryon elector`: the process that holds a host's elections.
//!
//! It is apart from the agent so that an agent may stop, crash or lose the server without a router moving, and so
//! that a host with no agent still takes over from one that died.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::AsFd;
use std::time::{Duration, Instant, SystemTime};

use baryon_host_kernel::{Context, Error, Result};
use baryon_model::RouterId;
use itertools::Itertools;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::sockopt;
use uuid::Uuid;

use crate::diff::Role;
use crate::election::{HEARTBEAT_INTERVAL, HaMember, HaState};
use crate::failover::Failover;
use crate::ha_groups::HaGroups;
use crate::heartbeat;
use crate::state_dir::RouterStateDir;

/// How soon a new list of HA groups or a peer's silence is noticed.
const TICK: Duration = Duration::from_millis(50);

const SOCKET_BUFFER_BYTES: usize = 8 << 20;

struct Elector {
    socket: UdpSocket,
    ip: IpAddr,
    /// By their elections' tokens.
    members: BTreeMap<Uuid, (RouterId, HaMember)>,
    failover: Failover,
    next_heartbeat: Instant,
}

/// Runs until the host has no elections left, or the agent wants another elector. Standard input is the socket.
pub fn run_elector() -> Result<()> {
    let socket = UdpSocket::from(io::stdin().as_fd().try_clone_to_owned().to(|| "take standard input")?);
    let (Ok(address), Some(HaGroups { settings, .. })) = (socket.local_addr(), HaGroups::load()) else {
        return Err(Error::Refused("the agent starts the elector by itself: run `baryon agent`".into()));
    };
    socket.set_nonblocking(true).to(|| "set up the election socket")?;
    // Heartbeats to a dead host wait for its ARP reply at this socket's expense, and must not crowd out the others.
    let _ = sockopt::set_socket_send_buffer_size_force(&socket, SOCKET_BUFFER_BYTES);
    let _ = sockopt::set_socket_recv_buffer_size_force(&socket, SOCKET_BUFFER_BYTES);
    // Or `top` and systemd would call it `exe`, after the path that started it.
    let _ = rustix::thread::set_name(c"baryon-elector");
    // A busy host must not be taken for a dead one. Without the right to ask for this, carry on.
    let _ = rustix::process::setpriority_process(None, -10);

    let (ip, failover, next_heartbeat) = (address.ip(), Failover::start(), Instant::now());
    let mut elector = Elector { socket, ip, members: BTreeMap::new(), failover, next_heartbeat };
    let mut stamp = None;
    loop {
        let newest = HaGroups::stamp();
        if stamp.replace(newest) != Some(newest) {
            let Some(groups) = HaGroups::load().filter(|groups| groups.settings == settings) else {
                return Ok(());
            };
            elector.follow(&groups);
            if groups.elections.is_empty() {
                return Ok(());
            }
        }
        elector.listen();
        elector.decide();
        elector.send_heartbeats();
        let _ = poll(&mut [PollFd::new(&elector.socket, PollFlags::IN)], TICK.try_into().ok().as_ref());
    }
}

impl Elector {
    fn follow(&mut self, groups: &HaGroups) {
        let now = Instant::now();
        let mut former = std::mem::take(&mut self.members);
        for (&id, election) in &groups.elections {
            let mut member =
                former.remove(&election.token).map_or_else(|| self.new_member(id), |(_, member)| member);
            member.set_candidates(election.candidates.iter().map(|candidate| candidate.ip).collect(), now);
            // The agent may have removed the router and made it anew since the last look.
            if member.is_active() && RouterStateDir::role_of(id) == Role::Standby {
                self.failover.set_role(id, Role::Active);
            }
            self.members.insert(election.token, (id, member));
        }
        self.send(former.iter().map(|(token, (_, member))| (*token, member, HaState::Gone)));
        self.next_heartbeat = now;
    }

    fn new_member(&self, id: RouterId) -> HaMember {
        let role = RouterStateDir::role_of(id);
        // An earlier elector may have ended halfway through a change of role.
        self.failover.set_role(id, role);
        HaMember::new(self.ip, role == Role::Active)
    }

    fn listen(&mut self) {
        let mut datagram = [0; heartbeat::MAX_SIZE];
        // A flood must not keep this host from speaking.
        let until = Instant::now() + HEARTBEAT_INTERVAL / 2;
        while let Ok((length, from)) = self.socket.recv_from(&mut datagram) {
            let now = Instant::now();
            for (token, state) in heartbeat::decode(&datagram[..length]) {
                if let Some((id, member)) = self.members.get_mut(&token)
                    && member.on_heartbeat(from.ip(), state, now)
                    && member.is_active()
                {
                    self.failover.announce(*id);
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
        for (id, member) in self.members.values_mut() {
            let held = member.is_active();
            member.decide(now, unix_millis);
            if member.is_active() != held {
                let role = if held { Role::Standby } else { Role::Active };
                tracing::info!(router = %id, "this host is now {role:?}");
                self.failover.set_role(*id, role);
                self.next_heartbeat = now;
            }
        }
    }

    fn send_heartbeats(&mut self) {
        if Instant::now() >= self.next_heartbeat {
            self.send(self.members.iter().map(|(token, (_, member))| (*token, member, member.state())));
            self.next_heartbeat = Instant::now() + HEARTBEAT_INTERVAL;
        }
    }

    fn send<'a>(&self, states: impl Iterator<Item = (Uuid, &'a HaMember, HaState)>) {
        let by_peer = states
            .flat_map(|(token, member, state)| member.recipients().map(move |peer| (peer, (token, state))));
        for (peer, states) in by_peer.into_group_map() {
            for datagram in heartbeat::encode(&states) {
                if let Err(error) = self.socket.send_to(&datagram, (peer, heartbeat::PORT)) {
                    tracing::debug!("cannot send a heartbeat to {peer}: {error}");
                }
            }
        }
    }
}
