//! What an agent has on its host, for each of its jobs.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{Bandwidth, Physnet, Segment, Text};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LinuxBridge {
    pub interface_mappings: BTreeMap<Physnet, Text>,
    pub bridge_mappings: BTreeMap<Physnet, Text>,
    /// This host's end of VXLAN tunnels.
    pub local_ip: Option<IpAddr>,
    #[serde(default)]
    pub bandwidth: Bandwidth,
    /// Takes the place of the server's setting.
    #[serde(default, skip_serializing_if = "crate::is_unset")]
    pub vif_type: Option<BridgeVifType>,
}

crate::words!(BridgeVifType { Tap = "tap", Bridge = "bridge" });

/// The host routes its guests' packets, and bridges none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Routed {
    /// Those whose flat network it carries.
    pub physnets: Vec<Physnet>,
    /// Where other hosts send this host's guests' packets: at most one address of each IP version.
    pub local_ips: Vec<IpAddr>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sriov {
    /// The physical functions on each physical network.
    pub device_mappings: BTreeMap<Physnet, Vec<Text>>,
    #[serde(default)]
    pub bandwidth: Bandwidth,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    /// Where this host takes part in elections, on the data network. Without one it shares no router.
    pub election_ip: Option<IpAddr>,
}

/// What an `ovn-controller` says of its host in the southbound database.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chassis {
    pub name: Text,
    pub bridge_mappings: BTreeMap<Physnet, Text>,
    pub integration_bridge: Text,
    /// `system`, or `netdev` for the userspace datapath.
    pub datapath_type: Text,
    /// Whether guests attach through DPDK's vhost-user sockets.
    pub vhost_user: bool,
    /// Whether it offers to carry routers' gateways.
    pub gateway: bool,
    pub zones: Vec<Text>,
    #[serde(default)]
    pub bandwidth: Bandwidth,
    /// Whether its routers can track a connection that comes in past SNAT, as from OVN 24.03.2 on.
    #[serde(default, skip_serializing_if = "crate::is_unset")]
    pub ct_commit_to_zone: bool,
}

impl Chassis {
    /// Whether the segment's frames can reach this chassis.
    pub fn reaches(&self, segment: &Segment) -> bool {
        segment.physnet().is_none_or(|physnet| self.bridge_mappings.contains_key(physnet))
    }
}
