//! One id type for each kind of record, so that a port's id cannot be passed as a network's.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
pub use uuid::Uuid;

use super::Invalid;

macro_rules! ids {
    ($($name:ident),+ $(,)?) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub Uuid);

        impl From<Uuid> for $name {
            fn from(uuid: Uuid) -> Self {
                Self(uuid)
            }
        }

        impl From<$name> for Uuid {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                Uuid::try_parse(text).map(Self).map_err(|_| Invalid(format!("'{text}' is not a valid UUID")))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($name), self.0)
            }
        }
    )+};
}

ids! {
    AddressGroupId,
    AddressScopeId,
    AgentId,
    CredentialId,
    DefaultRuleId,
    DefaultStatefulnessId,
    DnsNameId,
    FlavorId,
    FloatingIpId,
    ImportId,
    MechanismDriverId,
    NetworkId,
    NovaEventId,
    PortForwardingId,
    PortId,
    QosPolicyId,
    QosRuleId,
    QuotaId,
    RbacPolicyId,
    RouterId,
    SecurityGroupId,
    SecurityRuleId,
    SegmentId,
    SegmentRangeId,
    ServiceProfileId,
    SubnetId,
    SubnetPoolId,
    TopologyId,
    TrunkId,
}

/// Neutron's name for a device: a prefix and the first 11 characters of an id.
pub fn device_name(prefix: &str, id: impl Into<Uuid>) -> String {
    format!("{prefix}{}", &id.into().to_string()[..11])
}

impl PortId {
    /// The host's end of this port, as Nova names it.
    pub fn tap_name(self) -> String {
        device_name("tap", self)
    }
}

impl NetworkId {
    /// This network's Linux bridge.
    pub fn bridge_name(self) -> String {
        device_name("brq", self)
    }
}
