//! Networks and their segments.

use serde::{Deserialize, Serialize};

use super::is_unset;
use crate::index::indexes;
use crate::{
    Host, Meta, NetworkId, NetworkType, OverlayGateway, Physnet, QosPolicyId, Segment, SegmentId, Text,
};

/// Whether it is shared or external is told by its [`RbacPolicy`](crate::RbacPolicy) records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    pub id: NetworkId,
    pub meta: Meta,
    pub admin_up: bool,
    /// Those of its [`NetworkSegment`]s that are not dynamic, the oldest first. Several are
    /// bridged together outside the cloud, or routed if its subnets name them.
    pub segments: Vec<Segment>,
    pub mtu: u32,
    /// The default for new ports.
    pub port_security: bool,
    /// The external network that automatic topologies use.
    pub is_default: bool,
    pub dns_domain: Text,
    pub zone_hints: Vec<Text>,
    pub qos_policy: Option<QosPolicyId>,
    /// Whether guests' own VLAN tags cross it.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub vlan_transparent: bool,
    /// As `vlan_transparent`, with its own VLAN as an 802.1ad tag around those.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub qinq: bool,
    /// The hosts that an operator has chosen to serve its external ports. Empty leaves that to the election.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub dhcp_hosts: Vec<Host>,
    /// Present while it has ports on both Linux bridges and OVN, and only tunnels between them.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub overlay_gateway: Option<OverlayGateway>,
}

impl Network {
    pub fn carries_tags(&self) -> bool {
        self.vlan_transparent || self.qinq
    }

    /// Its `dns_domain`, unless that is empty, or has keywords and so differs from port to port.
    pub fn search_domain(&self) -> Option<&str> {
        Some(&*self.dns_domain).filter(|domain| !domain.is_empty() && !domain.contains('<'))
    }
}

/// A segment that is taken.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkSegment {
    pub id: SegmentId,
    pub meta: Meta,
    pub network: NetworkId,
    pub segment: Segment,
    /// Made for a lower level of a binding. It goes with the last binding that uses it.
    pub dynamic: bool,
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
    by_qos_policy: QosPolicyId = network.qos_policy;
    by_overlay_host: Host = network.overlay_gateway.iter().map(|gateway| gateway.host.clone());
    by_dhcp_host: Host = network.dhcp_hosts.iter().cloned();
});

indexes!(NetworkSegmentIndexes for NetworkSegment as record {
    by_network: NetworkId = [record.network];
    by_claim: (SegmentSpace, u128) = record.segment.claim();
} runs {
    taken: SegmentSpace = record.segment.claim();
});
