//! Subnets, and the pools that their prefixes can come from.

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::is_unset;
use crate::index::indexes;
use crate::{
    AddressScopeId, IpNet, IpRange, IpVersion, Ipv6Mode, Meta, NetworkId, Route, SegmentId, SubnetId,
    SubnetPoolId, Table, Text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subnet {
    pub id: SubnetId,
    pub meta: Meta,
    pub network: NetworkId,
    pub cidr: IpNet,
    pub gateway: Option<IpAddr>,
    pub allocation_pools: Vec<IpRange>,
    pub dhcp: bool,
    pub dns_servers: Vec<IpAddr>,
    pub routes: Vec<Route>,
    pub address_mode: Option<Ipv6Mode>,
    pub ra_mode: Option<Ipv6Mode>,
    pub subnet_pool: Option<SubnetPoolId>,
    /// Set on all of a routed provider network's subnets, and on no others.
    pub segment: Option<SegmentId>,
    /// The `device_owner`s that may have its addresses. Empty for any.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub service_types: Vec<Text>,
    /// Whether its addresses go to Designate, whatever the network.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub dns_publish: bool,
    /// `dns_servers` as the user wrote them, if that is not their usual spelling.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub dns_spellings: Vec<Text>,
}

impl Subnet {
    pub fn ip_version(&self) -> IpVersion {
        IpVersion::of(self.cidr.addr())
    }

    pub fn serves(&self, device_owner: &str) -> bool {
        self.service_types.is_empty() || self.service_types.iter().any(|it| it == device_owner)
    }

    /// Whether each port's address follows from its MAC.
    pub fn is_autoconfigured(&self) -> bool {
        self.address_mode.or(self.ra_mode).is_some_and(Ipv6Mode::is_autoconfigured)
    }
}

indexes!(SubnetIndexes for Subnet as subnet {
    by_network: NetworkId = [subnet.network];
    by_segment: SegmentId = subnet.segment;
    by_subnet_pool: SubnetPoolId = subnet.subnet_pool;
    by_prefix: (NetworkId, IpNet) = [(subnet.network, subnet.cidr)];
    by_version: (NetworkId, IpVersion) = [(subnet.network, subnet.ip_version())];
} runs {
    taken: SubnetPoolId = subnet.subnet_pool.map(|pool| (pool, subnet.cidr));
});

impl Table<Subnet> {
    /// A subnet of the network that has an address in common with the prefix.
    pub fn overlapping(&self, network: NetworkId, prefix: IpNet) -> Option<&Arc<Subnet>> {
        // A network's subnets do not overlap, so only the last one that starts early enough can reach far enough.
        let &((found, cidr), id) = self.index.by_prefix.last_up_to((network, prefix.broadcast().into()))?;
        let overlaps = found == network && (cidr.contains(&prefix) || prefix.contains(&cidr));
        self.get(id.into()).filter(|_| overlaps)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubnetPool {
    pub id: SubnetPoolId,
    pub meta: Meta,
    pub ip_version: IpVersion,
    /// Merged and in order.
    pub prefixes: Vec<IpNet>,
    pub min_prefix_len: u8,
    pub default_prefix_len: u8,
    pub max_prefix_len: u8,
    /// What one project may take: addresses for IPv4, /64s for IPv6.
    pub quota: Option<u64>,
    pub shared: bool,
    pub is_default: bool,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub address_scope: Option<AddressScopeId>,
}

indexes!(SubnetPoolIndexes for SubnetPool as pool {
    by_default: IpVersion = pool.is_default.then_some(pool.ip_version);
    by_address_scope: AddressScopeId = pool.address_scope;
    by_shared: () = pool.shared.then_some(());
} runs {
    scoped: AddressScopeId = pool.address_scope.into_iter().flat_map(|scope| pool.prefixes.iter().map(move |&it| (scope, it)));
});
