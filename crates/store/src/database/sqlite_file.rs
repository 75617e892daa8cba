//! A SQLite file that this process writes: its lock, and the thread that copies its write-ahead log into it.
//!
//! Left alone, SQLite copies the whole log within one commit, and in a large file each write has pages of its own
//! to copy and flush. With most of that done beside the writer, the commit has only the last few left.

use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use crate::error::{Error, Result};
use crate::sql::sqlite;

const RECORDS_PER_CHECKPOINT: usize = 100;

pub struct SqliteFile {
    /// Records written since the last checkpoint was asked for.
    written: usize,
    checkpointer: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl SqliteFile {
    /// Creates the file for its owner alone, and keeps a second server out: that would go on serving a stale snapshot.
    pub fn lock(path: &Path) -> Result<Self> {
        let failed = |cause| Error::Open { path: path.into(), cause };
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(path)
            .map_err(failed)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(path.into()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let ((ask, asked), path) = (mpsc::sync_channel(1), path.to_owned());
        let thread = thread::Builder::new()
            .name("checkpoints".into())
            .spawn(move || checkpoint(&path, &file, &asked))?;
        Ok(Self { written: 0, checkpointer: Some((ask, thread)) })
    }

    pub fn count(&mut self, records: usize) {
        self.written += records;
        if let Some((ask, _)) = self.checkpointer.as_ref().filter(|_| self.written >= RECORDS_PER_CHECKPOINT)
        {
            (self.written, _) = (0, ask.try_send(()));
        }
    }
}

/// The file is whole, and free for another process, once this returns.
impl Drop for SqliteFile {
    fn drop(&mut self) {
        if let Some((ask, thread)) = self.checkpointer.take() {
            drop(ask);
            let _ = thread.join();
        }
    }
}

/// Errors are left to the writer's own checkpoint, which meets them too.
fn checkpoint(path: &Path, file: &File, asked: &Receiver<()>) {
    let mut connection = None;
    for () in asked {
        connection = connection.or_else(|| sqlite::connect(path).ok());
        connection.iter().for_each(|it| drop(it.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")));
        // SQLite flushes only a checkpoint that no commit has overtaken.
        let _ = file.sync_data();
    }
}
