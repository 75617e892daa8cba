//! The outbox: events that Nova has not yet been told. Each is written in the commit that caused it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Meta, NovaEventId, PortId, Table, Uuid};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NovaEvent {
    pub id: NovaEventId,
    pub meta: Meta,
    /// Its place in the queue.
    pub sequence: u64,
    pub event: NovaEventName,
    /// Nova's instance.
    pub server: Uuid,
    pub port: PortId,
}

crate::words!(NovaEventName {
    Plugged = "network-vif-plugged",
    Unplugged = "network-vif-unplugged",
    Deleted = "network-vif-deleted",
    Changed = "network-changed",
});

indexes!(NovaEventIndexes for NovaEvent as event {
    by_sequence: u64 = [event.sequence];
});

impl Table<NovaEvent> {
    pub fn oldest_first(&self) -> impl Iterator<Item = &Arc<NovaEvent>> {
        self.all_of(self.index.by_sequence.entries().map(|&(_, id)| id))
    }
}
