//! The credentials with which agents and external drivers dial the server.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{CredentialId, Meta, Text};

/// `meta.name` is the agent's host or the driver's name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub id: CredentialId,
    pub meta: Meta,
    pub role: CredentialRole,
    /// The token's SHA-256, in hexadecimal. The token itself is shown once and kept nowhere.
    pub digest: Text,
    /// Its holder may not offer the host for routers.
    #[serde(default, skip_serializing_if = "super::is_unset")]
    pub no_routers: bool,
}

crate::words!(CredentialRole { Agent = "agent", Driver = "driver" });

indexes!(CredentialIndexes for Credential as credential {
    by_digest: Text = [credential.digest.clone()];
});
