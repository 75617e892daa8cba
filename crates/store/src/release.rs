//! How servers of several releases share a store, and how it moves on to a newer format.
//!
//! A server writes the format that the head names, whichever is its own, and each commit checks that. So nothing
//! that an older server could not read is stored until [`upgrade`] has found that none is left.

use std::time::Duration;

use baryon_config::Storage;

use crate::apart;
use crate::cluster::live_members;
use crate::database::Database;
use crate::error::{Error, Result};
use crate::sql::Statement;

/// The newest version of the tables and of the records' JSON.
pub const FORMAT: i64 = 1;

/// What other servers know of a build.
#[derive(Debug, Clone, Copy)]
pub struct Release {
    pub version: &'static str,
    /// The newest format that it reads.
    pub format: i64,
}

impl Release {
    pub const THIS: Self = Self { version: env!("CARGO_PKG_VERSION"), format: FORMAT };

    /// Returns the format, if this release can read it.
    pub(crate) fn check(self, format: i64) -> Result<i64> {
        if format > self.format {
            Err(Error::NewerFormat { found: format, known: self.format })
        } else {
            Ok(format)
        }
    }

    /// Another release might drop a field of a command that it does not know, so only equals shake hands.
    pub(crate) fn protocol(self) -> Vec<u8> {
        format!("baryon/{}/{}", self.version, self.format).into()
    }
}

/// Raises a store to the release's format, unless a live server could not read that. Returns the format that it had.
///
/// An older server that is missed, because it is paused or just starting, can neither commit nor pass a head check.
pub async fn upgrade(storage: &Storage, release: Release) -> Result<i64> {
    let storage = storage.clone();
    apart(async move {
        let before = Database::inspect(&storage, release).await?.format();
        if before == release.format {
            return Ok(before);
        }
        // A server on SQLite is in no list. This fails while it has the file.
        let mut database = Database::open(&storage, release).await?;
        let mut servers = live_members(&mut database.sql, storage.lease_time).await?;
        servers.retain(|server| server.format < release.format);
        if !servers.is_empty() {
            let names =
                servers.iter().map(|server| format!("{} (version {})", server.address, server.version));
            return Err(Error::OlderServers {
                format: release.format,
                servers: Vec::from_iter(names).join(", "),
            });
        }

        let raise = Statement::new("UPDATE baryon_head SET format = ? WHERE id = 1 AND format < ?");
        let (raise, mut attempts) = (raise.bind(release.format).bind(release.format), 1..20_u32);
        // On Galera, a commit through another node can win against this.
        loop {
            match (database.sql.execute(&raise).await, attempts.next()) {
                (Err(error), Some(attempt)) if error.may_be_a_conflict() => {
                    tokio::time::sleep(Duration::from_millis(10) * attempt).await;
                }
                (outcome, _) => return outcome.map(|_| before),
            }
        }
    })
    .await
}
