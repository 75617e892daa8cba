//! Flavors, which users choose, and the service profiles through which operators tie them to drivers.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{FlavorId, Meta, ServiceProfileId, Text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flavor {
    pub id: FlavorId,
    pub meta: Meta,
    pub service_type: Text,
    pub enabled: bool,
    /// In the order in which they were added. The first that is enabled serves new routers.
    pub profiles: Vec<ServiceProfileId>,
}

indexes!(FlavorIndexes for Flavor as flavor {
    by_profile: ServiceProfileId = flavor.profiles.iter().copied();
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceProfile {
    pub id: ServiceProfileId,
    pub meta: Meta,
    /// The last field of a `service_provider`, or empty.
    pub driver: Text,
    /// Any text. An external driver gets it with each router.
    pub metainfo: Text,
    pub enabled: bool,
}

indexes!(ServiceProfile has none);
