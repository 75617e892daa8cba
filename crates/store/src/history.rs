//! Who changed each record, and how. It is written in the same commit as the change, and no server needs it.

use baryon_model::{Author, Change, Format, Kind, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::format;
use crate::sql::{Connection, Dialect, Row, Statement, Value};

/// A row's ordinal is its revision, followed by this many bits that count the changes within the commit.
const BITS_WITHIN_COMMIT: u32 = 24;

/// What one command did to one record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The store's revision.
    #[serde(default)]
    pub revision: u64,
    #[serde(default)]
    pub changed_at: Timestamp,
    pub kind: Kind,
    pub author: Author,
    /// The record's JSON in the newest format, whichever it was written in, with `null` for its secrets.
    pub before: Option<serde_json::Value>,
    pub after: Option<serde_json::Value>,
}

/// The history of one commit.
pub(crate) struct Rows {
    format: Format,
    revision: u64,
    now: Timestamp,
    rows: Vec<[Value; 4]>,
}

impl Rows {
    pub fn new(format: Format, revision: u64, now: Timestamp) -> Self {
        Self { format, revision, now, rows: Vec::new() }
    }

    /// Files a command's `first` change of a record, with the JSON that its last one left.
    pub fn add(&mut self, author: &Author, first: &Change, after: Option<&str>) -> Result<()> {
        let (kind, id) = first.key();
        if kind == Kind::NovaEvent || (first.before().is_none() && after.is_none()) {
            return Ok(());
        }
        // Pasted together, so that the records are not serialized a second time.
        let mut body = format!(r#"{{"kind":"{kind}","author":{},"before":"#, serde_json::to_string(author)?);
        let before = first.before().map(|record| format::encode(self.format, kind, record)).transpose()?;
        append(&mut body, kind, before.as_deref())?;
        body += r#","after":"#;
        append(&mut body, kind, after)?;
        body += "}";
        let ordinal = (self.revision << BITS_WITHIN_COMMIT) + self.rows.len() as u64;
        self.rows.push([ordinal.into(), id.into(), self.now.0.into(), body.into()]);
        Ok(())
    }

    pub fn into_statements(self, dialect: Dialect) -> Vec<Statement> {
        insert(dialect, self.rows)
    }
}

/// Where a record's JSON holds secrets, as JSON pointers.
fn secrets(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Credential => &["/digest"],
        Kind::Port => &["/migration/handover/secret"],
        Kind::Router => &["/placement/election_token"],
        Kind::AddressGroup
        | Kind::Agent
        | Kind::Flavor
        | Kind::FloatingIp
        | Kind::MechanismDriver
        | Kind::Network
        | Kind::NetworkSegment
        | Kind::NovaEvent
        | Kind::PortForwarding
        | Kind::QosPolicy
        | Kind::QosRule
        | Kind::Quota
        | Kind::RbacPolicy
        | Kind::SecurityGroup
        | Kind::SecurityRule
        | Kind::ServiceProfile
        | Kind::Subnet
        | Kind::SubnetPool
        | Kind::Topology => &[],
    }
}

fn append(body: &mut String, kind: Kind, record: Option<&str>) -> Result<()> {
    match record {
        Some(record) if !secrets(kind).is_empty() => {
            let mut record: serde_json::Value = serde_json::from_str(record)?;
            for secret in secrets(kind) {
                record.pointer_mut(secret).map(serde_json::Value::take);
            }
            *body += &record.to_string();
        }
        record => *body += record.unwrap_or("null"),
    }
    Ok(())
}

pub(crate) fn insert(dialect: Dialect, rows: Vec<[Value; 4]>) -> Vec<Statement> {
    dialect.insert("baryon_history", ["ordinal", "record_id", "changed_at", "body"], rows)
}

/// The last `limit` events of a record, the oldest first.
pub(crate) async fn of(sql: &mut Connection, id: Uuid, limit: u32) -> Result<Vec<Event>> {
    let query = Statement::new(
        "SELECT ordinal, changed_at, body FROM baryon_history WHERE record_id = ? ORDER BY ordinal DESC LIMIT ?",
    );
    let read = |row: &dyn Row| {
        let mut event: Event =
            serde_json::from_str(row.text(2)?).map_err(|cause| Error::unreadable("history of", id, cause))?;
        for record in event.before.iter_mut().chain(&mut event.after) {
            format::bring_up_to_date(event.kind, record);
        }
        let revision = row.number(0)?.cast_unsigned() >> BITS_WITHIN_COMMIT;
        Ok(Event { revision, changed_at: Timestamp(row.number(1)?), ..event })
    };
    let mut events = sql.all(&query.bind(id).bind(i64::from(limit)), read).await?;
    events.reverse();
    Ok(events)
}

/// Deletes some of what is older than `since`. Returns whether there may be more.
pub(crate) async fn prune(sql: &mut Connection, since: Timestamp) -> Result<bool> {
    const STEP: usize = 500;
    let oldest = |limit: usize| {
        Statement::new("SELECT ordinal, changed_at FROM baryon_history ORDER BY ordinal LIMIT ?")
            .bind(limit as u64)
    };
    let read = |row: &dyn Row| Ok((row.number(0)?, Timestamp(row.number(1)?)));
    if sql.all(&oldest(1), read).await?.iter().all(|(_, time)| *time >= since) {
        return Ok(false);
    }
    let rows = sql.all(&oldest(STEP), read).await?;
    let expired = rows.iter().take_while(|(_, time)| *time < since).count();
    if let Some((last, _)) = rows[..expired].last() {
        sql.execute(&Statement::new("DELETE FROM baryon_history WHERE ordinal <= ?").bind(*last)).await?;
    }
    Ok(expired == STEP)
}
