//! What a project has at most one of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Kind, Meta, NetworkId, QuotaId, RouterId, TopologyId};

/// The limits that differ from the configured ones. A negative limit is no limit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    pub id: QuotaId,
    pub meta: Meta,
    pub limits: BTreeMap<Kind, i64>,
}

indexes!(Quota has none);

/// The network and router that were made for a project that asked for "any network".
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Topology {
    pub id: TopologyId,
    pub meta: Meta,
    pub network: NetworkId,
    pub router: Option<RouterId>,
}

indexes!(TopologyIndexes for Topology as topology {
    by_network: NetworkId = [topology.network];
    by_router: RouterId = topology.router;
});
