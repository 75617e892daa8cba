//! Address scopes: subnet pools whose prefixes never overlap, so that routers need not translate among them.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{AddressScopeId, IpVersion, Meta, NetworkId, Port, Snapshot, Subnet, SubnetPoolId};

/// Whether it is shared is told by its [`RbacPolicy`](crate::RbacPolicy) records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddressScope {
    pub id: AddressScopeId,
    pub meta: Meta,
    pub ip_version: IpVersion,
}

indexes!(AddressScope has none);

impl Snapshot {
    pub fn scope_of(&self, subnet: &Subnet) -> Option<AddressScopeId> {
        self.subnet_pools.get(subnet.subnet_pool?)?.address_scope
    }

    /// A network's subnets of one IP version are all in the same scope.
    pub fn scope_of_network(&self, network: NetworkId, version: IpVersion) -> Option<AddressScopeId> {
        self.scope_of(self.subnets.by_version((network, version)).next()?)
    }

    /// The routers' ports that a change of the pool's scope concerns.
    pub fn router_ports_in(&self, pool: SubnetPoolId) -> impl Iterator<Item = &Port> {
        let networks = self.subnets.by_subnet_pool(pool).map(|subnet| subnet.network);
        let networks = std::collections::BTreeSet::from_iter(networks);
        networks.into_iter().flat_map(|network| self.ports.routing_on(network)).map(|port| &**port)
    }
}
