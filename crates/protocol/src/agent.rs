//! What an agent tells the server. Both calls are `POST`s that carry `Authorization: Bearer <token>`.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use baryon_model::{Host, PortId, RouterId, Uuid};
pub use baryon_model::{LinuxBridge, Routed, Routing, Sriov};
use serde::{Deserialize, Serialize};

use crate::announcement::Announcement;
use crate::wire::{self, As};

/// Takes a [`Hello`], registers the agent and answers with the stream of its [plan](crate::host).
pub const WATCH_PATH: &str = "/baryon/agent/watch";

/// Takes a [`Report`] and answers 204 once it is durable.
pub const REPORT_PATH: &str = "/baryon/agent/report";

/// An agent reports at least this often, with nothing to say if need be.
pub const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// The protocol versions that the agent speaks.
    pub versions: Vec<u32>,
    #[serde(flatten)]
    pub announcement: Announcement,
    /// Must be the host that the token was issued for.
    pub host: Host,
    /// Present if the agent wires ports to Linux bridges.
    #[serde(default, with = "As::<Option<wire::LinuxBridge>>")]
    pub linux_bridge: Option<LinuxBridge>,
    /// Present if the host routes its guests' packets.
    #[serde(default, with = "As::<Option<wire::Routed>>")]
    pub routed: Option<Routed>,
    /// Present if the agent sets up SR-IOV functions.
    #[serde(default, with = "As::<Option<wire::Sriov>>")]
    pub sriov: Option<Sriov>,
    /// Present if the agent runs routers of the provider `linux`.
    #[serde(default, with = "As::<Option<wire::Routing>>")]
    pub routing: Option<Routing>,
    /// Present if the agent hands a migrating guest's frames over: where another agent can ask for them.
    pub handover: Option<SocketAddr>,
    /// Present if the agent plugs taps into OVN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ovn_taps: Option<OvnTaps>,
}

/// What changed since the last report. After each `synced`, an agent reports everything once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub ports: Vec<PortReport>,
    pub routers: Vec<RouterReport>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<GateReport>,
    /// The agent is about to end, and shows as dead from now on.
    #[serde(skip_serializing_if = "baryon_model::is_unset")]
    pub stopping: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OvnTaps {
    /// Present if it can join the Linux bridges' overlays too.
    pub local_ip: Option<IpAddr>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PortReport {
    pub id: PortId,
    /// Copied from the plan. A report on an earlier binding counts for nothing.
    pub generation: u64,
    #[serde(flatten)]
    pub state: PortState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum PortState {
    /// In its bridge, behind its firewall, and up.
    Wired,
    Down {
        reason: String,
    },
}

/// The destination of a migration is ready for the guest: no stale frame gets into the port's tap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateReport {
    pub id: PortId,
    /// That of the plan's handover.
    pub secret: Uuid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RouterReport {
    pub id: RouterId,
    #[serde(flatten)]
    pub state: RouterState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum RouterState {
    Active,
    Standby,
    Failed { reason: String },
}
