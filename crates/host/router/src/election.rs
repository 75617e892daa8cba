//! How a router's candidates agree on which of them runs it. Pure: heartbeats and the time are passed in.
//!
//! This is VRRP's idea without its limit of 255 routers on a host. Sharing a VRRP group among routers would lift
//! that limit too, but a router would then have to move whenever a change of candidates put it in another group.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

/// Each candidate tells the others its state this often, and at once when that changes.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// A candidate that has been silent for this long is taken for dead.
pub const DEAD_INTERVAL: Duration = Duration::from_millis(2500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HaState {
    /// `since` is in Unix milliseconds. It only breaks ties, so clocks need not agree.
    Active { since: u64 },
    /// The lowest rank takes over.
    Standby { rank: u64 },
    /// No longer a candidate: nobody needs to wait for its silence.
    Gone,
}

/// One host's part in one router's election.
#[derive(Debug)]
pub struct HaMember {
    me: IpAddr,
    rank: u64,
    active_since: Option<u64>,
    candidates: Vec<IpAddr>,
    /// Includes hosts that are not candidates here. While an agent is stopped, its host has an older list than
    /// the others, and they must still find each other.
    peers: BTreeMap<IpAddr, Peer>,
}

#[derive(Debug)]
struct Peer {
    heard: Instant,
    /// Absent until its first heartbeat. Until then it may be the holder.
    state: Option<HaState>,
}

impl HaMember {
    /// A host that finds the router already running carries on, but yields to whoever took over meanwhile.
    pub fn new(me: IpAddr, running: bool) -> Self {
        let active_since = running.then_some(0);
        Self { me, rank: 0, active_since, candidates: Vec::new(), peers: BTreeMap::new() }
    }

    /// Takes the candidates, the preferred one first. This never unseats a holder.
    pub fn set_candidates(&mut self, candidates: Vec<IpAddr>, now: Instant) {
        for &new in candidates.iter().filter(|ip| **ip != self.me && !self.candidates.contains(ip)) {
            self.peers.entry(new).or_insert(Peer { heard: now, state: None });
        }
        self.rank = candidates.iter().take_while(|ip| **ip != self.me).count() as u64;
        self.candidates = candidates;
    }

    /// Returns whether the sender may have drawn the router's traffic: it claims the router, or was out of touch.
    pub fn on_heartbeat(&mut self, from: IpAddr, state: HaState, now: Instant) -> bool {
        let before = self.peers.insert(from, Peer { heard: now, state: Some(state) });
        before.is_none() || matches!(state, HaState::Active { .. })
    }

    pub fn decide(&mut self, now: Instant, unix_millis: u64) {
        self.peers.retain(|_, peer| now.duration_since(peer.heard) < DEAD_INTERVAL);
        if self.peers.iter().any(|(ip, peer)| self.yields_to(*ip, peer.state)) {
            self.active_since = None;
        } else {
            self.active_since.get_or_insert(unix_millis);
        }
    }

    fn yields_to(&self, peer: IpAddr, state: Option<HaState>) -> bool {
        match (self.active_since, state) {
            // Two holders meet when a split heals. The later one stays, so a returning host takes nothing back.
            (Some(mine), Some(HaState::Active { since })) => (since, peer) > (mine, self.me),
            (Some(_), _) | (None, Some(HaState::Gone)) => false,
            (None, None | Some(HaState::Active { .. })) => true,
            (None, Some(HaState::Standby { rank })) => (rank, peer) < (self.rank, self.me),
        }
    }

    pub fn state(&self) -> HaState {
        self.active_since.map_or(HaState::Standby { rank: self.rank }, |since| HaState::Active { since })
    }

    pub fn is_active(&self) -> bool {
        self.active_since.is_some()
    }

    /// The hosts that must hear this one's state.
    pub fn recipients(&self) -> impl Iterator<Item = IpAddr> {
        let listed = self.candidates.iter().filter(|ip| **ip != self.me);
        listed.chain(self.peers.keys().filter(|ip| !self.candidates.contains(ip))).copied()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Hosts are numbered, and `.1` is host 1's address.
    struct Cloud {
        members: BTreeMap<u8, HaMember>,
        cut_off: BTreeSet<u8>,
        start: Instant,
        elapsed: Duration,
    }

    fn ip(host: u8) -> IpAddr {
        [192, 0, 2, host].into()
    }

    impl Cloud {
        fn of(candidates: &[u8]) -> Self {
            let mut cloud = Self {
                members: BTreeMap::new(),
                cut_off: BTreeSet::new(),
                start: Instant::now(),
                elapsed: HEARTBEAT_INTERVAL,
            };
            candidates.iter().for_each(|host| cloud.tell(*host, candidates));
            cloud.run(HEARTBEAT_INTERVAL);
            cloud
        }

        fn tell(&mut self, host: u8, candidates: &[u8]) {
            let member = self.members.entry(host).or_insert_with(|| HaMember::new(ip(host), false));
            member.set_candidates(candidates.iter().copied().map(ip).collect(), self.start + self.elapsed);
        }

        /// Returns every host that held the router at the end of some beat.
        fn run(&mut self, time: Duration) -> Vec<u8> {
            let mut holders = BTreeSet::new();
            for _ in 0..time.as_millis() / HEARTBEAT_INTERVAL.as_millis() {
                self.elapsed += HEARTBEAT_INTERVAL;
                let now = self.start + self.elapsed;
                let senders = self.members.iter().filter(|(host, _)| !self.cut_off.contains(host));
                let beats: Vec<_> = senders
                    .flat_map(|(_, member)| member.recipients().map(|to| (member.me, to, member.state())))
                    .collect();
                for (host, member) in &mut self.members {
                    for (from, to, state) in &beats {
                        if *to == member.me && !self.cut_off.contains(host) {
                            member.on_heartbeat(*from, *state, now);
                        }
                    }
                    member.decide(now, self.elapsed.as_millis() as u64);
                    holders.extend(member.is_active().then_some(*host));
                }
            }
            holders.into_iter().collect()
        }
    }

    const LONG: Duration = Duration::from_secs(20);

    #[test]
    fn the_preferred_candidate_starts_a_new_router_after_one_beat() {
        let mut cloud = Cloud::of(&[2, 3, 1]);
        assert!(cloud.members[&2].is_active());
        assert_eq!(cloud.run(LONG), [2]);
    }

    #[test]
    fn the_next_candidate_alone_takes_over_and_keeps_the_router_when_the_first_returns() {
        let mut cloud = Cloud::of(&[1, 2, 3]);
        cloud.run(LONG);
        cloud.members.remove(&1);
        assert_eq!(cloud.run(DEAD_INTERVAL), [2]);
        cloud.tell(1, &[1, 2, 3]);
        assert_eq!(cloud.run(LONG), [2]);
    }

    #[test]
    fn a_new_list_of_candidates_moves_nothing() {
        let mut cloud = Cloud::of(&[1]);
        [1, 2, 3].into_iter().for_each(|host| cloud.tell(host, &[3, 2, 1]));
        assert_eq!(cloud.run(LONG), [1]);
    }

    #[test]
    fn a_holder_that_never_got_the_new_list_is_still_respected() {
        let mut cloud = Cloud::of(&[1]);
        cloud.tell(2, &[2, 1]);
        assert_eq!(cloud.run(LONG), [1]);
        cloud.tell(2, &[2]);
        assert_eq!(cloud.run(LONG), [1]);
    }

    #[test]
    fn a_healed_split_leaves_the_router_with_the_later_holder() {
        let mut cloud = Cloud::of(&[1, 2]);
        cloud.cut_off.insert(1);
        assert_eq!(cloud.run(LONG), [1, 2]);
        cloud.cut_off.clear();
        assert_eq!(cloud.run(LONG), [2]);
    }

    #[test]
    fn hosts_that_each_think_the_other_preferred_still_elect_one() {
        let mut cloud = Cloud::of(&[]);
        cloud.tell(1, &[2, 1]);
        cloud.tell(2, &[1, 2]);
        assert_eq!(cloud.run(LONG), [1]);
    }
}
