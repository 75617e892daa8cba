//! External mechanism drivers, and what is asked of them.
//!
//! The writer never waits for a driver. A binding keeps its open question, the driver reads that from its
//! stream, and its answer comes back as a command like any other.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{
    Connectivity, FreeForm, Level, MechanismDriverId, Meta, Segment, Software, Text, Timestamp, VnicType,
};

/// What an external driver declared when it last dialled in. `meta.name` is its name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MechanismDriver {
    pub id: MechanismDriverId,
    pub meta: Meta,
    pub declared: Declaration,
    pub software: Software,
}

indexes!(MechanismDriverIndexes for MechanismDriver as driver {
    by_name: Text = [driver.meta.name.clone()];
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Declaration {
    pub connectivity: Connectivity,
    /// It is asked about ports of these types alone. Absent for all.
    pub vnic_types: Option<Vec<VnicType>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PendingBinding {
    pub question: Question,
    /// Once this second has passed, the binding fails.
    pub deadline: Timestamp,
    pub answered: Vec<(Question, Answer)>,
}

/// Will `driver` bind one of these segments, below those levels?
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub driver: Text,
    pub above: Vec<Level>,
    pub segments: Vec<Segment>,
}

/// What any mechanism driver says to a port.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Bind(Offer),
    /// The driver carries `segment` as far as `next`, which another driver must bind.
    HandOn {
        segment: Segment,
        next: Segment,
    },
    Refuse(String),
}

/// How a driver would bring a segment to the guest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    pub segment: Segment,
    pub vif_type: Text,
    pub details: FreeForm,
}
