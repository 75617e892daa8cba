//! The plans of all connected consumers, kept up to date change by change.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baryon_model::{Change, Snapshot, Text};

use crate::{Planner, Touched};

pub struct Fleet<P: Planner> {
    planner: P,
    consumers: BTreeMap<Text, Consumer<P>>,
    /// Only those that some consumer needs.
    shared: BTreeMap<P::Key, Shared<P>>,
    /// The keys that each consumer has yet to hear of.
    news: BTreeMap<Text, News<P>>,
}

/// A key has an amendment if that is all that the consumer needs.
type News<P> = BTreeMap<<P as Planner>::Key, Option<Arc<<P as Planner>::Item>>>;

struct Consumer<P: Planner> {
    own: BTreeMap<P::Key, Arc<P::Item>>,
    /// For each shared item, how many items of this plan need it.
    uses: BTreeMap<P::Key, usize>,
}

struct Shared<P: Planner> {
    item: Option<Arc<P::Item>>,
    holders: BTreeSet<Text>,
}

/// What takes one consumer from its last plan to the present one.
pub struct Batch<P: Planner> {
    pub put: Vec<Arc<P::Item>>,
    pub delete: Vec<P::Key>,
}

impl<P: Planner> Fleet<P> {
    pub fn new(planner: P) -> Self {
        Self { planner, consumers: BTreeMap::new(), shared: BTreeMap::new(), news: BTreeMap::new() }
    }

    /// Starts to follow a consumer, and returns its whole plan. `cloud` is the snapshot of the last update.
    pub fn join(&mut self, cloud: &Snapshot, name: &Text) -> Vec<Arc<P::Item>> {
        if let Entry::Vacant(entry) = self.consumers.entry(name.clone()) {
            entry.insert(Consumer { own: BTreeMap::new(), uses: BTreeMap::new() });
            for key in self.planner.candidates(cloud, name) {
                self.refresh_own(cloud, name, key);
            }
            self.news.clear();
        }
        let Consumer { own, uses } = &self.consumers[name];
        uses.keys().chain(own.keys()).filter_map(|&key| self.item(name, key)).collect()
    }

    pub fn leave(&mut self, name: &Text) {
        if let Some(consumer) = self.consumers.remove(name) {
            consumer.uses.into_keys().for_each(|key| self.let_go(name, key));
        }
    }

    /// Follows the changes that led to `cloud`, and returns a batch for each consumer whose plan now differs.
    pub fn update<'a>(
        &mut self,
        cloud: &Snapshot,
        changes: impl IntoIterator<Item = &'a Change>,
    ) -> Vec<(Text, Batch<P>)> {
        if self.consumers.is_empty() {
            return Vec::new();
        }
        self.refresh(cloud, changes.into_iter().flat_map(|change| P::affected(change, cloud)).collect())
    }

    /// Like [`update`](Self::update), for when anything may have changed.
    pub fn redo(&mut self, cloud: &Snapshot) -> Vec<(Text, Batch<P>)> {
        let own = self.consumers.iter().flat_map(|(name, consumer)| {
            let keys = consumer.own.keys().copied().chain(self.planner.candidates(cloud, name));
            keys.map(|key| Touched::Own(name.clone(), key))
        });
        self.refresh(cloud, own.chain(self.shared.keys().copied().map(Touched::Shared)).collect())
    }

    fn refresh(&mut self, cloud: &Snapshot, touched: BTreeSet<Touched<P::Key>>) -> Vec<(Text, Batch<P>)> {
        for touched in touched {
            match touched {
                Touched::Own(name, key) => self.refresh_own(cloud, &name, key),
                Touched::Anyones(key) => {
                    let names: Vec<_> = self.consumers.keys().cloned().collect();
                    names.iter().for_each(|name| self.refresh_own(cloud, name, key));
                }
                Touched::Shared(key) => self.refresh_shared(cloud, key),
            }
        }
        let news = std::mem::take(&mut self.news);
        news.into_iter().map(|(name, news)| (name.clone(), self.batch(&name, news))).collect()
    }

    fn batch(&self, name: &Text, news: News<P>) -> Batch<P> {
        let mut batch = Batch { put: Vec::new(), delete: Vec::new() };
        for (key, amendment) in news {
            match amendment.or_else(|| self.item(name, key)) {
                Some(item) => batch.put.push(item),
                None => batch.delete.push(key),
            }
        }
        batch
    }

    fn item(&self, name: &Text, key: P::Key) -> Option<Arc<P::Item>> {
        let consumer = &self.consumers[name];
        if consumer.uses.contains_key(&key) {
            self.shared[&key].item.clone()
        } else {
            consumer.own.get(&key).cloned()
        }
    }

    fn refresh_own(&mut self, cloud: &Snapshot, name: &Text, key: P::Key) {
        let Some(consumer) = self.consumers.get_mut(name) else { return };
        let new = self.planner.own(cloud, name, key).map(Arc::new);
        if consumer.own.get(&key) == new.as_ref() {
            return;
        }
        let old = match &new {
            Some(new) => consumer.own.insert(key, new.clone()),
            None => consumer.own.remove(&key),
        };
        self.replace(cloud, name, key, old.as_deref(), new.as_deref());
    }

    fn refresh_shared(&mut self, cloud: &Snapshot, key: P::Key) {
        let Some(shared) = self.shared.get_mut(&key) else { return };
        let new = self.planner.shared(cloud, key).map(Arc::new);
        if shared.item == new {
            return;
        }
        let old = std::mem::replace(&mut shared.item, new.clone());
        let amendment =
            old.as_ref().zip(new.as_ref()).and_then(|(old, new)| P::amendment(old, new)).map(Arc::new);
        for name in shared.holders.clone() {
            let has_old = self.news.get(&name).is_none_or(|news| !news.contains_key(&key));
            self.replace(cloud, &name, key, old.as_deref(), new.as_deref());
            if has_old {
                self.news.entry(name).or_default().insert(key, amendment.clone());
            }
        }
    }

    /// Notes that an item of a plan changed, and adjusts the shared items that it brings along.
    fn replace(
        &mut self,
        cloud: &Snapshot,
        name: &Text,
        key: P::Key,
        old: Option<&P::Item>,
        new: Option<&P::Item>,
    ) {
        self.news.entry(name.clone()).or_default().insert(key, None);
        // In this order, so that what both need is not sent again.
        new.into_iter().flat_map(P::needs).for_each(|needed| self.retain(cloud, name, needed));
        old.into_iter().flat_map(P::needs).for_each(|needed| self.release(cloud, name, needed));
    }

    fn retain(&mut self, cloud: &Snapshot, name: &Text, key: P::Key) {
        let uses = self.uses_of(name).entry(key).or_default();
        *uses += 1;
        if *uses > 1 {
            return;
        }
        let shared = self.shared.entry(key).or_insert_with(|| Shared {
            item: self.planner.shared(cloud, key).map(Arc::new),
            holders: BTreeSet::new(),
        });
        shared.holders.insert(name.clone());
        let item = shared.item.clone();
        self.replace(cloud, name, key, None, item.as_deref());
    }

    fn release(&mut self, cloud: &Snapshot, name: &Text, key: P::Key) {
        let Entry::Occupied(mut uses) = self.uses_of(name).entry(key) else { return };
        *uses.get_mut() -= 1;
        if *uses.get() > 0 {
            return;
        }
        uses.remove();
        let item = self.shared[&key].item.clone();
        self.let_go(name, key);
        self.replace(cloud, name, key, item.as_deref(), None);
    }

    fn let_go(&mut self, name: &Text, key: P::Key) {
        if let Entry::Occupied(mut shared) = self.shared.entry(key) {
            shared.get_mut().holders.remove(name);
            if shared.get().holders.is_empty() {
                shared.remove();
            }
        }
    }

    fn uses_of(&mut self, name: &Text) -> &mut BTreeMap<P::Key, usize> {
        &mut self.consumers.get_mut(name).expect("only consumers that have joined hold items").uses
    }
}
