//! Bounds the history by its age, and each project's by its size. A project's flood pushes out only its own.

use std::collections::HashMap;

use baryon_config::Storage;

use super::AFTER_PROJECT;
use crate::error::Result;
use crate::now;
use crate::sql::{Connection, Row, Statement};

/// What one step looks at. With SQLite the writer waits for it.
const STEP: u64 = 500;
const STEP_BYTES: i64 = 2 << 20;

/// Adds the table up as it goes, so it holds only while nobody else deletes from that.
#[derive(Default)]
pub struct Pruner {
    /// The rows before this ordinal are in `shares`.
    counted: i64,
    shares: HashMap<String, Share>,
}

struct Share {
    bytes: i64,
    /// None of the project's rows comes before this one.
    first: i64,
}

struct Entry {
    ordinal: i64,
    changed_at: i64,
    bytes: i64,
    /// The rows of release 0.1 name none, and go by their age alone.
    project: Option<String>,
}

impl Pruner {
    /// Deletes some of what is too old or too much. Returns whether there may be more.
    pub async fn step(&mut self, sql: &mut Connection, storage: &Storage) -> Result<bool> {
        let since = now().0 - i64::from(storage.history_days) * 86_400;
        let has_expired = self.expire(sql, since).await?;
        let has_counted = self.count(sql).await?;
        Ok(self.trim(sql, i64::from(storage.history_project_mib) << 20).await? || has_expired || has_counted)
    }

    async fn expire(&mut self, sql: &mut Connection, since: i64) -> Result<bool> {
        if read(sql, 0, 1).await?.iter().all(|oldest| oldest.changed_at >= since) {
            return Ok(false);
        }
        let rows = read(sql, 0, STEP).await?;
        self.delete(sql, rows.into_iter().take_while(|row| row.changed_at < since).collect())
            .await
            .map(|()| true)
    }

    async fn count(&mut self, sql: &mut Connection) -> Result<bool> {
        let rows = read(sql, self.counted, STEP).await?;
        let is_behind = !rows.is_empty();
        for Entry { ordinal, bytes, project, .. } in rows {
            self.counted = ordinal + 1;
            if let Some(project) = project {
                self.shares.entry(project).or_insert(Share { bytes: 0, first: ordinal }).bytes += bytes;
            }
        }
        Ok(is_behind)
    }

    /// Deletes some of the oldest rows of the project that is furthest past the limit.
    async fn trim(&mut self, sql: &mut Connection, limit: i64) -> Result<bool> {
        let largest =
            self.shares.iter_mut().filter(|(_, it)| it.bytes > limit).max_by_key(|(_, it)| it.bytes);
        let Some((project, share)) = largest else { return Ok(false) };
        let rows = read(sql, share.first, STEP).await?;
        if rows.is_empty() {
            *self = Self::default();
            return Ok(false);
        }
        let (mut excess, mut doomed) = (share.bytes - limit, Vec::new());
        for row in rows {
            if excess <= 0 {
                break;
            }
            share.first = row.ordinal + 1;
            if row.project.as_ref() == Some(project) {
                excess -= row.bytes;
                doomed.push(row);
            }
        }
        self.delete(sql, doomed).await.map(|()| true)
    }

    async fn delete(&mut self, sql: &mut Connection, rows: Vec<Entry>) -> Result<()> {
        let ordinals = rows.iter().map(|row| [row.ordinal.into()]).collect();
        sql.begin().await?;
        for statement in sql.dialect().delete("baryon_history", "ordinal", ordinals) {
            sql.execute(&statement).await?;
        }
        sql.commit().await.map_err(|failure| failure.cause)?;
        for row in rows.into_iter().filter(|row| row.ordinal < self.counted) {
            row.project
                .and_then(|it| self.shares.get_mut(&it))
                .into_iter()
                .for_each(|it| it.bytes -= row.bytes);
        }
        self.shares.retain(|_, share| share.bytes > 0);
        Ok(())
    }
}

async fn read(sql: &mut Connection, first: i64, limit: u64) -> Result<Vec<Entry>> {
    let select = |columns: &str, limit: u64| {
        let text =
            format!("SELECT {columns} FROM baryon_history WHERE ordinal >= ? ORDER BY ordinal LIMIT ?");
        Statement::new(text).bind(first).bind(limit)
    };
    // The sum makes it a 64-bit number on every database. Unlike `SUBSTR`, it does not load the row.
    let length = "OCTET_LENGTH(body) + 0 * ordinal";
    let (lengths, mut room) = (sql.all(&select(length, limit), |row| row.number(0)).await?, STEP_BYTES);
    let fitting = lengths.into_iter().take_while(|bytes| {
        room -= bytes;
        room + bytes > 0
    });
    let query =
        select(&format!("ordinal, changed_at, {length}, SUBSTR(body, 1, 300)"), fitting.count() as u64);
    let entry = |row: &dyn Row| {
        let start = row.text(3)?.split_once(AFTER_PROJECT).map(|(start, _)| start);
        let project = start.and_then(|start| start.strip_prefix(r#"{"project":"#)).map(String::from);
        Ok(Entry { ordinal: row.number(0)?, changed_at: row.number(1)?, bytes: row.number(2)?, project })
    };
    sql.all(&query, entry).await
}
