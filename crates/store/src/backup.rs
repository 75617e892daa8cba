//! Backups, which any of the three databases can write and read.
//!
//! A backup has one JSON value on each line: the head, the records, the history, and the SHA-256 of all that.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use baryon_config::Storage;
use baryon_model::{Damage, Format, Snapshot};
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::database::{BULK_TIMEOUT, Database};
use crate::error::{Error, Result};
use crate::sql::{Connection, Row, Statement};
use crate::{Release, apart, format, history, integrity, random_id};

const LINES_AT_ONCE: usize = 1024;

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

/// Saves one moment of a store while its servers go on. The file appears whole or not at all.
pub async fn save(storage: &Storage, path: &Path) -> Result<Contents> {
    let (storage, path) = (unhurried(storage), path.to_owned());
    apart(async move {
        let mut database = Database::inspect(&storage, Release::THIS).await?;
        let failed = |cause| Error::Open { path: path.clone(), cause };
        if !may_be_replaced(&path).map_err(failed)? {
            return Err(failed(io::Error::other("it exists and is not a backup, so it is left as it is")));
        }
        let partial = path.with_added_extension(format!("partial-{}", random_id()));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial).map_err(failed)?;
        let saved = write(&mut database, &file).await.and_then(|contents| {
            file.sync_all()?;
            fs::rename(&partial, &path)?;
            File::open(std::path::absolute(&path)?.with_file_name("."))?.sync_all()?;
            Ok(contents)
        });
        saved.inspect_err(|_| drop(fs::remove_file(&partial)))
    })
    .await
}

/// Makes a store hold what the backup does, in its format and a new epoch. Servers that are running on it reload.
///
/// A store that has records is refused, unless `replace` is set. A backup that is cut, changed or that no server could
/// run on changes nothing. Lesser damage is restored, and returned.
pub async fn restore(storage: &Storage, path: &Path, replace: bool) -> Result<(Contents, Vec<Damage>)> {
    let (storage, path) = (unhurried(storage), path.to_owned());
    apart(async move {
        let mut file = BufReader::new(File::open(&path).map_err(|cause| Error::Open { path, cause })?);
        let (contents, records) = read(&mut file)?;
        let damage = integrity::ensure_usable(&records)?;
        drop(records);
        let mut database = Database::open(&storage, Release::THIS).await?;
        let sql = &mut database.sql;
        sql.timeout = BULK_TIMEOUT;
        file.rewind()?;
        file.skip_until(b'\n')?;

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
        insert(sql, &mut file, contents.records).await?;
        sql.commit().await.map_err(|failure| failure.cause)?;
        let history = insert_history(sql, &mut file, contents.events).await;
        history.map(|()| (contents, damage)).map_err(|cause| Error::HistoryIncomplete(cause.into()))
    })
    .await
}

/// The database ends a transaction that is idle for a lease, and these wait for a file as well.
fn unhurried(storage: &Storage) -> Storage {
    Storage { lease_time: storage.lease_time.max(Duration::from_secs(60)), ..storage.clone() }
}

/// A mistyped name must not cost the store itself, or any other file.
fn may_be_replaced(path: &Path) -> io::Result<bool> {
    const START: &[u8] = br#"{"baryon":"#;
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Ok(old) if !old.is_file() => Ok(false),
        _ => {
            let mut start = Vec::new();
            File::open(path)?.take(START.len() as u64).read_to_end(&mut start)?;
            Ok(start.is_empty() || start == START)
        }
    }
}

/// The history can be larger than Galera allows a transaction to be, and no server waits for it.
async fn insert_history(sql: &mut Connection, file: &mut BufReader<File>, events: u64) -> Result<()> {
    for first in (0..events).step_by(LINES_AT_ONCE) {
        sql.begin().await?;
        insert(sql, file, (events - first).min(LINES_AT_ONCE as u64)).await?;
        sql.commit().await.map_err(|failure| failure.cause)?;
    }
    Ok(())
}

async fn write(database: &mut Database, file: &File) -> Result<Contents> {
    let (mut file, mut digest) = (BufWriter::new(file), Context::new(&SHA256));
    let mut put = |line: Line<'_>| {
        let text = serde_json::to_string(&line)? + "\n";
        digest.update(text.as_bytes());
        Ok(file.write_all(text.as_bytes())?)
    };
    database.sql.timeout = BULK_TIMEOUT;
    database.sql.begin_reading().await?;
    let (revision, format) = (database.head().await?.revision, database.format());
    let mut contents = Contents { format, revision, ..Contents::default() };
    put(Line::Baryon { format, revision })?;
    let put_record = |row: &dyn Row| {
        contents.records += 1;
        put(Line::Record { kind: row.text(0)?, id: row.text(1)?, body: serde_json::from_str(row.text(2)?)? })
    };
    database
        .sql
        .each(&Statement::new("SELECT kind, id, body FROM baryon_records ORDER BY id"), put_record)
        .await?;
    let put_event = |row: &dyn Row| {
        contents.events += 1;
        let (ordinal, record_id, changed_at) = (row.number(0)?, row.text(1)?, row.number(2)?);
        put(Line::History { ordinal, record_id, changed_at, body: serde_json::from_str(row.text(3)?)? })
    };
    let events =
        Statement::new("SELECT ordinal, record_id, changed_at, body FROM baryon_history ORDER BY ordinal");
    database.sql.each(&events, put_event).await?;
    writeln!(file, "{}", serde_json::to_string(&Line::Sha256(&hex::encode(digest.finish())))?)?;
    file.flush()?;
    Ok(contents)
}

/// Reads the whole backup, as a server of its format would have to, and returns its records.
fn read(file: &mut impl BufRead) -> Result<(Contents, Snapshot)> {
    let (mut contents, mut digest) = (Contents::default(), Context::new(&SHA256));
    let (mut line, mut bytes, mut records) = (0, Vec::new(), Snapshot::default());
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
                records.apply(&record.map_err(|error| bad(&error.to_string()))?);
                contents.records += 1;
            }
            (_, Ok(Line::History { .. })) => contents.events += 1,
            (_, Ok(Line::Sha256(sum))) if sum != hex::encode(digest.clone().finish()) => {
                return Err(bad("the checksum does not match, so the file has been changed"));
            }
            (_, Ok(Line::Sha256(_))) if file.fill_buf()?.is_empty() => return Ok((contents, records)),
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
        statements.extend(history::insert(sql.dialect(), events));
        for statement in statements {
            sql.execute(&statement).await?;
        }
    }
    Ok(())
}
