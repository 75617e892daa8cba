//! Whether the database has room. The last of a SQLite file's disk is kept for deletions, which need some too.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use baryon_config::Database;
use baryon_model::{Change, Kind};

use crate::error::Result;
use crate::sql::{Connection, Statement};

/// Or an eighth of a smaller disk.
const RESERVE_BYTES: u64 = 64 << 20;

/// For this long, a commit that found the disk full stands for the next.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(10);

pub struct Disk {
    /// A database server tells nothing of its disk until that is full.
    file: Option<PathBuf>,
    /// What deletions have freed within the file, which never shrinks.
    reusable_bytes: AtomicU64,
    last_refusal: Mutex<Option<Instant>>,
}

impl Disk {
    pub fn of(database: &Database) -> Self {
        let file = if let Database::Sqlite(path) = database { Some(path.clone()) } else { None };
        Self { file, reusable_bytes: 0.into(), last_refusal: Mutex::default() }
    }

    pub fn is_nearly_full(&self) -> bool {
        let disk = self.file.as_ref().and_then(|file| rustix::fs::statvfs(file).ok());
        disk.is_some_and(|disk| {
            let (free, reserve) =
                (disk.f_bavail * disk.f_frsize, RESERVE_BYTES.min(disk.f_blocks * disk.f_frsize / 8));
            // The write-ahead log has no use for room within the file.
            free + self.reusable_bytes.load(Relaxed).min(reserve / 2) < reserve
        })
    }

    pub async fn look_into_file(&self, sql: &mut Connection) -> Result<()> {
        let query =
            Statement::new("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size");
        self.reusable_bytes.store(sql.number(&query).await?.unwrap_or(0).cast_unsigned(), Relaxed);
        Ok(())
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
