//! The keys that are still to be looked at, and when.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use baryon_model::ProjectId;
use tokio::time::Instant;

use crate::Key;

const MIN_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);

/// A project that has caused no more keys than this need not wait for the others'.
const FEW_KEYS: usize = 64;

#[derive(Default)]
pub struct Backlog {
    due: BTreeSet<Key>,
    /// Those that projects' changes have caused.
    by_project: BTreeMap<ProjectId, BTreeSet<Key>>,
    /// The keys that could not be written, and have not been found in order since.
    failing: HashMap<Key, Failure>,
}

struct Failure {
    delay: Duration,
    /// Unset while the retry is under way.
    retry_at: Option<Instant>,
}

impl Backlog {
    pub fn extend(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.due.extend(keys);
    }

    pub fn charge(&mut self, project: ProjectId, keys: Vec<Key>) {
        if !keys.is_empty() {
            self.by_project.entry(project).or_default().extend(keys);
        }
    }

    pub fn has_a_busy_project(&self) -> bool {
        self.by_project.values().any(|keys| keys.len() > FEW_KEYS)
    }

    /// The keys of the projects that have few, in their order.
    pub fn take_quiet(&mut self) -> Vec<Key> {
        let quiet = self.by_project.extract_if(.., |_, keys| keys.len() <= FEW_KEYS);
        BTreeSet::from_iter(quiet.flat_map(|(_, keys)| keys)).into_iter().collect()
    }

    /// The keys to look at now, in their order.
    pub fn take(&mut self) -> Vec<Key> {
        let now = Instant::now();
        for (&key, failure) in &mut self.failing {
            if failure.retry_at.take_if(|at| *at <= now).is_some() {
                self.due.insert(key);
            }
        }
        self.due.extend(std::mem::take(&mut self.by_project).into_values().flatten());
        std::mem::take(&mut self.due).into_iter().collect()
    }

    /// When there is next something to take.
    pub fn next_due(&self) -> Option<Instant> {
        if self.due.is_empty() && self.by_project.is_empty() {
            self.failing.values().filter_map(|it| it.retry_at).min()
        } else {
            Some(Instant::now())
        }
    }

    /// Has the key looked at again later, and says whether this is its second failure in a row. A first is often
    /// only a change that came during the pass.
    pub fn postpone(&mut self, key: Key) -> bool {
        let delay =
            self.failing.get(&key).map_or(MIN_RETRY_DELAY, |failure| MAX_RETRY_DELAY.min(failure.delay * 2));
        self.failing.insert(key, Failure { delay, retry_at: Some(Instant::now() + delay) });
        delay == 2 * MIN_RETRY_DELAY
    }

    pub fn failures(&self) -> usize {
        self.failing.len()
    }

    pub fn mark_in_sync(&mut self, key: Key) {
        self.failing.remove(&key);
    }
}
