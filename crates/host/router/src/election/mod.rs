//! How a router's candidates agree on which of them runs it. Pure: heartbeats and the time are passed in.
//!
//! This is VRRP's idea without its limit of 255 routers on a host. Sharing a VRRP group among routers would lift
//! that limit too, but a router would then have to move whenever a change of candidates put it in another group.

mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

pub use self::state::{Claim, Condition, HaState, LinkState, Rank};

/// How long a candidate may be silent, until it says otherwise. Release 0.1 never does.
pub const DEFAULT_DEAD_INTERVAL: Duration = Duration::from_millis(2500);

/// For so long after a router has changed hands, its connections still go from the former host to the new one.
const OVERLAP: Duration = Duration::from_secs(2);

/// One host's part in one router's election.
#[derive(Debug)]
pub struct HaMember {
    pub condition: Condition,
    me: IpAddr,
    position: u32,
    active_since: Option<u64>,
    candidates: Vec<IpAddr>,
    /// Includes hosts that are not candidates here. While an agent is stopped, its host has an older list than
    /// the others, and they must still find each other.
    peers: BTreeMap<IpAddr, Peer>,
    /// The other host that last said that it is active, and when.
    last_claimant: Option<(IpAddr, Instant)>,
    stepped_down: Option<Instant>,
}

#[derive(Debug)]
struct Peer {
    /// When it is taken for dead.
    deadline: Instant,
    /// Absent until its first heartbeat. Until then it may be the holder.
    state: Option<HaState>,
    /// Release 0.1 does not, and its rank says that all is well.
    watches_link: bool,
}

impl HaMember {
    /// A host that finds the router already running carries on, as if it had just taken over.
    pub fn new(me: IpAddr, active_since: Option<u64>) -> Self {
        let (condition, position, candidates, peers, last_claimant, stepped_down) = Default::default();
        Self { condition, me, position, active_since, candidates, peers, last_claimant, stepped_down }
    }

    /// Takes the candidates, the preferred one first. This never unseats a holder.
    pub fn set_candidates(&mut self, candidates: Vec<IpAddr>, now: Instant) {
        for &new in candidates.iter().filter(|ip| **ip != self.me && !self.candidates.contains(ip)) {
            self.peers.entry(new).or_insert(Peer {
                deadline: now + DEFAULT_DEAD_INTERVAL,
                state: None,
                watches_link: false,
            });
        }
        self.position = candidates.iter().take_while(|ip| **ip != self.me).count() as u32;
        self.candidates = candidates;
    }

    /// Returns whether the sender may have drawn the router's traffic: it claims the router, or was out of touch.
    pub fn on_heartbeat(
        &mut self,
        from: IpAddr,
        state: HaState,
        now: Instant,
        dead_interval: Option<Duration>,
    ) -> bool {
        let deadline = now + dead_interval.unwrap_or(DEFAULT_DEAD_INTERVAL);
        let before = self
            .peers
            .insert(from, Peer { deadline, state: Some(state), watches_link: dead_interval.is_some() });
        let is_claim = matches!(state, HaState::Active(_));
        // Of two that claim it, this keeps to one. An active host has no use for a rival's connections.
        let still_claims =
            |ip| self.peers.get(&ip).is_some_and(|it| matches!(it.state, Some(HaState::Active(_))));
        let has_another = self.last_claimant.is_some_and(|(ip, _)| ip != from && still_claims(ip));
        if is_claim && !has_another && !self.is_active() {
            self.last_claimant = Some((from, now));
        }
        before.is_none() || is_claim
    }

    pub fn decide(&mut self, now: Instant, unix_millis: u64) {
        self.peers.retain(|_, peer| now < peer.deadline);
        if self.peers.iter().any(|(ip, peer)| self.yields_to(*ip, peer)) {
            self.step_down(now);
        } else {
            self.active_since.get_or_insert(unix_millis);
        }
    }

    /// If this host is leaving, and another is ready with all connections. Returns whether it did.
    pub fn hand_over(&mut self, now: Instant) -> bool {
        let is_heir = |peer: &Peer| matches!(peer.state, Some(HaState::Standby(it)) if it < self.rank() && !it.is_leaving && !it.lacks_connections);
        let is_due = self.is_active() && self.condition.is_leaving && self.peers.values().any(is_heir);
        if is_due {
            self.step_down(now);
        }
        is_due
    }

    /// After this host has stood still: whoever took over meanwhile has been active for longer. One that was out of
    /// touch before has not taken over for that reason.
    pub fn renew_claim(&mut self, unix_millis: u64) {
        if self.hears_a_peer() {
            self.active_since = self.active_since.map(|_| unix_millis);
        }
    }

    fn step_down(&mut self, now: Instant) {
        if self.active_since.take().is_some() {
            self.stepped_down = Some(now);
        }
    }

    fn yields_to(&self, peer: IpAddr, &Peer { state, watches_link, .. }: &Peer) -> bool {
        match (self.state(), state) {
            (HaState::Active(mine), Some(HaState::Active(theirs))) => (theirs, peer) > (mine, self.me),
            (HaState::Active(_), Some(HaState::Standby(theirs))) => match self.condition.link {
                LinkState::Lost => !theirs.lacks_external_link,
                LinkState::Unanswered => watches_link && !theirs.is_unproven && theirs < self.rank(),
                _ => false,
            },
            (HaState::Standby(_), None | Some(HaState::Active(_))) => true,
            (HaState::Standby(mine), Some(HaState::Standby(theirs))) => (theirs, peer) < (mine, self.me),
            _ => false,
        }
    }

    fn rank(&self) -> Rank {
        self.condition.rank(self.position)
    }

    pub fn state(&self) -> HaState {
        self.active_since
            .map_or(HaState::Standby(self.rank()), |since| HaState::Active(self.condition.claim(since)))
    }

    pub fn is_active(&self) -> bool {
        self.active_since.is_some()
    }

    pub fn hears_a_peer(&self) -> bool {
        self.peers.values().any(|peer| peer.state.is_some())
    }

    /// The host whose connections this one should copy. One that has just stepped down keeps its own a moment.
    pub fn source_of_connections(&self, now: Instant) -> Option<IpAddr> {
        let is_recent = |time: Instant| now.duration_since(time) < OVERLAP;
        let is_source_itself = !self.is_active() && self.stepped_down.is_some_and(is_recent);
        self.last_claimant.filter(|&(_, time)| is_recent(time) && !is_source_itself).map(|(ip, _)| ip)
    }

    /// The hosts that must hear this one's state.
    pub fn recipients(&self) -> impl Iterator<Item = IpAddr> {
        let listed = self.candidates.iter().filter(|ip| **ip != self.me);
        listed.chain(self.peers.keys().filter(|ip| !self.candidates.contains(ip))).copied()
    }
}
