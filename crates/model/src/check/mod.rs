//! The invariants that the rules keep, checked on records that did not come through them: a store that is
//! being loaded, or a backup. Each record is looked at once, so the cost is in proportion to the cloud.

mod inspection;
mod records;

pub use inspection::Damage;

use crate::{Kind, Snapshot};

/// Everything that is wrong with the records, the fatal first.
pub fn check(cloud: &Snapshot) -> Vec<Damage> {
    let mut found = Vec::new();
    for &kind in Kind::ALL {
        records::check(cloud, kind, &mut found);
    }
    found.sort_by_key(|damage| !damage.is_fatal);
    found
}
