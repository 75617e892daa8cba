//! The watch stream: one JSON message on each line.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The newest version of the protocol.
pub const VERSION: u32 = 1;

/// The server is never silent for longer. A consumer that hears nothing for three times this dials again.
pub const KEEPALIVE: Duration = Duration::from_secs(5);

/// A stream is `welcome`, any number of `batch`, `synced`, and from then on `batch` and `keepalive`.
///
/// The batches before `synced` add up to the whole plan, and must not be acted on without it: what they lack
/// was deleted. Each later batch is atomic.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message<Key, Item> {
    /// A consumer refuses a plan whose `revision` is below its own, unless `epoch` differs too.
    Welcome {
        version: u32,
        epoch: Uuid,
        revision: u64,
    },
    Batch {
        revision: u64,
        put: Vec<Item>,
        delete: Vec<Key>,
    },
    Synced {
        revision: u64,
    },
    Keepalive,
}
