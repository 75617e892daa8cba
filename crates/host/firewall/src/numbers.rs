//! Small numbers for things that the kernel knows by number: conntrack zones, and policies in marks.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Gives each key a number from 1 up that no other has. A key keeps its number for as long as it lasts.
pub struct Numbers<K>(BTreeMap<K, u16>);

impl<K: Ord + Hash> Numbers<K> {
    pub fn new(known: impl IntoIterator<Item = (K, u16)>) -> Self {
        Self(known.into_iter().collect())
    }

    pub fn get(&self, key: &K) -> Option<u16> {
        self.0.get(key).copied()
    }

    /// Forgets all other keys. A key is left out only if all numbers are taken.
    pub fn assign(&mut self, keys: BTreeSet<K>) -> &BTreeMap<K, u16> {
        // A number that has just come free is passed over: the kernel may still have state under it.
        let mut taken: BTreeSet<u16> = self.0.values().copied().collect();
        self.0.retain(|key, _| keys.contains(key));
        for key in keys {
            if self.0.contains_key(&key) {
                continue;
            }
            // Starting from a hash, a key most likely gets its old number back even if that was forgotten.
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            let start = hasher.finish() as u16;
            let mut candidates = (0..=u16::MAX).map(|step| start.wrapping_add(step));
            if let Some(number) = candidates.find(|&number| number != 0 && taken.insert(number)) {
                self.0.insert(key, number);
            }
        }
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_unique_and_stay_while_others_come_and_go() {
        let mut numbers = Numbers::new([]);
        let before = numbers.assign((0..2000).collect()).clone();
        let after = numbers.assign((1000..3000).collect());
        assert!((1000..2000).all(|key| before[&key] == after[&key]));
        assert_eq!(before.values().chain(after.values()).collect::<BTreeSet<_>>().len(), 3000);
    }
}
