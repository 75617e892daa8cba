//! The HA routers whose elections the agent asks the elector to take part in.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use baryon_host_kernel::{Context, Result};
use baryon_model::RouterId;
use baryon_protocol::host::Election;
use serde::{Deserialize, Serialize};

use crate::external_link::ExternalLink;
use crate::state_dir;

const FILE: &str = "roster.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HaGroups {
    #[serde(rename = "setup")]
    pub settings: ElectorSettings,
    pub elections: BTreeMap<RouterId, Election>,
    /// Of those routers that have one to watch.
    #[serde(default)]
    pub external_links: BTreeMap<RouterId, ExternalLink>,
}

/// An elector ends when this changes, and the agent starts one that suits it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ElectorSettings {
    /// Baryon's own.
    pub version: String,
    pub election_ip: Option<IpAddr>,
    /// How long the other hosts should bear this one's silence.
    #[serde(default)]
    pub dead_interval: Duration,
}

impl HaGroups {
    /// Absent if there is none that this version can read.
    pub fn load() -> Option<Self> {
        serde_json::from_str(&state_dir::read(FILE)).ok()
    }

    pub fn save(&self) -> Result<()> {
        state_dir::replace(FILE, &serde_json::to_string(self).to(|| "encode the HA groups")?)
    }

    /// Differs after each change, and costs far less than [`load`](Self::load).
    pub fn stamp() -> Option<(u64, i64)> {
        fs::metadata(state_dir::path(FILE)).ok().map(|file| (file.ino(), file.mtime_nsec()))
    }
}
