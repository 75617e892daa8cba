//! How a network's frames travel between hosts.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Invalid, Text};

/// The operator's name for a physical network.
pub type Physnet = Text;

crate::words!(NetworkType { Local = "local", Flat = "flat", Vlan = "vlan", Vxlan = "vxlan", Geneve = "geneve" });

macro_rules! bounded {
    ($name:ident($int:ty), $what:literal, $max:literal) => {
        #[doc = concat!("A ", $what, ": 1 to ", $max, ".")]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "u32")]
        pub struct $name($int);

        impl $name {
            pub fn get(self) -> $int {
                self.0
            }
        }

        impl TryFrom<u32> for $name {
            type Error = Invalid;

            fn try_from(number: u32) -> Result<Self, Invalid> {
                match number {
                    1..=$max => Ok(Self(number as $int)),
                    _ => Err(Invalid(format!("{number} is not a {}: use 1 to {}", $what, $max))),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

bounded!(VlanTag(u16), "VLAN tag", 4094);
bounded!(Vni(u32), "VNI", 16777215);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum Segment {
    Local,
    Flat { physnet: Physnet },
    Vlan { physnet: Physnet, tag: VlanTag },
    Vxlan { vni: Vni },
    Geneve { vni: Vni },
}

impl Segment {
    pub fn network_type(&self) -> NetworkType {
        match self {
            Self::Local => NetworkType::Local,
            Self::Flat { .. } => NetworkType::Flat,
            Self::Vlan { .. } => NetworkType::Vlan,
            Self::Vxlan { .. } => NetworkType::Vxlan,
            Self::Geneve { .. } => NetworkType::Geneve,
        }
    }

    pub fn physnet(&self) -> Option<&Physnet> {
        match self {
            Self::Flat { physnet } | Self::Vlan { physnet, .. } => Some(physnet),
            Self::Local | Self::Vxlan { .. } | Self::Geneve { .. } => None,
        }
    }

    /// The VLAN tag or the VNI.
    pub fn segmentation_id(&self) -> Option<u32> {
        match self {
            Self::Vlan { tag, .. } => Some(tag.get().into()),
            Self::Vxlan { vni } | Self::Geneve { vni } => Some(vni.get()),
            Self::Local | Self::Flat { .. } => None,
        }
    }
}
