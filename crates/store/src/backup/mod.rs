//! Backups, which any of the three databases can write and read.
//!
//! A backup has one JSON value on each line: the head, the records, the history, and the SHA-256 of all that.

mod restore;
mod save;

use std::time::Duration;

use baryon_config::Storage;
pub use restore::restore;
pub(crate) use restore::unfinished as unfinished_restore;
pub use save::save;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<'a> {
    Baryon {
        format: i64,
        revision: u64,
    },
    Record {
        kind: &'a str,
        id: &'a str,
        #[serde(borrow)]
        body: &'a RawValue,
    },
    History {
        ordinal: i64,
        record_id: &'a str,
        changed_at: i64,
        #[serde(borrow)]
        body: &'a RawValue,
    },
    Sha256(&'a str),
}

/// What a backup holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Contents {
    pub format: i64,
    pub revision: u64,
    pub records: u64,
    pub events: u64,
}

/// The database ends a transaction that is idle for a lease, and these wait for a file as well.
pub(crate) fn unhurried(storage: &Storage) -> Storage {
    Storage { lease_time: storage.lease_time.max(Duration::from_secs(60)), ..storage.clone() }
}
