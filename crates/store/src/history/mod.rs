//! Who changed each record, and how. It is written in the same commit as the change, and no server needs it.

mod abridge;
mod prune;

use baryon_model::{Author, Change, Format, Kind, Timestamp};
pub(crate) use prune::Pruner;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::format;
use crate::sql::{Connection, Dialect, Row, Statement, Value};

/// A row's ordinal is its revision, followed by this many bits that count the changes within the commit.
const BITS_WITHIN_COMMIT: u32 = 24;

pub(crate) const COLUMNS: [&str; 4] = ["ordinal", "record_id", "changed_at", "body"];

/// A row begins with the project that it is charged to, up to this.
const AFTER_PROJECT: &str = r#","kind":"#;

/// An update of a larger record is filed without the items that its lists have kept.
const MAX_WHOLE_BYTES: usize = 4096;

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

    /// Files a change, with the JSON that it left.
    pub fn add(&mut self, author: &Author, change: &Change, after: Option<&str>) -> Result<()> {
        let (kind, id) = change.key();
        if kind == Kind::NovaEvent {
            return Ok(());
        }
        let before = change.before().map(|record| format::encode(self.format, kind, record)).transpose()?;
        let mut sides = [before.as_deref(), after].map(|side| side.unwrap_or("null"));
        let edited = edited(kind, sides)?;
        if let Some([before, after]) = &edited {
            sides = [before, after];
        }
        let project =
            Some(change.project()).filter(|it| !it.is_empty()).unwrap_or_else(|| author.project.clone());
        let project = serde_json::to_string(&project)?;
        let ([before, after], author) = (sides, serde_json::to_string(author)?);
        // Pasted together, so that the records are not serialized a second time.
        let body = format!(
            r#"{{"project":{project}{AFTER_PROJECT}"{kind}","author":{author},"before":{before},"after":{after}}}"#
        );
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
        | Kind::AddressScope
        | Kind::DefaultRule
        | Kind::DefaultStatefulness
        | Kind::DnsName
        | Kind::SegmentRange
        | Kind::Trunk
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
        | Kind::Import
        | Kind::Topology => &[],
    }
}

/// Both sides of a change without their secrets, and abridged if they are large. Nothing if they can stay as they are.
fn edited(kind: Kind, sides: [&str; 2]) -> Result<Option<[String; 2]>> {
    let is_large = sides.iter().all(|side| side.len() > MAX_WHOLE_BYTES);
    let mut keys = secrets(kind).iter().filter_map(|pointer| pointer.rsplit('/').next());
    if !is_large && !keys.any(|key| sides.iter().any(|side| side.contains(key))) {
        return Ok(None);
    }
    let [mut before, mut after]: [serde_json::Value; 2] = [sides[0].parse()?, sides[1].parse()?];
    for secret in secrets(kind) {
        before.pointer_mut(secret).into_iter().chain(after.pointer_mut(secret)).for_each(|it| _ = it.take());
    }
    if is_large {
        abridge::drop_common_items(&mut before, &mut after);
    }
    Ok(Some([before.to_string(), after.to_string()]))
}

pub(crate) fn insert(dialect: Dialect, rows: Vec<[Value; 4]>) -> Vec<Statement> {
    dialect.insert("baryon_history", COLUMNS, rows)
}

/// The last `limit` events of a record, the oldest first.
pub(crate) async fn of(sql: &mut Connection, id: Uuid, limit: u32) -> Result<Vec<Event>> {
    let query = Statement::new(
        "SELECT ordinal, changed_at, body FROM baryon_history WHERE record_id = ? AND ordinal >= 0 ORDER BY ordinal DESC LIMIT ?",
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
