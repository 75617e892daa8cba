//! How servers of several releases share a store, and how it moves on to a newer format.
//!
//! A server writes the format that the head names, whichever is its own, and each commit checks that. So nothing
//! that an older server could not read is stored until [`upgrade`] has found that none is left.

use std::time::Duration;

use baryon_config::Storage;
use baryon_model::{Format, Kind};

use crate::cluster::live_members;
use crate::database::Database;
use crate::error::{Error, Result};
use crate::sql::{Connection, Row, Statement};
use crate::{apart, format};

/// What other servers know of a build.
#[derive(Debug, Clone, Copy)]
pub struct Release {
    pub version: &'static str,
    /// The newest format that it reads.
    pub format: i64,
}

impl Release {
    pub const THIS: Self = Self { version: env!("CARGO_PKG_VERSION"), format: Format::NEWEST.0 };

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

/// What [`upgrade`] did.
#[derive(Debug, PartialEq, Eq)]
pub struct Upgrade {
    /// The format that the store had.
    pub from: i64,
    pub converted: u64,
}

/// Raises a store to the release's format, unless a live server could not read that, and converts its records.
///
/// An older server that is missed, because it is paused or just starting, can neither commit nor pass a head check.
/// The others go on: they read a record in either format. So an upgrade that was interrupted can be run again.
pub async fn upgrade(storage: &Storage, release: Release) -> Result<Upgrade> {
    let storage = storage.clone();
    apart(async move {
        let mut database = Database::inspect(&storage, release).await?;
        let from = database.format();
        if from < release.format {
            // A server on SQLite is in no list. This fails while it has the file.
            database = Database::open(&storage, release).await?;
            ensure_no_older_server(&mut database.sql, storage.lease_time, release.format).await?;
            let raise = Statement::new("UPDATE baryon_head SET format = ? WHERE id = 1 AND format < ?");
            persist(&mut database.sql, &raise.bind(release.format).bind(release.format)).await?;
        }
        let mut converted = 0;
        for &kind in Kind::ALL.iter().filter(|&&kind| format::differs(Format::V1, kind)) {
            converted += convert(&mut database.sql, kind, Format(release.format)).await?;
        }
        Ok(Upgrade { from, converted })
    })
    .await
}

async fn ensure_no_older_server(sql: &mut Connection, lease_time: Duration, format: i64) -> Result<()> {
    let servers = live_members(sql, lease_time).await?;
    let older = servers.iter().filter(|server| server.format < format);
    let names =
        Vec::from_iter(older.map(|server| format!("{} (version {})", server.address, server.version)));
    if names.is_empty() { Ok(()) } else { Err(Error::OlderServers { format, servers: names.join(", ") }) }
}

/// Rewrites the records of a kind that an earlier format wrote, and returns how many. Their meaning stays the
/// same, so no server needs to hear of it.
async fn convert(sql: &mut Connection, kind: Kind, to: Format) -> Result<u64> {
    let query = Statement::new("SELECT id, body FROM baryon_records WHERE kind = ?").bind(kind.as_str());
    let rewrite = |row: &dyn Row| {
        let (id, old) = (row.text(0)?, row.text(1)?);
        let new = format::decode(kind.as_str(), id, old)?.after().map(|it| format::encode(to, kind, it));
        // A record that a server has written meanwhile is left alone: it has the new format already.
        let update = Statement::new("UPDATE baryon_records SET body = ? WHERE id = ? AND body = ?");
        Ok(new.transpose()?.filter(|new| new != old).map(|new| update.bind(new).bind(id).bind(old)))
    };
    let mut converted = 0;
    for update in sql.all(&query, rewrite).await?.iter().flatten() {
        converted += persist(sql, update).await?;
    }
    Ok(converted)
}

/// On Galera, a commit through another node can win against a statement.
async fn persist(sql: &mut Connection, statement: &Statement) -> Result<u64> {
    let mut attempts = 1..20_u32;
    loop {
        match (sql.execute(statement).await, attempts.next()) {
            (Err(error), Some(attempt)) if error.may_be_a_conflict() => {
                tokio::time::sleep(Duration::from_millis(10) * attempt).await;
            }
            (outcome, _) => return outcome,
        }
    }
}
