//! Values that are valid once parsed. Records, plans and settings are all built from these.

mod bandwidth;
mod capability;
mod dhcp;
pub mod driver;
mod format;
mod id;
mod ip;
mod job;
mod mac;
mod qos;
mod segment;
mod traffic;

pub use bandwidth::{Bandwidth, Capacity, InventoryDefaults, PacketRates};
pub use capability::{Capabilities, Capability};
pub use dhcp::{DhcpOption, Ipv6Mode, METADATA_IPV4, METADATA_IPV6, generated_name};
pub use format::Format;
pub use id::*;
pub use ip::{AddressPair, IpRange, IpVersion, Route, parse_prefix};
pub use ipnet::IpNet;
pub use job::{BridgeVifType, Chassis, LinuxBridge, Routed, Routing, Sriov};
pub use mac::Mac;
pub use qos::{Demand, Dscp, Limit, PacketLimit, Qos, QosRuleType, RuleDirection};
pub use segment::{NetworkType, Physnet, Segment, VlanTag, Vni};
pub use traffic::{Direction, PortRange, Protocol, Remote, Traffic};

/// A string that is stored inline when it is short, as most names are.
pub type Text = compact_str::CompactString;

/// A host's name, as Nova and the host's agent both spell it.
pub type Host = Text;

/// A Keystone project's id. Keystone chooses its form.
pub type ProjectId = Text;

/// Why a text or number is not a value of the wanted type.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Declares an enum whose variants are words of the API, the config and the store alike.
#[macro_export]
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Invalid;

            fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
                match text {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::Invalid(format!("'{text}' is not one of: {}", [$($word),+].join(", ")))),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}
