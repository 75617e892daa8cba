//! The two shapes of index. Both are one flat persistent tree: a map of sets takes twenty times the memory.

use std::ops::Bound::{Excluded, Unbounded};

use imbl::{OrdMap, OrdSet};
use uuid::Uuid;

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
        self.0.range((key.clone(), Uuid::nil())..=(key, Uuid::max())).map(|(_, id)| *id)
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
    }

    /// Every entry, in the order of the keys.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &(K, Uuid)> {
        self.0.iter()
    }

    pub(crate) fn replace(&mut self, id: Uuid, old: Vec<K>, new: Vec<K>) {
        if old == new {
            return;
        }
        for key in old {
            self.0.remove(&(key, id));
        }
        for key in new {
            self.0.insert((key, id));
        }
    }
}

/// The numbers in use in each space, such as a subnet's addresses, as runs of consecutive numbers.
///
/// A free number is one look-up away however full the space is. No two records may hold the same number.
#[derive(Clone)]
pub struct Runs<K>(OrdMap<(K, u128), u128>);

impl<K: Ord + Clone> Default for Runs<K> {
    fn default() -> Self {
        Self(OrdMap::new())
    }
}

impl<K: Ord + Clone> Runs<K> {
    pub fn contains(&self, space: &K, number: u128) -> bool {
        self.run_around(space, number).is_some()
    }

    /// The lowest free number from `first` to `last`.
    pub fn first_free(&self, space: &K, first: u128, last: u128) -> Option<u128> {
        let free = match self.run_around(space, first) {
            Some((_, end)) => end.checked_add(1)?,
            None => first,
        };
        (free <= last).then_some(free)
    }

    fn run_around(&self, space: &K, number: u128) -> Option<(u128, u128)> {
        let ((found, start), end) = self.0.get_prev(&(space.clone(), number))?;
        (found == space && number <= *end).then_some((*start, *end))
    }

    fn take(&mut self, space: K, number: u128) {
        // Only damaged records hold a number twice. It must not cost the rest of its run.
        if self.contains(&space, number) {
            return;
        }
        let before = number.checked_sub(1).and_then(|previous| self.run_around(&space, previous));
        let after = number.checked_add(1).and_then(|next| self.0.remove(&(space.clone(), next)));
        self.0.insert((space, before.map_or(number, |(start, _)| start)), after.unwrap_or(number));
    }

    fn release(&mut self, space: K, number: u128) {
        let Some((start, end)) = self.run_around(&space, number) else { return };
        if number < end {
            self.0.insert((space.clone(), number + 1), end);
        }
        if start < number {
            self.0.insert((space, start), number - 1);
        } else {
            self.0.remove(&(space, start));
        }
    }

    pub(crate) fn replace(&mut self, _: Uuid, old: Vec<(K, u128)>, new: Vec<(K, u128)>) {
        if old == new {
            return;
        }
        for (space, number) in old {
            self.release(space, number);
        }
        for (space, number) in new {
            self.take(space, number);
        }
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

            fn reindex(indexes: &mut $name, id: uuid::Uuid, old: Option<&Self>, new: Option<&Self>) {
                $(indexes!(@replace indexes.$by, id, old, new, |$it| $keys);)*
                $($(indexes!(@replace indexes.$runs, id, old, new, |$it| $numbers);)*)?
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

            fn reindex((): &mut (), _: uuid::Uuid, _: Option<&Self>, _: Option<&Self>) {}
        }
    };
    (@replace $index:expr, $id:ident, $old:ident, $new:ident, |$it:ident| $keys:expr) => {{
        let keys = |record: Option<&Self>| record.map_or_else(Vec::new, |$it| Vec::from_iter($keys));
        $index.replace($id, keys($old), keys($new));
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
                runs.take(space, number);
            } else if random.u8(..4) == 0 {
                plain.remove(&(space, number));
                runs.release(space, number);
            }
            let first = random.u128(..40);
            assert_eq!(
                runs.first_free(&space, first, 39),
                (first..40).find(|n| !plain.contains(&(space, *n)))
            );
        }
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
