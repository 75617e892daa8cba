use std::collections::BTreeSet;

use super::*;

const BEAT: Duration = Duration::from_millis(100);
const DEAD_INTERVAL: Duration = Duration::from_millis(400);
const LONG: Duration = Duration::from_secs(20);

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
        let mut cloud =
            Self { members: BTreeMap::new(), cut_off: BTreeSet::new(), start: Instant::now(), elapsed: BEAT };
        candidates.iter().for_each(|host| cloud.tell(*host, candidates));
        cloud.run(BEAT);
        cloud
    }

    fn tell(&mut self, host: u8, candidates: &[u8]) {
        let member = self.members.entry(host).or_insert_with(|| HaMember::new(ip(host), None));
        member.set_candidates(candidates.iter().copied().map(ip).collect(), self.start + self.elapsed);
    }

    fn condition(&mut self, host: u8) -> &mut Condition {
        &mut self.members.get_mut(&host).unwrap().condition
    }

    fn source_of(&self, host: u8) -> Option<IpAddr> {
        self.members[&host].source_of_connections(self.start + self.elapsed)
    }

    /// Returns every host that held the router at the end of some beat.
    fn run(&mut self, time: Duration) -> Vec<u8> {
        let mut holders = BTreeSet::new();
        for _ in 0..time.as_millis() / BEAT.as_millis() {
            self.elapsed += BEAT;
            let now = self.start + self.elapsed;
            let senders = self.members.iter().filter(|(host, _)| !self.cut_off.contains(host));
            let beats: Vec<_> = senders
                .flat_map(|(_, member)| member.recipients().map(|to| (member.me, to, member.state())))
                .collect();
            for (host, member) in &mut self.members {
                for (from, to, state) in &beats {
                    if *to == member.me && !self.cut_off.contains(host) {
                        member.on_heartbeat(*from, *state, now, Some(DEAD_INTERVAL));
                    }
                }
                member.decide(now, self.elapsed.as_millis() as u64);
                member.hand_over(now);
                holders.extend(member.is_active().then_some(*host));
            }
        }
        holders.into_iter().collect()
    }

    /// Returns who holds the router once the host is back.
    fn after_cutting_off(&mut self, host: u8) -> Vec<u8> {
        self.cut_off.insert(host);
        assert_eq!(self.run(LONG).len(), 2);
        self.members.values_mut().for_each(|it| it.condition.was_in_touch = it.hears_a_peer());
        self.cut_off.clear();
        self.run(LONG)
    }
}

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
fn a_standby_that_has_the_connections_goes_before_one_that_has_not() {
    let mut cloud = Cloud::of(&[1, 2, 3]);
    cloud.condition(3).has_connections = true;
    cloud.run(LONG);
    cloud.members.remove(&1);
    assert_eq!(cloud.run(LONG), [3]);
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
fn a_host_that_was_cut_off_takes_nothing_back() {
    assert_eq!(Cloud::of(&[1, 2, 3]).after_cutting_off(1), [2]);
    assert_eq!(Cloud::of(&[1, 2, 3]).after_cutting_off(3), [1]);
    assert_eq!(Cloud::of(&[1, 2]).after_cutting_off(2), [1]);
    // Of two hosts, only the external link can tell which it was.
    let mut pair = Cloud::of(&[1, 2]);
    pair.cut_off.insert(1);
    pair.condition(1).link = LinkState::Lost;
    assert_eq!(pair.after_cutting_off(1), [2]);
}

#[test]
fn a_lost_external_link_moves_the_router_only_to_a_host_that_has_one() {
    let mut cloud = Cloud::of(&[1, 2, 3]);
    [2, 3].into_iter().for_each(|host| cloud.condition(host).link = LinkState::Doubtful);
    cloud.condition(1).link = LinkState::Lost;
    assert_eq!(cloud.run(LONG), [1]);
    cloud.condition(3).link = LinkState::Up;
    assert_eq!(cloud.run(LONG), [3]);
    cloud.condition(1).link = LinkState::Up;
    assert_eq!(cloud.run(LONG), [3]);
}

#[test]
fn a_leaving_host_waits_until_its_heir_has_the_connections_and_then_is_copied_from_once_more() {
    let mut cloud = Cloud::of(&[1, 2]);
    cloud.condition(1).is_leaving = true;
    assert_eq!(cloud.run(LONG), [1]);
    cloud.condition(2).has_connections = true;
    assert_eq!(cloud.run(DEAD_INTERVAL), [2]);
    assert_eq!([cloud.source_of(1), cloud.source_of(2)], [None, Some(ip(1))]);
    assert_eq!(cloud.run(LONG), [2]);
    assert_eq!([cloud.source_of(1), cloud.source_of(2)], [Some(ip(2)), None]);
}

#[test]
fn hosts_that_each_think_the_other_preferred_still_elect_one() {
    let mut cloud = Cloud::of(&[]);
    cloud.tell(1, &[2, 1]);
    cloud.tell(2, &[1, 2]);
    assert_eq!(cloud.run(LONG), [1]);
}

#[test]
fn a_host_that_the_gateway_never_answers_yields_only_to_one_that_it_does() {
    let mut cloud = Cloud::of(&[1, 2]);
    [1, 2].into_iter().for_each(|host| cloud.condition(host).link = LinkState::Unanswered);
    assert_eq!(cloud.run(LONG), [1]);
    cloud.condition(2).link = LinkState::Up;
    cloud.run(DEAD_INTERVAL);
    assert_eq!(cloud.run(LONG), [2]);
}

#[test]
fn a_pause_does_not_cost_the_router_to_a_standby_that_was_cut_off() {
    let mut cloud = Cloud::of(&[1, 2]);
    cloud.cut_off.insert(2);
    cloud.run(LONG);
    let now = cloud.elapsed.as_millis() as u64;
    cloud.members.get_mut(&1).unwrap().renew_claim(now);
    assert_eq!(cloud.after_cutting_off(2), [1]);
}

#[test]
fn a_peer_of_the_first_release_is_waited_for_longer_and_proves_no_link() {
    let start = Instant::now();
    let mut standby = HaMember::new(ip(1), None);
    standby.on_heartbeat(ip(2), HaState::Active(Condition::default().claim(1)), start, None);
    standby.decide(start + DEFAULT_DEAD_INTERVAL - BEAT, 2);
    assert!(!standby.is_active());
    standby.decide(start + DEFAULT_DEAD_INTERVAL, 2);
    assert!(standby.is_active());

    let mut active = HaMember::new(ip(1), Some(1));
    active.condition.link = LinkState::Unanswered;
    active.on_heartbeat(ip(2), HaState::Standby(Rank::default()), start, None);
    active.decide(start, 2);
    assert!(active.is_active());
}
