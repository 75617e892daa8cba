//! What an external mechanism driver is asked, and what it answers. It uses the calls of any [driver](crate::driver).

use baryon_model::{
    FreeForm, Host, IpAllocation, Level, Mac, NetworkId, NetworkType, Physnet, PortId, ProjectId, Qos,
    SecurityGroupId, Segment, Text, VnicType,
};
use serde::{Deserialize, Serialize};

use crate::driver::Address;
use crate::wire::{self, As};

/// Will the driver bind this port to one of these segments? It leaves the plan once it is answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: PortId,
    #[serde(flatten)]
    pub place: Place,
    #[serde(with = "As::<Vec<wire::Segment>>")]
    pub segments: Vec<Segment>,
    pub port: Port,
}

/// A port that the driver has bound at some level.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    pub id: PortId,
    /// The active binding first. A migrating port has two.
    pub bindings: Vec<Place>,
    pub port: Port,
}

/// A binding, made or in the making.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Names this question or binding in reports.
    pub generation: u64,
    pub host: Host,
    pub active: bool,
    pub vnic_type: VnicType,
    pub profile: FreeForm,
    /// From the network's own segment down, as far as they are settled.
    #[serde(with = "As::<Vec<wire::Level>>")]
    pub levels: Vec<Level>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub project_id: ProjectId,
    pub network_id: NetworkId,
    pub mtu: u32,
    /// False if the port or its network is administratively down.
    pub enabled: bool,
    pub mac: Mac,
    pub addresses: Vec<Address>,
    pub ip_allocation: IpAllocation,
    pub device_id: Text,
    pub device_owner: Text,
    pub port_security: bool,
    pub security_groups: Vec<SecurityGroupId>,
    #[serde(with = "wire::Qos")]
    pub qos: Qos,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub id: PortId,
    /// Copied from the question. An answer to one that has been withdrawn counts for nothing.
    pub generation: u64,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub enum Verdict {
    /// The driver brings the segment to the guest.
    Bind {
        #[serde(with = "wire::Segment")]
        segment: Segment,
        vif_type: Text,
        #[serde(default)]
        vif_details: FreeForm,
    },
    /// The driver carries the segment as far as `next`, which another driver must bind.
    HandOn {
        #[serde(with = "wire::Segment")]
        segment: Segment,
        next: NextSegment,
    },
    Refuse {
        reason: String,
    },
}

/// The network's segment that has these values. If there is none, the server takes a free one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NextSegment {
    #[serde(rename = "type")]
    pub network_type: NetworkType,
    pub physnet: Option<Physnet>,
    /// The VLAN tag or the VNI.
    #[serde(alias = "vni")]
    pub tag: Option<u32>,
}
