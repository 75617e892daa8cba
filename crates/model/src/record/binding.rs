//! A port's place on a host, and who put it there.

use serde::{Deserialize, Serialize};

use crate::{Answer, Host, PendingBinding, Profile, Segment, Text, VifDetails};

/// A JSON object whose members are up to users or drivers.
pub type FreeForm = serde_json::Map<String, serde_json::Value>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// Empty while the port is on no host.
    pub host: Host,
    pub vnic_type: VnicType,
    pub profile: Profile,
    /// Differs from that of every earlier binding of the port, so that a late report counts for nothing.
    pub generation: u64,
    pub outcome: Outcome,
    pub wiring: WiringState,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Unbound,
    /// An external driver has yet to answer.
    Asking(Box<PendingBinding>),
    Failed(Vec<Refusal>),
    Bound(Box<Bound>),
}

/// Why a mechanism driver did not bind the port.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    pub driver: Text,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bound {
    pub vif_type: Text,
    /// The driver's part of `binding:vif_details`.
    pub details: VifDetails,
    pub connectivity: Connectivity,
    /// From the network's own segment down to the host. Never empty.
    pub levels: Vec<Level>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Level {
    pub driver: Text,
    pub segment: Segment,
}

/// What the back end last said about the binding.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WiringState {
    #[default]
    Unreported,
    Wired,
    /// With the reason.
    Down(String),
}

impl WiringState {
    /// The reason that every back end gives for a port that is not [enabled](crate::Snapshot::is_enabled).
    pub const DISABLED: &str = "the port or its network is administratively down";

    /// The back end has the port's device, and keeps it shut on purpose.
    pub fn is_disabled(&self) -> bool {
        matches!(self, Self::Down(reason) if reason == Self::DISABLED)
    }
}

crate::words! {
    /// What a mechanism driver's back end carries.
    #[derive(Default)]
    Connectivity {
        L2 = "l2",
        L3 = "l3",
        #[default]
        Legacy = "legacy",
    }
}

crate::words! {
    #[derive(Default)]
    VnicType {
        #[default]
        Normal = "normal",
        Direct = "direct",
        Macvtap = "macvtap",
        Baremetal = "baremetal",
        DirectPhysical = "direct-physical",
        VirtioForwarder = "virtio-forwarder",
        SmartNic = "smart-nic",
        Vdpa = "vdpa",
        AcceleratorDirect = "accelerator-direct",
        AcceleratorDirectPhysical = "accelerator-direct-physical",
        RemoteManaged = "remote-managed",
    }
}

impl Binding {
    pub fn bound(&self) -> Option<&Bound> {
        if let Outcome::Bound(bound) = &self.outcome { Some(bound) } else { None }
    }

    pub fn pending(&self) -> Option<&PendingBinding> {
        if let Outcome::Asking(pending) = &self.outcome { Some(pending) } else { None }
    }

    /// Empty unless it is bound.
    pub fn levels(&self) -> &[Level] {
        self.bound().map_or(&[], |bound| &bound.levels)
    }

    /// The segments that one driver has handed on to another.
    pub fn handed_on(&self) -> impl Iterator<Item = &Segment> {
        let answers = self.pending().into_iter().flat_map(|pending| &pending.answered);
        let offered =
            answers.filter_map(
                |(_, answer)| if let Answer::HandOn { next, .. } = answer { Some(next) } else { None },
            );
        self.levels().iter().skip(1).map(|level| &level.segment).chain(offered)
    }

    /// The level that reaches the host.
    pub fn bottom(&self) -> Option<&Level> {
        self.bound()?.levels.last()
    }

    /// Whether this driver has bound the level that reaches the host.
    pub fn is_carried_by(&self, driver: &str) -> bool {
        self.bottom().is_some_and(|level| level.driver == driver)
    }

    pub fn vif_type(&self) -> &str {
        match &self.outcome {
            Outcome::Unbound | Outcome::Asking(_) => "unbound",
            Outcome::Failed(_) => "binding_failed",
            Outcome::Bound(bound) => &bound.vif_type,
        }
    }

    /// Whether it is a NIC's virtual function that the host's switch controls, through a representor.
    pub fn is_offloaded(&self) -> bool {
        self.vnic_type == VnicType::Direct && self.profile.is_switchdev()
    }

    pub fn is_wired(&self) -> bool {
        self.wiring == WiringState::Wired
    }

    /// Whether the back end has done all that it should for the port.
    pub fn is_plugged(&self) -> bool {
        self.is_wired() || self.wiring.is_disabled()
    }
}
