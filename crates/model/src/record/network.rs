//! Networks.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Meta, NetworkId, NetworkType, Physnet, Segment, Text};

/// Whether it is shared or external is told by its [`RbacPolicy`](crate::RbacPolicy) records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub id: NetworkId,
    pub meta: Meta,
    pub admin_up: bool,
    /// At least one. Several are bridged together outside the cloud.
    pub segments: Vec<Segment>,
    pub mtu: u32,
    /// The default for new ports.
    pub port_security: bool,
    /// The external network that automatic topologies use.
    pub is_default: bool,
    pub dns_domain: Text,
    pub zone_hints: Vec<Text>,
}

/// Where segmentation ids must differ.
pub type SegmentSpace = (NetworkType, Option<Physnet>);

impl Segment {
    /// What this segment takes for itself. A flat one takes its physical network's only place, numbered 0.
    pub fn claim(&self) -> Option<(SegmentSpace, u128)> {
        let space = (self.network_type(), self.physnet().cloned());
        (*self != Self::Local).then(|| (space, self.segmentation_id().unwrap_or(0).into()))
    }
}

indexes!(NetworkIndexes for Network as network {
    by_default: () = network.is_default.then_some(());
} runs {
    segments: SegmentSpace = network.segments.iter().filter_map(Segment::claim);
});
