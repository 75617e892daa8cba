//! Reads every record into a snapshot. A server answers nothing meanwhile, so all cores share the work.

use std::io;
use std::sync::mpsc;

use baryon_model::{Change, Snapshot};
use rayon::prelude::*;

use super::{Database, Head};
use crate::error::{Error, Result};
use crate::sql::{Row, Statement};
use crate::{backup, format, integrity};

const ROWS_PER_CHUNK: usize = 256;
const WAITING_CHUNKS: usize = 64;

impl Database {
    /// Every record, and the id of the commit that left them so. Fails if no server can run on them.
    pub async fn load(&mut self) -> Result<(Snapshot, i64)> {
        let (snapshot, commit_id, unreadable) = self.read_all().await?;
        unreadable.into_iter().next().map_or(Ok(()), Err)?;
        let (damage, snapshot) = on_all_cores(|| (integrity::ensure_usable(&snapshot), snapshot)).await?;
        if let Some(first) = damage?.first() {
            tracing::warn!("records contradict each other, and `baryon db check` lists them all: {first}");
        }
        if backup::unfinished_restore(&mut self.sql).await?.is_some() {
            tracing::warn!(
                "a restore was interrupted: run `baryon db restore` without --replace, to add the rest of the history"
            );
        }
        Ok((snapshot, commit_id))
    }

    /// As [`Self::load`] without the check, and with why each record that is missing could not be read.
    pub async fn read_all(&mut self) -> Result<(Snapshot, i64, Vec<Error>)> {
        self.sql.begin_reading().await?;
        let Head { format, epoch, revision, commit_id, .. } = self.head().await?;
        let (chunks, received) = mpsc::sync_channel(WAITING_CHUNKS);
        let indexing = on_all_cores(move || {
            let (records, unreadable): (Vec<_>, Vec<_>) =
                received.into_iter().par_bridge().map(decode).unzip();
            let snapshot =
                Snapshot { epoch, revision, format, ..Snapshot::of(records.into_iter().flatten()) };
            (snapshot, commit_id, unreadable.into_iter().flatten().collect())
        });
        let mut chunk = Vec::new();
        let gather = |row: &dyn Row| {
            chunk.push([row.text(0)?.to_owned(), row.text(1)?.to_owned(), row.text(2)?.to_owned()]);
            let full = (chunk.len() == ROWS_PER_CHUNK).then(|| std::mem::take(&mut chunk));
            full.into_iter().try_for_each(|full| chunks.send(full)).map_err(|_| Error::Closed)
        };
        self.sql.each(&Statement::new("SELECT kind, id, body FROM baryon_records"), gather).await?;
        self.sql.roll_back().await;
        chunks.send(chunk).map_err(|_| Error::Closed)?;
        drop(chunks);
        indexing.await
    }
}

fn decode(rows: Vec<[String; 3]>) -> (Vec<Change>, Vec<Error>) {
    let mut unreadable = Vec::new();
    let records = rows.iter().filter_map(|[kind, id, body]| {
        format::decode(kind, id, body).map_err(|error| unreadable.push(error)).ok()
    });
    (records.collect(), unreadable)
}

/// Starts at once, on threads that end with it.
fn on_all_cores<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = tokio::task::spawn_blocking(|| {
        rayon::ThreadPoolBuilder::new().build().map(|pool| pool.install(work))
    });
    async { Ok(task.await.map_err(io::Error::from)?.map_err(io::Error::other)?) }
}
