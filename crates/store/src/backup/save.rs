//! Writes a backup.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use baryon_config::Storage;
use ring::digest::{Context, SHA256};

use super::{Contents, Line, unhurried};
use crate::database::{BULK_TIMEOUT, Database};
use crate::error::{Error, Result};
use crate::sql::{Row, Statement};
use crate::{Release, apart, random_id};

/// What the extension of a backup begins with until it is whole.
const PARTIAL: &str = "partial-";

/// Saves one moment of a store while its servers go on. The file appears whole or not at all.
pub async fn save(storage: &Storage, path: &Path) -> Result<Contents> {
    let (storage, path) = (unhurried(storage), path.to_owned());
    apart(async move {
        let mut database = Database::inspect(&storage, Release::THIS).await?;
        let failed = |cause| Error::Open { path: path.clone(), cause };
        if !may_be_replaced(&path).map_err(failed)? {
            return Err(failed(io::Error::other("it exists and is not a backup, so it is left as it is")));
        }
        let directory = std::path::absolute(&path)?.with_file_name(".");
        sweep(&directory);
        let partial = path.with_added_extension(format!("{PARTIAL}{}", random_id()));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial).map_err(failed)?;
        file.lock().map_err(failed)?;
        let saved = write(&mut database, &file).await.and_then(|contents| {
            file.sync_all()?;
            fs::rename(&partial, &path)?;
            File::open(directory)?.sync_all()?;
            Ok(contents)
        });
        saved.inspect_err(|_| drop(fs::remove_file(&partial)))
    })
    .await
}

/// Deletes what interrupted backups left in the directory. One that is still being written is locked.
fn sweep(directory: &Path) {
    for path in fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let number = path.extension().and_then(|it| it.to_str()?.strip_prefix(PARTIAL)?.parse::<u64>().ok());
        let is_ours = number.is_some() && may_be_replaced(&path).unwrap_or(false);
        if is_ours && File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(&path);
        }
    }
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
    let events = Statement::new(
        "SELECT ordinal, record_id, changed_at, body FROM baryon_history WHERE ordinal >= 0 ORDER BY ordinal",
    );
    database.sql.each(&events, put_event).await?;
    writeln!(file, "{}", serde_json::to_string(&Line::Sha256(&hex::encode(digest.finish())))?)?;
    file.flush()?;
    Ok(contents)
}
