//! Stores what `baryon import` has read, in one transaction and past the rules.

use baryon_config::Storage;
use baryon_model::{Change, Format, Snapshot};
use uuid::Uuid;

use crate::backup::unhurried;
use crate::database::{BULK_TIMEOUT, Database};
use crate::error::{Error, Result};
use crate::sql::Statement;
use crate::{Release, apart, format, random_id};

const RECORDS_AT_ONCE: usize = 1024;

/// What a store holds, beside any server. One that does not exist is empty, and is not made.
pub async fn read(storage: &Storage) -> Result<Snapshot> {
    if matches!(&storage.connection, baryon_config::Database::Sqlite(path) if !path.exists()) {
        return Ok(Snapshot::default());
    }
    let storage = unhurried(storage);
    apart(async move {
        let mut database = match Database::inspect(&storage, Release::THIS).await {
            Err(Error::NoStore) => return Ok(Snapshot::default()),
            opened => opened?,
        };
        database.sql.timeout = BULK_TIMEOUT;
        let (snapshot, _, unreadable) = database.read_all().await?;
        unreadable.into_iter().next().map_or(Ok(snapshot), Err)
    })
    .await
}

/// Fails if the store has moved on from `revision`. It gets a new epoch, so servers that are running on it reload.
pub async fn write(storage: &Storage, revision: u64, changes: Vec<Change>) -> Result<()> {
    let storage = unhurried(storage);
    apart(async move {
        let mut database = Database::open(&storage, Release::THIS).await?;
        let sql = &mut database.sql;
        sql.timeout = BULK_TIMEOUT;
        sql.begin().await?;
        let head = Statement::new(
            "UPDATE baryon_head SET epoch = ?, revision = revision + 1, commit_id = ? \
             WHERE id = 1 AND revision = ? AND format = ?",
        );
        let head = head.bind(Uuid::new_v4()).bind(random_id()).bind(revision).bind(Format::NEWEST.0);
        if sql.execute(&head).await? != 1 {
            return Err(Error::Overtaken);
        }
        sql.command("DELETE FROM baryon_log").await?;
        for chunk in changes.chunks(RECORDS_AT_ONCE) {
            let (mut written, mut deleted) = (Vec::new(), Vec::new());
            for change in chunk {
                let (kind, id) = change.key();
                match change.after().map(|record| format::encode(Format::NEWEST, kind, record)).transpose()? {
                    Some(body) => written.push([id.into(), kind.as_str().into(), body.into()]),
                    None => deleted.push([id.into()]),
                }
            }
            let mut statements = sql.dialect().upsert("baryon_records", ["id", "kind", "body"], written);
            statements.extend(sql.dialect().delete("baryon_records", "id", deleted));
            for statement in statements {
                sql.execute(&statement).await?;
            }
        }
        sql.commit().await.map_err(|failure| failure.cause)
    })
    .await
}
