//! Gets the firewall's parts into the kernel, and keeps track of which are there.

use std::collections::{BTreeMap, BTreeSet};

use baryon_host_kernel::nft::{self, Object};
use baryon_host_kernel::{Job, Result, Waker};
use tracing::warn;

use crate::hooks;
use crate::parts::{self, Key, Parts};
use crate::ruleset::{Family, Ruleset, TABLE, changed_in};
use crate::salvage::Salvage;
use crate::schedule::{Change, Schedule};
use crate::tracking::Tracking;

const MAX_BACKGROUND_CHANGES: usize = 4;

pub struct Installer {
    pub tracking: Tracking,
    /// Absent if there is no knowing what the kernel has.
    pub installed: Option<Parts>,
    pub monitor: nft::Monitor,
    /// Woken when a change in the background has ended.
    pub waker: Waker,
    background: Vec<(Change, Job<Result<()>>)>,
    /// The parts that the kernel would not take, and why.
    refused: BTreeMap<Key, String>,
}

impl Installer {
    pub fn open(tracking: Tracking) -> Result<Self> {
        let (monitor, waker) = (nft::Monitor::open(TABLE)?, Waker::new()?);
        let (installed, background, refused) = Default::default();
        Ok(Self { tracking, installed, monitor, waker, background, refused })
    }

    /// Returns the parts that are still to come. Those that were refused get another try only with `retry`.
    pub fn install(&mut self, wanted: &Parts, retry: bool) -> BTreeSet<Key> {
        self.collect_background(Job::is_done);
        let waiting = self.update(wanted, retry).unwrap_or_else(|| {
            self.repair(wanted);
            BTreeSet::new()
        });
        self.refused.retain(|key, _| self.installed.as_ref().and_then(|it| it.get(key)) != wanted.get(key));
        if self.background.is_empty() {
            self.monitor.resume().unwrap_or_else(|error| warn!("{error}"));
        }
        waiting
    }

    /// Why the kernel would not take a part, or one that it needs.
    pub fn refusal(&self, key: &Key, wanted: &Parts) -> Option<&str> {
        let part = wanted.get(key).filter(|_| !self.refused.is_empty())?;
        let of_needs = || part.needs().iter().find_map(|need| self.refusal(need, wanted));
        self.refused.get(key).map(String::as_str).or_else(of_needs)
    }

    /// Changes only what differs. Absent if that cannot be done.
    fn update(&mut self, wanted: &Parts, retry: bool) -> Option<BTreeSet<Key>> {
        let is_ours = |object: &Object| matches!(object, Object::Table { name, .. } if name == TABLE);
        if self.installed.is_none() && !nft::list("tables").ok()?.iter().any(is_ours) {
            // No rules are at work, so the new ones need not come all at once.
            self.rebuild(&Parts::new()).ok()?;
        }
        let running = self.background.iter().flat_map(|(change, _)| &change.new);
        let refused = self.refused.keys().filter(|_| !retry).map(|key| (key.clone(), Vec::new()));
        let busy = refused.chain(running.map(|(key, part)| (key.clone(), part.needs()))).collect();
        let must_drain = self.monitor.should_resume() && !self.background.is_empty();
        let threads = if must_drain { 0 } else { MAX_BACKGROUND_CHANGES - self.background.len() };

        let Schedule { now, background, waiting } =
            Schedule::new(self.installed.as_ref()?, wanted, &busy, threads);
        self.apply(now)
            .inspect_err(|error| warn!("cannot change the firewall, so rebuilding it: {error}"))
            .ok()?;
        for change in background {
            self.monitor.pause().ok()?;
            let (copy, tracking) = (change.clone(), self.tracking);
            self.background.push((change, self.waker.spawn(move || nft::run(&copy.script(tracking)))));
        }
        Some(waiting)
    }

    fn collect_background(&mut self, which: impl Fn(&Job<Result<()>>) -> bool) {
        for (change, job) in self.background.extract_if(.., |(_, job)| which(job)) {
            match (job.join(), &mut self.installed) {
                (Ok(()), Some(installed)) => change.apply_to(installed),
                (Ok(()), None) => {}
                (Err(error), _) => {
                    warn!("cannot update the firewall: {error}");
                    self.refused.extend(change.new.into_keys().map(|key| (key, error.to_string())));
                }
            }
        }
    }

    fn repair(&mut self, wanted: &Parts) {
        let Err(error) = self.rebuild(wanted) else { return };
        warn!("cannot update the firewall: {error}");
        if self.installed.is_some() || !tables_exist() && self.rebuild(&Parts::new()).is_ok() {
            self.install_each(wanted);
        } else if self.salvage(wanted).is_err() {
            self.refused = wanted.keys().map(|key| (key.clone(), error.to_string())).collect();
        }
    }

    fn salvage(&mut self, wanted: &Parts) -> Result<()> {
        let Salvage { parts, refused } =
            Salvage::of(wanted, |parts| nft::check(&self.ruleset(parts).script_from_scratch()))?;
        self.rebuild(&parts).map(|()| self.refused = refused)
    }

    fn ruleset(&self, parts: &Parts) -> Ruleset {
        let mut ruleset = parts::render(parts.values(), self.tracking);
        hooks::render(self.tracking, &mut ruleset);
        ruleset
    }

    /// One transaction, so no packet sees a moment without rules.
    fn rebuild(&mut self, wanted: &Parts) -> Result<()> {
        self.collect_background(|_| true);
        self.monitor.pause()?;
        let ruleset = self.ruleset(wanted);
        let list = |family| nft::list(&format!("table {family} {TABLE}")).map(|listing| (family, listing));
        let listings: Result<Vec<_>> = Family::ALL.iter().copied().map(list).collect();
        let complain = |error: &_| warn!("cannot reuse the firewall's tables, so replacing them: {error}");
        let is_done =
            listings.is_ok_and(|it| nft::run(&ruleset.script_over(&it)).inspect_err(complain).is_ok());
        if !is_done {
            nft::run(&ruleset.script_from_scratch())?;
        }
        self.installed = Some(wanted.clone());
        Ok(())
    }

    /// Part by part, so that one which the kernel refuses holds up only the ports that need it.
    fn install_each(&mut self, wanted: &Parts) {
        self.refused.clear();
        let before = self.installed.clone().unwrap_or_default();
        let unwanted = before.keys().rev().filter(|key| !wanted.contains_key(key));
        for key in changed_in(wanted, &before).map(|(key, _)| key).chain(unwanted) {
            let mut change = Change::default();
            change.add(key, before.get(key), wanted.get(key));
            if self.refusal(key, wanted).is_none()
                && let Err(error) = self.apply(change)
            {
                self.refused.insert(key.clone(), error.to_string());
            }
        }
    }

    fn apply(&mut self, change: Change) -> Result<()> {
        let script = change.script(self.tracking);
        if !script.is_empty() {
            self.monitor.pause()?;
            nft::run(&script)?;
        }
        change.apply_to(self.installed.get_or_insert_default());
        Ok(())
    }
}

pub fn tables_exist() -> bool {
    let has_rules = |family| nft::count_rules(&format!("{family} {TABLE} to_host")) > 0;
    has_rules(Family::Bridge) || has_rules(Family::Inet)
}
