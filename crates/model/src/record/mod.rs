//! The records, each with its indexes. Their JSON is the newest stored format, and `store` converts the older ones.
//!
//! An unknown field is an error: a server must never drop silently what a newer one wrote.

mod address_scope;
mod agent;
mod binding;
mod conversion;
mod credential;
mod details;
mod dns_name;
mod external_port;
mod flavor;
mod floating_ip;
mod group_defaults;
mod import;
mod migration;
mod needs;
mod network;
mod nova_event;
mod pending;
mod port;
mod profile;
mod project;
mod qos;
mod rbac;
mod router;
mod security;
mod segment_range;
mod software;
mod subnet;
mod trunk;

use std::collections::BTreeSet;

pub use address_scope::*;
pub use agent::*;
pub use binding::*;
pub use conversion::*;
pub use credential::*;
pub use details::*;
pub use dns_name::*;
pub use flavor::*;
pub use floating_ip::*;
pub use group_defaults::*;
pub use import::*;
pub use migration::*;
pub use network::*;
pub use nova_event::*;
pub use pending::*;
pub use port::*;
pub use profile::*;
pub use project::*;
pub use qos::*;
pub use rbac::*;
pub use router::*;
pub use security::*;
pub use segment_range::*;
use serde::{Deserialize, Serialize};
pub use software::*;
pub use subnet::*;
pub use trunk::*;

use crate::{ProjectId, Text};

/// A later field is left out while it is unset, so that a record or a message reads as it did before that field.
pub fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Seconds since 1970, in UTC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

/// What every record has. The transaction keeps the times and the revision number.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Meta {
    /// Empty for what belongs to the cloud itself.
    pub project: ProjectId,
    pub name: Text,
    pub description: Text,
    pub tags: BTreeSet<Text>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub revision: u64,
}

impl Meta {
    pub fn of(project: &str) -> Self {
        Self { project: project.into(), ..Self::default() }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }
}
