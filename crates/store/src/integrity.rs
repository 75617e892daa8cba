//! What becomes of damaged records.

use baryon_config::Storage;
use baryon_model::{Damage, Snapshot};

use crate::database::Database;
use crate::error::{Error, Result};
use crate::{Release, apart, backup};

/// The result of `baryon db check`.
#[derive(Debug)]
pub struct Checked {
    pub revision: u64,
    /// The records that could not even be read. Those that refer to them are damaged too.
    pub unreadable: Vec<Error>,
    pub damage: Vec<Damage>,
    /// A restore was interrupted after it had replaced the records.
    pub is_history_incomplete: bool,
}

/// Checks one moment of a store, beside any server, and writes nothing.
pub async fn check(storage: &Storage) -> Result<Checked> {
    let storage = storage.clone();
    apart(async move {
        let mut database = Database::inspect(&storage, Release::THIS).await?;
        let (snapshot, _, unreadable) = database.read_all().await?;
        let is_history_incomplete = backup::unfinished_restore(&mut database.sql).await?.is_some();
        Ok(Checked {
            revision: snapshot.revision,
            unreadable,
            damage: baryon_model::check(&snapshot),
            is_history_incomplete,
        })
    })
    .await
}

/// Refuses records that no server can run on. Lesser damage is returned.
pub(crate) fn ensure_usable(snapshot: &Snapshot) -> Result<Vec<Damage>> {
    let mut found = baryon_model::check(snapshot);
    match found.iter().filter(|damage| damage.is_fatal).count() {
        0 => Ok(found),
        count => Err(Error::Damaged { count, first: found.swap_remove(0) }),
    }
}
