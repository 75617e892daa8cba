//! The two shapes of index. Both are one flat persistent tree: a map of sets takes twenty times the memory.

use std::ops::Bound::{Excluded, Unbounded};

use imbl::{OrdMap, OrdSet};
use uuid::Uuid;

use crate::work::count_lookup;
use crate::{IpNet, IpRange};

/// The ids of the records that have each key.
#[derive(Clone)]
pub struct Index<K>(OrdSet<(K, Uuid)>);

impl<K: Ord + Clone> Default for Index<K> {
    fn default() -> Self {
        Self(OrdSet::new())
    }
}

impl<K: Ord + Clone> Index<K> {
    pub fn ids(&self, key: K) -> impl Iterator<Item = Uuid> {
        self.ids_within(key.clone(), key)
    }

    /// In the order of the keys.
    pub fn ids_within(&self, first: K, last: K) -> impl Iterator<Item = Uuid> {
        self.0
            .range((first, Uuid::nil())..=(last, Uuid::max()))
            .map(|(_, id)| *id)
            .inspect(|_| count_lookup())
    }

    /// The entry with the greatest key that is not past `key`.
    pub fn last_up_to(&self, key: K) -> Option<&(K, Uuid)> {
        count_lookup();
        self.0.get_prev(&(key, Uuid::max()))
    }

    pub fn contains(&self, key: K) -> bool {
        self.ids(key).next().is_some()
    }

    /// Each distinct key from `first` on, at a cost that does not depend on how many records share it.
    pub fn keys_from(&self, first: K) -> impl Iterator<Item = &K> {
        let first = self.0.range((first, Uuid::nil())..).next();
        std::iter::successors(first, |(key, _)| {
            self.0.range((Excluded((key.clone(), Uuid::max())), Unbounded)).next()
        })
        .map(|(key, _)| key)
        .inspect(|_| count_lookup())
    }

    /// Every entry, in the order of the keys.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &(K, Uuid)> {
        self.0.iter().inspect(|_| count_lookup())
    }

    pub(crate) fn fill(&mut self, mut entries: Vec<(K, Uuid)>) {
        entries.sort_unstable();
        self.0.extend(packed(entries));
    }

    /// Returns how many entries changed.
    pub(crate) fn replace(&mut self, id: Uuid, old: Vec<K>, new: Vec<K>) -> u64 {
        let (gone, added) = differences(old, new);
        let count = gone.len() + added.len();
        for key in gone {
            self.0.remove(&(key, id));
        }
        for key in added {
            self.0.insert((key, id));
        }
        count as u64
    }
}

/// Sorted items, in an order that fills a tree's nodes. In their own they would leave each half empty.
pub(crate) fn packed<T>(mut sorted: Vec<T>) -> impl Iterator<Item = T> {
    let mut is_odd = true;
    let odd = Vec::from_iter(sorted.extract_if(.., |_| {
        is_odd = !is_odd;
        is_odd
    }));
    sorted.into_iter().chain(odd)
}

/// What only `old` has, and what only `new` has.
fn differences<K: Ord>(mut old: Vec<K>, mut new: Vec<K>) -> (Vec<K>, Vec<K>) {
    if old == new {
        return Default::default();
    }
    for keys in [&mut old, &mut new] {
        keys.sort_unstable();
        keys.dedup();
    }
    let kept = Vec::from_iter(old.extract_if(.., |key| new.binary_search(key).is_ok()));
    new.retain(|key| kept.binary_search(key).is_err());
    (old, new)
}

/// The first and the last of some consecutive numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span(u128, u128);

impl From<u128> for Span {
    fn from(number: u128) -> Self {
        Self(number, number)
    }
}

impl From<IpNet> for Span {
    fn from(prefix: IpNet) -> Self {
        Self(IpRange::number(prefix.network()), IpRange::number(prefix.broadcast()))
    }
}

/// The numbers in use in each space, such as a subnet's addresses, as runs of consecutive numbers.
///
/// A free number is one look-up away however full the space is.
#[derive(Clone)]
pub struct Runs<K> {
    runs: OrdMap<(K, u128), u128>,
    /// How many records hold these numbers besides the first. That happens between the changes of a transaction
    /// in which one record takes over from another, and among damaged records.
    rivals: OrdMap<(K, Span), u32>,
}

impl<K: Ord + Clone> Default for Runs<K> {
    fn default() -> Self {
        Self { runs: OrdMap::new(), rivals: OrdMap::new() }
    }
}

impl<K: Ord + Clone> Runs<K> {
    pub fn contains(&self, space: &K, number: u128) -> bool {
        count_lookup();
        self.run_around(space, number).is_some()
    }

    /// The lowest free number from `first` to `last`.
    pub fn first_free(&self, space: &K, first: u128, last: u128) -> Option<u128> {
        count_lookup();
        let free = match self.run_around(space, first) {
            Some((_, end)) => end.checked_add(1)?,
            None => first,
        };
        (free <= last).then_some(free)
    }

    /// Whether none of the prefix's addresses is taken.
    pub fn is_free(&self, space: &K, prefix: IpNet) -> bool {
        let Span(first, last) = prefix.into();
        self.gaps(space, first, last).next() == Some((first, last))
    }

    /// The first and the last number of each free stretch from `first` to `last`, in order.
    pub fn gaps(&self, space: &K, first: u128, last: u128) -> impl Iterator<Item = (u128, u128)> {
        let gap_from = move |from: u128| {
            let start = self.first_free(space, from, last)?;
            let next = self.runs.get_next(&(space.clone(), start)).filter(|((found, _), _)| found == space);
            Some((start, next.map_or(last, |((_, taken), _)| last.min(taken - 1))))
        };
        std::iter::successors(gap_from(first), move |(_, end)| gap_from(end.checked_add(1)?))
    }

    fn run_around(&self, space: &K, number: u128) -> Option<(u128, u128)> {
        let ((found, start), end) = self.runs.get_prev(&(space.clone(), number))?;
        (found == space && number <= *end).then_some((*start, *end))
    }

    fn take(&mut self, space: K, span @ Span(first, last): Span) {
        let below = self.runs.get_prev(&(space.clone(), last)).filter(|((found, _), _)| *found == space);
        let start = match below {
            Some((_, &end)) if end >= first => return *self.rivals.entry((space, span)).or_default() += 1,
            Some(((_, start), &end)) if end + 1 == first => *start,
            _ => first,
        };
        let end = last.checked_add(1).and_then(|next| self.runs.remove(&(space.clone(), next)));
        self.runs.insert((space, start), end.unwrap_or(last));
    }

    fn release(&mut self, space: K, span @ Span(first, last): Span) {
        if let Some((key, rivals)) = self.rivals.remove_with_key(&(space.clone(), span)) {
            return self.rivals.extend((rivals > 1).then(|| (key, rivals - 1)));
        }
        let Some((start, end)) = self.run_around(&space, first) else { return };
        if last < end {
            self.runs.insert((space.clone(), last + 1), end);
        }
        if start < first {
            self.runs.insert((space, start), first - 1);
        } else {
            self.runs.remove(&(space, start));
        }
    }

    pub(crate) fn fill<S: Ord + Into<Span>>(&mut self, mut entries: Vec<((K, S), Uuid)>) {
        entries.sort_unstable();
        entries.dedup();
        entries.into_iter().for_each(|((space, span), _)| self.take(space, span.into()));
    }

    /// Returns how many entries changed.
    pub(crate) fn replace<S: Ord + Into<Span>>(
        &mut self,
        _: Uuid,
        old: Vec<(K, S)>,
        new: Vec<(K, S)>,
    ) -> u64 {
        let (gone, added) = differences(old, new);
        let count = gone.len() + added.len();
        for (space, span) in gone {
            self.release(space, span.into());
        }
        for (space, span) in added {
            self.take(space, span.into());
        }
        count as u64
    }
}

/// Declares a record's indexes beside it. Each `by_x` becomes a look-up method of the record's table, and
/// every index, the runs too, a field of `table.index`.
macro_rules! indexes {
    ($name:ident for $record:ident as $it:ident {
        $($by:ident: $key:ty = $keys:expr;)*
    } $(runs {
        $($runs:ident: $space:ty = $numbers:expr;)*
    })?) => {
        #[derive(Clone, Default)]
        pub struct $name {
            $(pub $by: $crate::Index<$key>,)*
            $($(pub $runs: $crate::Runs<$space>,)*)?
        }

        impl $crate::Indexed for $record {
            type Indexes = $name;

            fn reindex(indexes: &mut $name, id: uuid::Uuid, old: Option<&Self>, new: Option<&Self>) -> u64 {
                let mut changed = 0;
                $(changed += indexes!(@replace indexes.$by, id, old, new, |$it| $keys);)*
                $($(changed += indexes!(@replace indexes.$runs, id, old, new, |$it| $numbers);)*)?
                changed
            }

            fn index_all(records: &[(uuid::Uuid, std::sync::Arc<Self>)]) -> $name {
                let mut indexes = $name::default();
                let $name { $($by,)* $($($runs,)*)? } = &mut indexes;
                rayon::scope(|scope| {
                    $(scope.spawn(|_| $by.fill(indexes!(@entries records, |$it| $keys)));)*
                    $($(scope.spawn(|_| $runs.fill(indexes!(@entries records, |$it| $numbers)));)*)?
                });
                indexes
            }
        }

        impl $crate::Table<$record> {
            $(pub fn $by(&self, key: $key) -> impl Iterator<Item = &std::sync::Arc<$record>> {
                self.all_of(self.index.$by.ids(key))
            })*
        }
    };
    ($record:ident has none) => {
        impl $crate::Indexed for $record {
            type Indexes = ();

            fn reindex((): &mut (), _: uuid::Uuid, _: Option<&Self>, _: Option<&Self>) -> u64 {
                0
            }

            fn index_all(_: &[(uuid::Uuid, std::sync::Arc<Self>)]) {}
        }
    };
    (@entries $records:ident, |$it:ident| $keys:expr) => {{
        let mut entries = Vec::new();
        for (id, record) in $records {
            let $it: &Self = record;
            entries.extend(IntoIterator::into_iter($keys).map(|key| (key, *id)));
        }
        entries
    }};
    (@replace $index:expr, $id:ident, $old:ident, $new:ident, |$it:ident| $keys:expr) => {{
        let keys = |record: Option<&Self>| record.map_or_else(Vec::new, |$it| Vec::from_iter($keys));
        $index.replace($id, keys($old), keys($new))
    }};
}
pub(crate) use indexes;

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn runs_find_the_same_free_number_as_a_plain_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut runs, mut plain) = (Runs::default(), BTreeSet::new());
        for _ in 0..5000 {
            let (space, number) = (random.u8(..2), random.u128(..40));
            if plain.insert((space, number)) {
                runs.take(space, number.into());
            } else if random.u8(..4) == 0 {
                plain.remove(&(space, number));
                runs.release(space, number.into());
            }
            let first = random.u128(..40);
            assert_eq!(
                runs.first_free(&space, first, 39),
                (first..40).find(|n| !plain.contains(&(space, *n)))
            );
            let free = runs.gaps(&space, first, 39).flat_map(|(start, end)| start..=end);
            assert!(free.eq((first..40).filter(|n| !plain.contains(&(space, *n)))));
        }
    }

    #[test]
    fn a_number_stays_taken_if_its_new_holder_comes_before_the_old_one_goes() {
        let mut runs = Runs::default();
        runs.take((), 7.into());
        runs.take((), 7.into());
        runs.release((), 7.into());
        assert!(runs.contains(&(), 7));
        runs.release((), 7.into());
        assert!(!runs.contains(&(), 7));
    }

    #[test]
    fn only_the_keys_that_differ_are_touched() {
        let mut index = Index::default();
        assert_eq!(index.replace(Uuid::nil(), vec![], vec![3, 1, 2, 2]), 3);
        assert_eq!(index.replace(Uuid::nil(), vec![3, 1, 2, 2], vec![4, 2, 3]), 2);
        assert_eq!(Vec::from_iter(index.keys_from(0).copied()), [2, 3, 4]);
    }

    #[test]
    fn shared_keys_are_listed_once() {
        let mut index = Index::default();
        for (id, key) in [(1, 'a'), (2, 'b'), (3, 'b'), (4, 'c')] {
            index.replace(Uuid::from_u128(id), vec![], vec![key]);
        }
        assert_eq!(index.keys_from('b').collect::<String>(), "bc");
    }
}
