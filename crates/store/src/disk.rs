//! Whether the database has room. The last of a SQLite file's disk is kept for deletions, which need some too.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use baryon_config::Database;
use baryon_model::{Change, Kind};

/// Or an eighth of a smaller disk.
const RESERVE_BYTES: u64 = 64 << 20;

/// For this long, a commit that found the disk full stands for the next.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(10);

pub struct Disk {
    /// A database server tells nothing of its disk until that is full.
    file: Option<PathBuf>,
    last_refusal: Mutex<Option<Instant>>,
}

impl Disk {
    pub fn of(database: &Database) -> Self {
        let file = if let Database::Sqlite(path) = database { Some(path.clone()) } else { None };
        Self { file, last_refusal: Mutex::default() }
    }

    pub fn is_nearly_full(&self) -> bool {
        let disk = self.file.as_ref().and_then(|file| rustix::fs::statvfs(file).ok());
        disk.is_some_and(|it| it.f_bavail * it.f_frsize < RESERVE_BYTES.min(it.f_blocks * it.f_frsize / 8))
    }

    pub fn note_commit(&self, found_it_full: bool) {
        *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner) = found_it_full.then(Instant::now);
    }

    pub fn has_refused_lately(&self) -> bool {
        let last = *self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner);
        last.is_some_and(|time| time.elapsed() < REFUSAL_LIFETIME)
    }
}

/// Whether a command's changes are a deletion, with what follows from that, or none at all.
pub fn may_use_reserve<'a>(changes: impl Iterator<Item = &'a Change>) -> bool {
    let records = Vec::from_iter(changes.filter(|change| change.key().0 != Kind::NovaEvent));
    let deletes = records.is_empty() || records.iter().any(|change| change.after().is_none());
    deletes && records.iter().all(|change| change.before().is_some())
}
