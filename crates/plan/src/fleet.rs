//! The plans of all connected consumers, kept up to date change by change.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baryon_model::{Change, Snapshot, Text};

use crate::backlog::Backlog;
use crate::{Planner, Touched};

pub struct Fleet<P: Planner> {
    planner: P,
    /// Everyone who has ever joined. A shared item may have thousands of holders, so they go by number.
    consumers: Vec<Consumer<P>>,
    numbers: BTreeMap<Text, usize>,
    /// Only those that some consumer needs.
    shared: BTreeMap<P::Key, Shared<P>>,
    /// The items that [may lag](Planner::may_lag) and do.
    lagging: Backlog<Touched<P::Key>>,
    /// At least the consumers that have news.
    with_news: Vec<usize>,
}

struct Consumer<P: Planner> {
    name: Text,
    is_present: bool,
    own: BTreeMap<P::Key, Arc<P::Item>>,
    /// For each shared item, how many items of this plan need it.
    uses: BTreeMap<P::Key, u32>,
    /// The keys that it has yet to hear of, each with an amendment if that is all that it needs.
    news: BTreeMap<P::Key, Option<Arc<P::Item>>>,
}

struct Shared<P: Planner> {
    item: Option<Arc<P::Item>>,
    holders: BTreeSet<usize>,
}

/// What takes one consumer from its last plan to the present one.
pub struct Batch<P: Planner> {
    pub put: Vec<Arc<P::Item>>,
    pub delete: Vec<P::Key>,
}

impl<P: Planner> Fleet<P> {
    pub fn new(planner: P) -> Self {
        let (consumers, numbers, shared, lagging, with_news) = Default::default();
        Self { planner, consumers, numbers, shared, lagging, with_news }
    }

    /// Starts to follow a consumer, and returns its whole plan. `cloud` is the snapshot of the last update, and
    /// the batches of that have been taken.
    pub fn join(&mut self, cloud: &Snapshot, name: &Text) -> Vec<Arc<P::Item>> {
        let number = *self.numbers.entry(name.clone()).or_insert_with(|| {
            let (own, uses, news) = Default::default();
            self.consumers.push(Consumer { name: name.clone(), is_present: false, own, uses, news });
            self.consumers.len() - 1
        });
        if !std::mem::replace(&mut self.consumers[number].is_present, true) {
            for key in self.planner.candidates(cloud, name) {
                self.refresh_own(cloud, number, key);
            }
            self.consumers[number].news.clear();
        }
        let Consumer { own, uses, .. } = &self.consumers[number];
        uses.keys().chain(own.keys()).filter_map(|&key| self.item(number, key)).collect()
    }

    pub fn leave(&mut self, name: &Text) {
        let Some(&number) = self.numbers.get(name) else { return };
        let consumer = &mut self.consumers[number];
        (consumer.is_present, consumer.own, consumer.news) = Default::default();
        std::mem::take(&mut consumer.uses).into_keys().for_each(|key| self.let_go(number, key));
    }

    /// Follows the changes that led to `cloud`, but for the items that may lag.
    pub fn update<'a>(&mut self, cloud: &Snapshot, changes: impl IntoIterator<Item = &'a Change>) {
        if self.consumers.is_empty() {
            return;
        }
        // A record that has changed a hundred times costs no more than one that has changed once.
        let mut net = BTreeMap::<_, Change>::new();
        for change in changes {
            net.entry(change.key())
                .and_modify(|it| *it = it.followed_by(change))
                .or_insert_with(|| change.clone());
        }
        self.refresh(cloud, net.values().flat_map(|change| P::affected(change, cloud)).collect());
    }

    /// Like [`update`](Self::update), for when anything may have changed.
    pub fn redo(&mut self, cloud: &Snapshot) {
        let own =
            self.consumers.iter().filter(|it| it.is_present).flat_map(|Consumer { name, own, .. }| {
                let keys = own.keys().copied().chain(self.planner.candidates(cloud, name));
                keys.map(|key| Touched::Own(name.clone(), key))
            });
        self.refresh(cloud, own.chain(self.shared.keys().copied().map(Touched::Shared)).collect());
    }

    pub fn is_lagging(&self) -> bool {
        !self.lagging.is_empty()
    }

    /// Brings the next project's oldest lagging item up to `cloud`. Returns whether there are more.
    pub fn catch_up(&mut self, cloud: &Snapshot) -> bool {
        self.lagging.pop().into_iter().for_each(|touched| self.refresh_now(cloud, touched));
        self.is_lagging()
    }

    /// A batch for each consumer whose plan has changed since its last.
    pub fn take_batches(&mut self) -> Vec<(Text, Batch<P>)> {
        std::mem::take(&mut self.with_news).into_iter().filter_map(|number| self.take_batch(number)).collect()
    }

    fn take_batch(&mut self, number: usize) -> Option<(Text, Batch<P>)> {
        let news = Some(std::mem::take(&mut self.consumers[number].news)).filter(|news| !news.is_empty())?;
        let mut batch = Batch { put: Vec::new(), delete: Vec::new() };
        for (key, amendment) in news {
            match amendment.or_else(|| self.item(number, key)) {
                Some(item) => batch.put.push(item),
                None => batch.delete.push(key),
            }
        }
        Some((self.consumers[number].name.clone(), batch))
    }

    fn refresh(&mut self, cloud: &Snapshot, touched: BTreeSet<Touched<P::Key>>) {
        for touched in touched {
            let project = match &touched {
                Touched::Shared(key) if self.shared.contains_key(key) => P::may_lag(cloud, *key),
                Touched::Dependent(_, key) => P::may_lag(cloud, *key),
                _ => None,
            };
            match project {
                Some(project) => self.lagging.push(project, touched),
                None => self.refresh_now(cloud, touched),
            }
        }
    }

    fn refresh_now(&mut self, cloud: &Snapshot, touched: Touched<P::Key>) {
        match touched {
            Touched::Own(name, key) | Touched::Dependent(name, key) => {
                self.numbers.get(&name).copied().into_iter().for_each(|it| self.refresh_own(cloud, it, key))
            }
            Touched::Anyones(key) => {
                (0..self.consumers.len()).for_each(|it| self.refresh_own(cloud, it, key))
            }
            Touched::Held(name, first, last) => {
                let Some(&number) = self.numbers.get(&name) else { return };
                let keys =
                    Vec::from_iter(self.consumers[number].own.range(first..=last).map(|(&key, _)| key));
                keys.into_iter().for_each(|key| self.refresh_own(cloud, number, key))
            }
            Touched::Shared(key) => self.refresh_shared(cloud, key),
        }
    }

    fn item(&self, number: usize, key: P::Key) -> Option<Arc<P::Item>> {
        let consumer = &self.consumers[number];
        if consumer.uses.contains_key(&key) {
            self.shared[&key].item.clone()
        } else {
            consumer.own.get(&key).cloned()
        }
    }

    fn refresh_own(&mut self, cloud: &Snapshot, number: usize, key: P::Key) {
        let Consumer { name, is_present: true, own, .. } = &mut self.consumers[number] else { return };
        let new = self.planner.own(cloud, name, key);
        if own.get(&key).map(Arc::as_ref) == new.as_ref() {
            return;
        }
        let new_needs = needs::<P>(new.as_ref());
        let old = match new {
            Some(new) => own.insert(key, Arc::new(new)),
            None => own.remove(&key),
        };
        self.note(number, key, None);
        self.exchange(cloud, number, &needs::<P>(old.as_deref()), &new_needs);
    }

    fn refresh_shared(&mut self, cloud: &Snapshot, key: P::Key) {
        let Some(shared) = self.shared.get_mut(&key) else { return };
        let (old, new) = (shared.item.as_deref(), self.planner.shared(cloud, key));
        if old == new.as_ref() {
            return;
        }
        let amendment = old.zip(new.as_ref()).and_then(|(old, new)| P::amendment(old, new)).map(Arc::new);
        let (old_needs, new_needs) = (needs::<P>(old), needs::<P>(new.as_ref()));
        shared.item = new.map(Arc::new);
        for number in Vec::from_iter(shared.holders.iter().copied()) {
            self.note(number, key, amendment.clone());
            self.exchange(cloud, number, &old_needs, &new_needs);
        }
    }

    /// An amendment serves only a consumer who has heard all that came before it.
    fn note(&mut self, number: usize, key: P::Key, amendment: Option<Arc<P::Item>>) {
        let news = &mut self.consumers[number].news;
        self.with_news.extend(news.is_empty().then_some(number));
        news.entry(key).and_modify(|earlier| *earlier = None).or_insert(amendment);
    }

    /// Adjusts the shared items of a plan in which an item's needs have changed.
    fn exchange(&mut self, cloud: &Snapshot, number: usize, old: &[P::Key], new: &[P::Key]) {
        if old != new {
            // In this order, so that what both need is not sent again.
            new.iter().for_each(|&key| self.retain(cloud, number, key));
            old.iter().for_each(|&key| self.release(cloud, number, key));
        }
    }

    fn retain(&mut self, cloud: &Snapshot, number: usize, key: P::Key) {
        let uses = self.consumers[number].uses.entry(key).or_default();
        *uses += 1;
        if *uses > 1 {
            return;
        }
        let shared = self.shared.entry(key).or_insert_with(|| Shared {
            item: self.planner.shared(cloud, key).map(Arc::new),
            holders: BTreeSet::new(),
        });
        shared.holders.insert(number);
        let needs = needs::<P>(shared.item.as_deref());
        self.note(number, key, None);
        self.exchange(cloud, number, &[], &needs);
    }

    fn release(&mut self, cloud: &Snapshot, number: usize, key: P::Key) {
        let Entry::Occupied(mut uses) = self.consumers[number].uses.entry(key) else { return };
        *uses.get_mut() -= 1;
        if *uses.get() > 0 {
            return;
        }
        uses.remove();
        let needs = needs::<P>(self.shared[&key].item.as_deref());
        self.let_go(number, key);
        self.note(number, key, None);
        self.exchange(cloud, number, &needs, &[]);
    }

    fn let_go(&mut self, number: usize, key: P::Key) {
        if let Entry::Occupied(mut shared) = self.shared.entry(key) {
            shared.get_mut().holders.remove(&number);
            if shared.get().holders.is_empty() {
                shared.remove();
            }
        }
    }
}

fn needs<P: Planner>(item: Option<&P::Item>) -> Vec<P::Key> {
    item.map_or_else(Vec::new, P::needs)
}
