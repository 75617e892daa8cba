//! The commit, on which all safety rests: it moves the head only from the commit that its batch started from.
//!
//! That holds whoever believes to lead, and on Galera too, where the two updates of the head row conflict.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use baryon_model::{Author, Change, Format, Kind, Timestamp};
use uuid::Uuid;

use super::Database;
use crate::error::{CommitError, Error, Result};
use crate::log::Entry;
use crate::sql::{Dialect, Statement, Value};
use crate::{format, history};

/// How long a commit is tried again, which is enough to ride out a restart of the database.
const PERSISTENCE: Duration = Duration::from_secs(10);

/// The log omits larger changes, and other servers reload instead. MariaDB takes 16 MiB in a statement.
const MAX_LOGGED_BYTES: usize = 8 << 20;

/// What one batch of commands will write.
pub struct Draft {
    pub entry: Entry,
    dialect: Dialect,
    /// The commit fails if the store has another by then.
    format: Format,
    /// The last state of each record.
    records: BTreeMap<Uuid, (Kind, Option<String>)>,
    history: Option<history::Rows>,
}

impl Draft {
    /// `history` is the time to file the changes under, if history is kept.
    pub fn new(dialect: Dialect, format: Format, entry: Entry, history: Option<Timestamp>) -> Self {
        let history = history.map(|now| history::Rows::new(format, entry.revision, now));
        Self { entry, dialect, format, records: BTreeMap::new(), history }
    }

    /// Adds the changes of one command, and returns the bytes of the records that they leave.
    pub fn add(&mut self, author: &Author, changes: &[Change]) -> Result<usize> {
        let mut bytes = 0;
        for change in changes {
            let (kind, id) = change.key();
            let body = change.after().map(|record| format::encode(self.format, kind, record)).transpose()?;
            if self.has_log() {
                self.entry.add(kind, id, body.as_deref());
            }
            if let Some(history) = &mut self.history {
                history.add(author, change, body.as_deref())?;
            }
            bytes += body.as_ref().map_or(0, String::len);
            self.records.insert(id, (kind, body));
        }
        Ok(bytes)
    }

    /// A SQLite file has one server, and so nobody to read a log.
    fn has_log(&self) -> bool {
        self.dialect != Dialect::Sqlite
    }

    fn into_statements(self) -> (Entry, Vec<Statement>) {
        let mut statements = Vec::new();
        if self.has_log() {
            let Entry { revision, commit_id, parent_id, changes } = &self.entry;
            let changes = if changes.len() <= MAX_LOGGED_BYTES { &**changes } else { "" };
            let insert = Statement::new(
                "INSERT INTO baryon_log (revision, commit_id, parent_id, changes) VALUES (?, ?, ?, ?)",
            );
            statements.push(insert.bind(*revision).bind(*commit_id).bind(*parent_id).bind(changes));
        }
        let (mut written, mut deleted) = (Vec::<[Value; 3]>::new(), Vec::new());
        for (id, (kind, body)) in self.records {
            match body {
                Some(body) => written.push([id.into(), kind.as_str().into(), body.into()]),
                None => deleted.push([id.into()]),
            }
        }
        statements.extend(self.dialect.upsert("baryon_records", ["id", "kind", "body"], written));
        statements.extend(self.dialect.delete("baryon_records", "id", deleted));
        statements.extend(self.history.into_iter().flat_map(|rows| rows.into_statements(self.dialect)));
        (self.entry, statements)
    }
}

impl Database {
    /// Stores a draft for `server`, and returns its entry. Fails with `Overtaken` if the head has moved.
    ///
    /// A commit whose outcome is unknown is settled by making it again. A read alone could miss one that is
    /// still on its way, but of two attempts on the same head only one can succeed.
    pub async fn commit(&mut self, server: i64, draft: Draft) -> Result<Entry, CommitError> {
        let persistence = if draft.has_log() { PERSISTENCE } else { Duration::ZERO };
        self.file.iter_mut().for_each(|file| file.count(draft.records.len()));
        let (format, (entry, statements)) = (draft.format, draft.into_statements());
        let (start, mut in_doubt) = (Instant::now(), false);
        loop {
            let failure = match self.attempt(server, format, &entry, &statements).await {
                Ok(true) => return Ok(entry),
                Ok(false) if !in_doubt => return Err(Error::Overtaken.into()),
                Ok(false) => match self.was_stored(&entry).await {
                    Ok(Some(true)) => return Ok(entry),
                    Ok(known) => {
                        return Err(CommitError { cause: Error::Overtaken, in_doubt: known.is_none() });
                    }
                    Err(error) => error.into(),
                },
                Err(failure) => failure,
            };
            in_doubt |= failure.in_doubt;
            if start.elapsed() >= persistence {
                return Err(CommitError { in_doubt, ..failure });
            }
            tracing::debug!("revision {} will be tried again: {}", entry.revision, failure.cause);
            tokio::time::sleep((start.elapsed() / 4).min(Duration::from_millis(250))).await;
        }
    }

    async fn attempt(
        &mut self,
        server: i64,
        format: Format,
        entry: &Entry,
        statements: &[Statement],
    ) -> Result<bool, CommitError> {
        let advance = Statement::new(
            "UPDATE baryon_head SET revision = ?, commit_id = ? \
             WHERE commit_id = ? AND id = 1 AND format = ? AND reserved_for IN (0, ?)",
        );
        let advance = advance
            .bind(entry.revision)
            .bind(entry.commit_id)
            .bind(entry.parent_id)
            .bind(format.0)
            .bind(server);
        self.sql.begin().await?;
        if self.sql.execute(&advance).await? != 1 {
            self.sql.roll_back().await;
            return Ok(false);
        }
        for statement in statements {
            self.sql.execute(statement).await?;
        }
        self.sql.commit().await.map(|()| true)
    }

    /// Asked once the head has refused the entry, when no earlier attempt can succeed any more.
    async fn was_stored(&mut self, entry: &Entry) -> Result<Option<bool>> {
        // An upgrade or a reservation changes the head's row, and leaves its commit.
        let head = Statement::new("SELECT commit_id FROM baryon_head WHERE id = 1");
        if self.sql.number(&head).await? == Some(entry.parent_id) {
            return Ok(Some(false));
        }
        let query = Statement::new("SELECT commit_id FROM baryon_log WHERE revision = ?");
        Ok(self.sql.number(&query.bind(entry.revision)).await?.map(|id| id == entry.commit_id))
    }
}
