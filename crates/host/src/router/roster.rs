//! The elections that the agent asks the elector to take part in.

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;

use baryon_model::RouterId;
use baryon_protocol::host::Election;
use serde::{Deserialize, Serialize};

use super::dossier;
use crate::{Context, Result};

const FILE: &str = "roster.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub setup: Setup,
    pub elections: BTreeMap<RouterId, Election>,
}

/// An elector ends when this changes, and the agent starts one that suits it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// Baryon's own.
    pub version: String,
    pub election_ip: Option<IpAddr>,
}

impl Roster {
    /// Absent if there is none that this version can read.
    pub fn load() -> Option<Self> {
        serde_json::from_str(&dossier::read(&dossier::path(FILE))).ok()
    }

    pub fn save(&self) -> Result<()> {
        dossier::replace(&dossier::path(FILE), &serde_json::to_string(self).to(|| "encode the roster")?)
    }

    /// Differs after each change, and costs far less than [`load`](Self::load).
    pub fn stamp() -> Option<(u64, i64)> {
        fs::metadata(dossier::path(FILE)).ok().map(|file| (file.ino(), file.mtime_nsec()))
    }
}
