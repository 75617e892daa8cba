//! The outbox: events that Nova has not yet been told. Each is written in the commit that caused it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Meta, NoticeId, PortId, Table, Uuid};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notice {
    pub id: NoticeId,
    pub meta: Meta,
    /// Its place in the queue.
    pub sequence: u64,
    pub event: NovaEvent,
    /// Nova's instance.
    pub server: Uuid,
    pub port: PortId,
}

crate::words!(NovaEvent {
    Plugged = "network-vif-plugged",
    Unplugged = "network-vif-unplugged",
    Deleted = "network-vif-deleted",
    Changed = "network-changed",
});

indexes!(NoticeIndexes for Notice as notice {
    by_sequence: u64 = [notice.sequence];
});

impl Table<Notice> {
    pub fn oldest_first(&self) -> impl Iterator<Item = &Arc<Notice>> {
        self.all_of(self.index.by_sequence.entries().map(|&(_, id)| id))
    }
}
