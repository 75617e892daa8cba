//! That the cloud came from Neutron, and how far the move has got.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Format, ImportId, Meta, Snapshot};

/// A store has at most one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub id: ImportId,
    pub meta: Meta,
    /// The endpoint that was read.
    pub source: String,
    pub stage: ImportStage,
    /// Of the records as they were imported, to tell whether any has changed since.
    pub digest: String,
    /// Whether a remote group stands for its members' own addresses alone, as with Neutron's OVN driver.
    pub groups_lack_pairs: bool,
}

crate::words!(ImportStage {
    /// Neutron still runs the cloud, so a server must not act on these records.
    Rehearsal = "rehearsal",
    /// Read while Neutron was frozen.
    Final = "final",
    /// A server has begun to act on them.
    Adopted = "adopted",
});

indexes!(Import has none);

impl Snapshot {
    pub fn import(&self) -> Option<&Import> {
        self.imports.iter().next().map(|import| &**import)
    }

    /// Whether the hosts, OVN and the other services are still Neutron's to deal with.
    pub fn awaits_adoption(&self) -> bool {
        self.import().is_some_and(|import| import.stage != ImportStage::Adopted)
    }

    /// Whether an OVN router with SNAT drops what outsiders route to its private subnets. `setting` is the operator's.
    pub fn ovn_guards_snat(&self, setting: Option<bool>) -> bool {
        // Release 0.1 would not know the rule, and never remove it.
        self.format >= Format::V2 && setting.unwrap_or_else(|| self.groups_hold_pairs())
    }

    /// Whether a remote group stands for its members' allowed address pairs too.
    pub fn groups_hold_pairs(&self) -> bool {
        self.import().is_none_or(|import| !import.groups_lack_pairs)
    }
}
