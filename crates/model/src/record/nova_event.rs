//! The outbox: events that Nova has not yet been told. Each is written in the commit that caused it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Meta, NovaEventId, PortId, ProjectId, Table, Uuid};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NovaEvent {
    pub id: NovaEventId,
    /// Its project is the port's.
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
    by_queue: (ProjectId, u64) = [(event.meta.project.clone(), event.sequence)];
    by_port: PortId = [event.port];
    by_news: (PortId, Uuid, NovaEventName) = [(event.port, event.server, event.event)];
});

impl Table<NovaEvent> {
    pub fn oldest_first(&self) -> impl Iterator<Item = &Arc<NovaEvent>> {
        self.all_of(self.index.by_sequence.entries().map(|&(_, id)| id))
    }

    /// One project's events, the oldest first.
    pub fn queue_of(&self, project: &ProjectId) -> impl Iterator<Item = &Arc<NovaEvent>> {
        self.all_of(self.index.by_queue.ids_within((project.clone(), 0), (project.clone(), u64::MAX)))
    }
}
