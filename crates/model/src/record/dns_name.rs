//! The outbox for Designate: the name of a port or a floating IP, and what Designate has yet to hear of it.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{DnsNameId, Meta, ProjectId, Text, Uuid};

/// It has the project of its port or floating IP, and outlives that until Designate has forgotten it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DnsName {
    pub id: DnsNameId,
    pub meta: Meta,
    /// What Designate should have.
    pub wanted: Option<DnsRecords>,
    /// What it may still have, and should not.
    pub stale: Vec<DnsRecords>,
    /// Whether Designate has answered for all of that.
    pub is_sent: bool,
    /// Why Designate refused `wanted`, for good.
    pub refusal: Option<String>,
    /// Whether Neutron published it first. Its record sets do not say whose they are.
    #[serde(default, skip_serializing_if = "crate::is_unset")]
    pub is_inherited: bool,
}

/// The address records of one name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DnsRecords {
    /// With its zone, and a final dot.
    pub name: Text,
    pub zone: Text,
    /// The `dns_domain` that the zone comes from, with its keywords.
    pub domain: Text,
    pub ips: BTreeSet<IpAddr>,
    /// Those of them that get a PTR record.
    pub reversed: BTreeSet<IpAddr>,
}

impl DnsNameId {
    /// Of the name of a port or floating IP. The store keeps one record for each id, whatever its kind.
    pub fn of(owner: Uuid) -> Self {
        Self(Uuid::from_u128(!owner.as_u128()))
    }

    /// The port or floating IP that has or had the name.
    pub fn owner(self) -> Uuid {
        Uuid::from_u128(!self.0.as_u128())
    }
}

indexes!(DnsNameIndexes for DnsName as name {
    unsent: ProjectId = (!name.is_sent).then(|| name.meta.project.clone());
    refused: () = name.refusal.as_ref().map(drop);
});
