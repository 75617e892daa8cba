//! What each host and each external driver should have, worked out from a snapshot. Nothing here does I/O.
//!
//! A [`Planner`] says what one item is, and which items a change touches. A [`Fleet`] uses one to keep the plans
//! of many consumers up to date, at a cost that follows the size of each change.

mod backlog;
mod driver;
mod fleet;
mod host;
mod mechanism;

use baryon_model::{Change, ProjectId, Snapshot, Text};
pub use driver::Drivers;
pub use fleet::{Batch, Fleet};
pub use host::Hosts;

/// The plans of one kind of consumer. Each consumer has a name: a host's, or a driver's.
///
/// A plan is the consumer's *own* items, and the *shared* items that those need, directly or not. A shared item
/// is the same for everyone, and is worked out once.
pub trait Planner {
    type Key: Copy + Ord;
    type Item: PartialEq;

    /// At least the keys of all of a consumer's own items.
    fn candidates(&self, cloud: &Snapshot, consumer: &Text) -> Vec<Self::Key>;

    fn own(&self, cloud: &Snapshot, consumer: &Text, key: Self::Key) -> Option<Self::Item>;

    fn shared(&self, _cloud: &Snapshot, _key: Self::Key) -> Option<Self::Item> {
        None
    }

    /// The shared items that must be in any plan that has this one.
    fn needs(_item: &Self::Item) -> Vec<Self::Key> {
        Vec::new()
    }

    /// If the item is a list of members or a [dependent](Touched::Dependent) one, the project that it belongs to. One
    /// change can make much work of those, so they are brought up to date after all else, and projects take turns.
    fn may_lag(_cloud: &Snapshot, _key: Self::Key) -> Option<ProjectId> {
        None
    }

    /// What to send, in place of a shared item's new form, to those who have its old one.
    fn amendment(_old: &Self::Item, _new: &Self::Item) -> Option<Self::Item> {
        None
    }

    /// The items that may differ because of `change`. `cloud` is any snapshot that includes it.
    fn affected(change: &Change, cloud: &Snapshot) -> Vec<Touched<Self::Key>>;
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touched<Key> {
    /// With the consumer's name.
    Own(Text, Key),
    /// As `Own`, for one of the many items that follow a changed record.
    Dependent(Text, Key),
    /// An own item whose consumer the snapshot no longer tells.
    Anyones(Key),
    /// The own items that this consumer has from one key to another, where the snapshot no longer tells which those are.
    Held(Text, Key, Key),
    Shared(Key),
}
