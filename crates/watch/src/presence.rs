//! What this server has seen of each consumer. It is kept in memory alone: it changes too often for a commit.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use baryon_model::{Text, Timestamp};

#[derive(Default)]
pub struct Presence(Mutex<HashMap<Text, Contact>>);

#[derive(Clone, Copy, Default)]
pub struct Contact {
    pub connected: bool,
    pub heard: Option<Timestamp>,
    /// The revision of the last plan or batch that it was sent.
    pub sent: u64,
    /// The last revision that it says it has dealt with.
    pub acknowledged: Option<u64>,
}

impl Presence {
    pub fn of(&self, name: &str) -> Contact {
        self.contacts().get(name).copied().unwrap_or_default()
    }

    pub fn connected(&self) -> Vec<Text> {
        self.contacts()
            .iter()
            .filter(|(_, contact)| contact.connected)
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn note(&self, name: &Text, change: impl FnOnce(&mut Contact)) {
        change(self.contacts().entry(name.clone()).or_default());
    }

    pub fn hear(&self, name: &Text) {
        self.note(name, |contact| contact.heard = Some(baryon_store::now()));
    }

    fn contacts(&self) -> MutexGuard<'_, HashMap<Text, Contact>> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}
