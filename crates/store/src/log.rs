//! One commit, as other servers learn of it. It holds the records that resulted and never the commands, so no
//! two versions need to agree on a rule.

use baryon_model::{Change, Kind};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::format;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub revision: u64,
    pub commit_id: i64,
    pub parent_id: i64,
    /// A line of `KIND ID JSON` for each change, in order. A deletion has no JSON. Empty if there were too many.
    #[serde(skip)]
    pub changes: String,
}

impl Entry {
    pub fn add(&mut self, kind: Kind, id: Uuid, body: Option<&str>) {
        let mut buffer = Uuid::encode_buffer();
        let id: &str = id.hyphenated().encode_lower(&mut buffer);
        self.changes.extend([kind.as_str(), " ", id, " ", body.unwrap_or_default(), "\n"]);
    }

    /// The changes, without the records that they replaced.
    pub fn results(&self) -> Result<Vec<Change>> {
        let read = |line: &str| {
            let mut words = line.splitn(3, ' ');
            let [kind, id, body] = std::array::from_fn(|_| words.next().unwrap_or_default());
            match (kind.parse(), id.parse()) {
                (Ok(kind), Ok(id)) if body.is_empty() => Ok(Change::deletion(kind, id)),
                (_, Err(cause)) => Err(Error::unreadable(kind, id, cause)),
                _ => format::decode(kind, id, body),
            }
        };
        self.changes.lines().map(read).collect()
    }
}
