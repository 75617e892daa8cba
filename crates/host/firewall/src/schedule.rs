//! Which changes to the firewall are made at once, and which in the background.
//!
//! `nft` takes seconds over a large security group or address group. So each large change is a transaction of its
//! own, which the agent does not wait for, and takes along what needs it. All else is one quick transaction.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use crate::parts::{self, Key, Part, Parts};
use crate::tracking::Tracking;

/// Rules or members. `nft` takes little longer over this many than over one.
const MAX_QUICK_SIZE: usize = 200;

/// One transaction: the parts that it takes out, and those that it puts in.
#[derive(Debug, Clone, Default)]
pub struct Change {
    pub old: Parts,
    pub new: Parts,
}

impl Change {
    pub fn add(&mut self, key: &Key, old: Option<&Part>, new: Option<&Part>) {
        self.old.extend(old.map(|part| (key.clone(), part.clone())));
        self.new.extend(new.map(|part| (key.clone(), part.clone())));
    }

    pub fn script(&self, tracking: Tracking) -> String {
        parts::render(self.new.values(), tracking).script_from(&parts::render(self.old.values(), tracking))
    }

    pub fn apply_to(mut self, installed: &mut Parts) {
        installed.retain(|key, _| !self.old.contains_key(key));
        installed.append(&mut self.new);
    }
}

#[derive(Default)]
pub struct Schedule {
    pub now: Change,
    /// These may start once `now` is in.
    pub background: Vec<Change>,
    /// The wanted parts that are not in by then.
    pub waiting: BTreeSet<Key>,
}

#[derive(Clone, Copy, PartialEq)]
enum Delay {
    /// With its place in [`Schedule::background`].
    Background(usize),
    Later,
}

impl Schedule {
    /// `busy` parts are left alone, each with the parts that it will need. At most `threads` changes go to the
    /// background.
    pub fn new(installed: &Parts, wanted: &Parts, busy: &BTreeMap<Key, Vec<Key>>, threads: usize) -> Self {
        let (mut schedule, mut delays) = (Self::default(), BTreeMap::new());
        for (key, part) in wanted {
            let (old, is_busy) = (installed.get(key), busy.contains_key(key));
            let is_new = old != Some(part);
            let causes = part.needs().into_iter().filter_map(|need| delays.get(&need).copied());
            let mut delay = causes
                .chain(is_busy.then_some(Delay::Later))
                .reduce(|a, b| if a == b { a } else { Delay::Later });
            if is_new && delay.is_none() && size(old, part) > MAX_QUICK_SIZE {
                let place = schedule.background.len();
                schedule.background.extend((place < threads).then(Change::default));
                delay = Some(if place < threads { Delay::Background(place) } else { Delay::Later });
            }
            match delay.filter(|_| is_new || is_busy) {
                None if is_new => schedule.now.add(key, old, Some(part)),
                None => {}
                Some(delay) => {
                    schedule.waiting.insert(key.clone());
                    if let Delay::Background(place) = delay {
                        schedule.background[place].add(key, old, Some(part));
                    }
                }
            }
            delays.extend(delay.map(|delay| (key, delay)));
        }

        // What waits still needs what it did before.
        let mut needed: BTreeSet<Key> = busy.values().flatten().cloned().collect();
        for (key, part) in installed.iter().rev() {
            let is_wanted = wanted.contains_key(key);
            if schedule.waiting.contains(key)
                || !is_wanted && (busy.contains_key(key) || needed.contains(key))
            {
                needed.extend(part.needs());
            } else if !is_wanted {
                schedule.now.add(key, Some(part), None);
            }
        }
        schedule
    }
}

/// How many rules or members `nft` must read for this change.
fn size(old: Option<&Part>, new: &Part) -> usize {
    match new {
        Part::Policy(_, policy) => policy.rules.len(),
        Part::Members(_, version, new) => {
            let old = if let Some(Part::Members(_, _, old)) = old { &old[..] } else { &[] };
            let not_in = |others: &[IpNet], member| others.binary_search(member).is_err();
            // A set of prefixes is filled anew at each change.
            let added = new.iter().filter(|it| it.prefix_len() < version.bits() || not_in(old, *it));
            added.count() + old.iter().filter(|it| not_in(new, *it)).count()
        }
        Part::Zone(..) | Part::Link(..) => 1,
    }
}
