//! A live migration, as far as the network knows of it.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::{Binding, Host, Port, Uuid};

/// Lasts from when `migrating_to` is set until one of the two bindings goes. Activation does not end it,
/// because with post-copy that may come before the guest has left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LiveMigration {
    pub from: Host,
    pub to: Host,
    /// `migrating_to` made the destination's binding, so clearing it removes that binding too.
    pub made_binding: bool,
    /// Present if both hosts' agents can pass on the frames that arrive while the guest is paused.
    pub handover: Option<Handover>,
    /// It is between a Linux bridge and OVN, which does not yet send the guest's frames to both.
    #[serde(default, skip_serializing_if = "super::is_unset")]
    pub awaits_ovn: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    /// Where the source's agent listens.
    pub source: SocketAddr,
    /// Random, and shown to those two agents alone.
    pub secret: Uuid,
    /// The destination's agent has yet to say that it keeps stale frames out of the new tap.
    #[serde(default, skip_serializing_if = "super::is_unset")]
    pub awaits_gate: bool,
}

impl Port {
    /// The binding that a migration is bound for, until it is activated.
    pub fn destination(&self) -> Option<&Binding> {
        let migration = self.migration.as_ref()?;
        self.inactive_bindings.iter().find(|binding| binding.host == migration.to)
    }
}
