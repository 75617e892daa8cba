//! Trunks: one port, the parent, carries the frames of others, each with a VLAN tag that only the guest sees.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Meta, Outcome, Port, PortId, PortStatus, Snapshot, Table, TrunkId, VlanTag, WiringState};

/// Its subports are the ports whose [`Subport`] names its parent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trunk {
    pub id: TrunkId,
    pub meta: Meta,
    pub parent: PortId,
    /// False locks it against changes. Its frames still pass.
    pub admin_up: bool,
}

indexes!(TrunkIndexes for Trunk as trunk {
    by_parent: PortId = [trunk.parent];
});

/// A port's place in a trunk. It is bound wherever its parent is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subport {
    pub parent: PortId,
    pub tag: VlanTag,
}

crate::words!(TrunkStatus { Active = "ACTIVE", Build = "BUILD", Degraded = "DEGRADED", Down = "DOWN" });

impl Table<Port> {
    /// Each with its tag.
    pub fn subports_of(&self, parent: PortId) -> impl Iterator<Item = (&Arc<Port>, VlanTag)> {
        self.by_parent(parent).filter_map(|port| Some((port, port.subport?.tag)))
    }
}

impl Snapshot {
    pub fn trunk_status(&self, trunk: &Trunk) -> TrunkStatus {
        if self.ports[trunk.parent].status() != PortStatus::Active {
            return TrunkStatus::Down;
        }
        let enabled = self.ports.by_parent(trunk.parent).filter(|port| self.is_enabled(port));
        let each = enabled.map(|port| match (&port.binding.outcome, &port.binding.wiring) {
            (Outcome::Failed(_), _) | (_, WiringState::Down(_)) => TrunkStatus::Degraded,
            (_, WiringState::Unreported) => TrunkStatus::Build,
            (_, WiringState::Wired) => TrunkStatus::Active,
        });
        each.max().unwrap_or(TrunkStatus::Active)
    }
}
