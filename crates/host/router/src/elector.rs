//! `baryon elector`: the process that holds a host's elections.
//!
//! It is apart from the agent so that an agent may stop, crash or lose the server without a router moving, and so
//! that a host with no agent still takes over from one that died. Its main thread only listens, decides and speaks.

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
use crate::election::{DEFAULT_DEAD_INTERVAL, HaMember, HaState, LinkState};
use crate::external_link::{ExternalLink, ExternalLinks};
use crate::failover::Failover;
use crate::ha_groups::HaGroups;
use crate::heartbeat;
use crate::state_dir::RouterStateDir;
use crate::sync::{ConnectionSync, Replica};

/// How soon a new list of HA groups or a peer's silence is noticed.
const TICK: Duration = Duration::from_millis(20);

/// A host that heard nobody admits it for this long, so that it still does when it meets the one that replaced it.
const ISOLATION_MEMORY: Duration = Duration::from_secs(3);

const SOCKET_BUFFER_BYTES: usize = 8 << 20;

struct Elector {
    socket: UdpSocket,
    ip: IpAddr,
    dead_interval: Duration,
    /// By their elections' tokens.
    routers: BTreeMap<Uuid, HaRouter>,
    failover: Failover,
    sync: ConnectionSync,
    links: ExternalLinks,
    /// It stands still whenever this process does, so that no peer is blamed for that.
    now: Instant,
    last_isolated: Instant,
    next_heartbeat: Instant,
}

struct HaRouter {
    id: RouterId,
    member: HaMember,
    role: Role,
    replica: Replica,
    link: Option<ExternalLink>,
}

/// Runs until the host has no elections left, or the agent wants another elector. Standard input is the socket.
pub fn run_elector() -> Result<()> {
    let socket = UdpSocket::from(io::stdin().as_fd().try_clone_to_owned().to(|| "take standard input")?);
    let Some(HaGroups { settings, .. }) = HaGroups::load().filter(|_| socket.local_addr().is_ok()) else {
        return Err(Error::Refused("the agent starts the elector by itself: run `baryon agent`".into()));
    };
    let mut elector = Elector::start(socket, settings.dead_interval)?;
    let (mut stamp, mut last_round) = (None, Instant::now());
    loop {
        elector.pass_time(std::mem::replace(&mut last_round, Instant::now()).elapsed());
        let newest = HaGroups::stamp();
        if stamp.replace(newest) != Some(newest) {
            let Some(groups) = HaGroups::load().filter(|groups| groups.settings == settings) else {
                // The next elector takes a moment to start.
                elector.send_states(DEFAULT_DEAD_INTERVAL.max(settings.dead_interval));
                return Ok(());
            };
            elector.follow(groups);
            if elector.routers.is_empty() {
                return Ok(());
            }
        }
        elector.listen();
        elector.decide();
        let _ = poll(&mut [PollFd::new(&elector.socket, PollFlags::IN)], TICK.try_into().ok().as_ref());
    }
}

impl Elector {
    fn start(socket: UdpSocket, dead_interval: Duration) -> Result<Self> {
        let ip =
            socket.set_nonblocking(true).and(socket.local_addr()).to(|| "set up the election socket")?.ip();
        // Heartbeats to a dead host wait for its ARP reply at this socket's expense, and must not crowd out the others.
        let _ = sockopt::set_socket_send_buffer_size_force(&socket, SOCKET_BUFFER_BYTES);
        let _ = sockopt::set_socket_recv_buffer_size_force(&socket, SOCKET_BUFFER_BYTES);
        // Or `top` and systemd would call it `exe`, after the path that started it.
        let _ = rustix::thread::set_name(c"baryon-elector");
        // Projects decide how much work this has, so it starts at the usual priority.
        let sync = ConnectionSync::start(ip)?;
        // A busy host must not be taken for a dead one. Without the right to ask for this, carry on.
        let _ = rustix::process::setpriority_process(None, -20);
        let now = Instant::now();
        Ok(Self {
            socket,
            ip,
            dead_interval,
            routers: BTreeMap::new(),
            failover: Failover::start(),
            sync,
            links: ExternalLinks::start(dead_interval / 4),
            now,
            last_isolated: now,
            next_heartbeat: now,
        })
    }

    fn heartbeat_interval(&self) -> Duration {
        (self.dead_interval / 4).min(DEFAULT_DEAD_INTERVAL / 5)
    }

    fn pass_time(&mut self, elapsed: Duration) {
        self.now += elapsed.min(TICK * 3);
        if elapsed > self.dead_interval - self.heartbeat_interval() {
            self.last_isolated = self.now;
            self.routers.values_mut().for_each(|router| router.member.renew_claim(unix_millis()));
        }
    }

    fn follow(&mut self, HaGroups { elections, mut external_links, .. }: HaGroups) {
        self.links.set(external_links.values());
        let mut former = std::mem::take(&mut self.routers);
        for (&id, election) in &elections {
            let mut router = former.remove(&election.token).unwrap_or_else(|| self.new_router(id));
            router.member.set_candidates(election.candidates.iter().map(|it| it.ip).collect(), self.now);
            router.member.condition.is_leaving = election.is_leaving;
            router.link = external_links.remove(&id);
            // The agent may have removed the router and made it anew since the last look.
            if router.role == Role::Active && RouterStateDir::role_of(id) == Role::Standby {
                self.failover.set_role(id, Role::Active);
            }
            self.routers.insert(election.token, router);
        }
        self.sync.set_elections(elections);
        self.send(former.iter().map(|(token, it)| (*token, &it.member, HaState::Gone)), self.dead_interval);
        self.next_heartbeat = Instant::now();
    }

    fn new_router(&self, id: RouterId) -> HaRouter {
        let role = RouterStateDir::role_of(id);
        // An earlier elector may have ended halfway through a change of role.
        self.failover.set_role(id, role);
        let member = HaMember::new(self.ip, (role == Role::Active).then(unix_millis));
        HaRouter { id, member, role, replica: Replica::default(), link: None }
    }

    fn listen(&mut self) {
        let mut datagram = [0; heartbeat::MAX_SIZE];
        // A flood must not keep this host from speaking.
        let until = Instant::now() + TICK;
        while let Ok((length, from)) = self.socket.recv_from(&mut datagram) {
            let (dead_interval, states) = heartbeat::decode(&datagram[..length]);
            for (token, state) in states {
                if let Some(HaRouter { id, member, .. }) = self.routers.get_mut(&token)
                    && member.on_heartbeat(from.ip(), state, self.now, dead_interval)
                    && member.is_active()
                {
                    self.failover.announce(*id);
                }
            }
            if Instant::now() > until {
                break;
            }
        }
    }

    fn decide(&mut self) {
        let (now, is_beat) = (self.now, Instant::now() >= self.next_heartbeat);
        if !self.routers.values().any(|router| router.member.hears_a_peer()) {
            self.last_isolated = now;
        }
        self.links.catch_up();
        // One router at each beat, so that none waits for its heir to get through the others.
        let (mut may_hand_over, mut has_news) = (is_beat, false);
        for (&token, HaRouter { id, member, role, replica, link }) in &mut self.routers {
            member.condition.link = link.as_ref().map_or(LinkState::Up, |link| self.links.state_of(link));
            member.condition.has_connections = replica.is_current();
            member.condition.was_in_touch = now > self.last_isolated + ISOLATION_MEMORY;
            member.decide(now, unix_millis());
            may_hand_over = may_hand_over && !member.hand_over(now);
            let elected = if member.is_active() { Role::Active } else { Role::Standby };
            if std::mem::replace(role, elected) != elected {
                self.failover.set_role(*id, elected);
                has_news = true;
            }
            replica.set_active(member.is_active());
            self.sync.steer(replica, *id, token, member.source_of_connections(now));
        }
        if is_beat || has_news {
            self.send_states(self.dead_interval);
            self.next_heartbeat = Instant::now() + self.heartbeat_interval();
        }
    }

    fn send_states(&self, dead_interval: Duration) {
        self.send(
            self.routers.iter().map(|(token, it)| (*token, &it.member, it.member.state())),
            dead_interval,
        );
    }

    fn send<'a>(&self, states: impl Iterator<Item = (Uuid, &'a HaMember, HaState)>, dead_interval: Duration) {
        let by_peer = states
            .flat_map(|(token, member, state)| member.recipients().map(move |peer| (peer, (token, state))));
        for (peer, states) in by_peer.into_group_map() {
            for datagram in heartbeat::encode(&states, dead_interval) {
                if let Err(error) = self.socket.send_to(&datagram, (peer, heartbeat::PORT)) {
                    tracing::debug!("cannot send a heartbeat to {peer}: {error}");
                }
            }
        }
    }
}

fn unix_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
