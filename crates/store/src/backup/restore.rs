//! Loads a backup: the records in one transaction, and then their history.
//!
//! Until the history is whole it has one more row, before all others, with the backup's checksum. So a restore that
//! was interrupted can be named, and finished.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use baryon_config::Storage;
use baryon_model::{Damage, Format, Snapshot};
use ring::digest::{Context, SHA256};
use uuid::Uuid;

use super::{Contents, Line, unhurried};
use crate::database::{BULK_TIMEOUT, Database};
use crate::error::{Error, Result};
use crate::sql::{Connection, Row, Statement};
use crate::{Release, apart, format, history, integrity, now, random_id};

const LINES_AT_ONCE: usize = 1024;

/// Makes a store hold what the backup does, in its format and a new epoch. Servers that are running on it reload.
///
/// A store that has records is refused, unless `replace` is set or it only lacks the rest of this backup's history.
/// A backup that is cut, changed or that no server could run on changes nothing. Lesser damage is restored, and returned.
pub async fn restore(storage: &Storage, path: &Path, replace: bool) -> Result<(Contents, Vec<Damage>)> {
    let (storage, path) = (unhurried(storage), path.to_owned());
    apart(async move {
        let mut file = BufReader::new(File::open(&path).map_err(|cause| Error::Open { path, cause })?);
        let (contents, checksum, records) = read(&mut file)?;
        let damage = integrity::ensure_usable(&records)?;
        drop(records);
        let mut database = Database::open(&storage, Release::THIS).await?;
        let sql = &mut database.sql;
        sql.timeout = BULK_TIMEOUT;
        file.rewind()?;
        file.skip_until(b'\n')?;
        if !replace && unfinished(sql).await?.as_ref() == Some(&checksum) {
            (0..contents.records).try_for_each(|_| file.skip_until(b'\n').map(drop))?;
        } else {
            replace_records(sql, &mut file, contents, checksum, replace).await?;
        }
        let history = insert_history(sql, &mut file, contents.events).await;
        history.map(|()| (contents, damage)).map_err(|cause| Error::HistoryIncomplete(cause.into()))
    })
    .await
}

/// The checksum of the backup whose history the store has only a part of.
pub async fn unfinished(sql: &mut Connection) -> Result<Option<String>> {
    let query = Statement::new("SELECT body FROM baryon_history WHERE ordinal < 0");
    Ok(sql.all(&query, |row: &dyn Row| Ok(serde_json::from_str(row.text(0)?)?)).await?.pop())
}

async fn replace_records(
    sql: &mut Connection,
    file: &mut BufReader<File>,
    contents: Contents,
    checksum: String,
    replace: bool,
) -> Result<()> {
    sql.begin().await?;
    let head = Statement::new(
        "UPDATE baryon_head SET format = ?, epoch = ?, revision = ?, commit_id = ? WHERE id = 1",
    );
    let head = head.bind(contents.format).bind(Uuid::new_v4());
    sql.execute(&head.bind(contents.revision).bind(random_id())).await?;
    match sql.number(&Statement::new("SELECT COUNT(*) FROM baryon_records")).await? {
        Some(records @ 1..) if !replace => return Err(Error::NotEmpty(records)),
        _ => {
            sql.command("DELETE FROM baryon_records; DELETE FROM baryon_log; DELETE FROM baryon_history")
                .await?
        }
    }
    insert(sql, file, contents.records).await?;
    let mark =
        [(-1_i64).into(), Uuid::nil().into(), now().0.into(), serde_json::to_string(&checksum)?.into()];
    for statement in history::insert(sql.dialect(), vec![mark]) {
        sql.execute(&statement).await?;
    }
    sql.commit().await.map_err(|failure| failure.cause)
}

/// The history can be larger than Galera allows a transaction to be, and no server waits for it.
async fn insert_history(sql: &mut Connection, file: &mut BufReader<File>, events: u64) -> Result<()> {
    for first in (0..events).step_by(LINES_AT_ONCE) {
        sql.begin().await?;
        insert(sql, file, (events - first).min(LINES_AT_ONCE as u64)).await?;
        sql.commit().await.map_err(|failure| failure.cause)?;
    }
    sql.command("DELETE FROM baryon_history WHERE ordinal < 0").await
}

/// Reads the whole backup, as a server of its format would have to, and returns its checksum and its records.
fn read(file: &mut impl BufRead) -> Result<(Contents, String, Snapshot)> {
    let (mut contents, mut digest) = (Contents::default(), Context::new(&SHA256));
    let (mut line, mut bytes, mut records) = (0, Vec::new(), Vec::new());
    loop {
        line += 1;
        let bad = |cause: &str| Error::BadBackup { line, cause: cause.into() };
        bytes.clear();
        if file.read_until(b'\n', &mut bytes)? == 0 {
            return Err(bad("the file ends too early"));
        }
        match (line, serde_json::from_slice(&bytes)) {
            (1, Ok(Line::Baryon { format, revision })) => {
                contents.format = Release::THIS.check(format)?;
                contents.revision = revision;
            }
            (1, _) => return Err(bad("this is not a file that `baryon db backup` wrote")),
            (_, Ok(Line::Record { kind, id, body })) if contents.events == 0 => {
                let record = format::decode(kind, id, body.get())
                    .and_then(|record| format::admit(Format(contents.format), &record).map(|()| record));
                records.push(record.map_err(|error| bad(&error.to_string()))?);
                contents.records += 1;
            }
            (_, Ok(Line::History { .. })) => contents.events += 1,
            (_, Ok(Line::Sha256(sum))) if sum != hex::encode(digest.clone().finish()) => {
                return Err(bad("the checksum does not match, so the file has been changed"));
            }
            (_, Ok(Line::Sha256(sum))) if file.fill_buf()?.is_empty() => {
                return Ok((contents, sum.into(), Snapshot::of(records)));
            }
            (_, Ok(_)) => return Err(bad("it is out of place")),
            (_, Err(cause)) => return Err(bad(&format!("it is damaged ({cause})"))),
        }
        digest.update(&bytes);
    }
}

/// Inserts the next `count` lines.
async fn insert(sql: &mut Connection, file: &mut BufReader<File>, count: u64) -> Result<()> {
    let mut lines = file.lines().take(count as usize).peekable();
    while lines.peek().is_some() {
        let (mut records, mut events) = (Vec::new(), Vec::new());
        for line in lines.by_ref().take(LINES_AT_ONCE) {
            match serde_json::from_str(&line?)? {
                Line::Record { kind, id, body } => records.push([id.into(), kind.into(), body.get().into()]),
                Line::History { ordinal, record_id, changed_at, body } => {
                    events.push([ordinal.into(), record_id.into(), changed_at.into(), body.get().into()]);
                }
                Line::Baryon { .. } | Line::Sha256(_) => {}
            }
        }
        let mut statements = sql.dialect().insert("baryon_records", ["id", "kind", "body"], records);
        statements.extend(sql.dialect().upsert("baryon_history", history::COLUMNS, events));
        for statement in statements {
            sql.execute(&statement).await?;
        }
    }
    Ok(())
}
