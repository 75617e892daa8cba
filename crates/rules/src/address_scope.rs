//! Address scopes, and which subnet pools can be in one.

use std::collections::BTreeSet;

use baryon_model::{
    Access, AddressScope, AddressScopeId, Capability, IpVersion, Meta, RbacPolicy, SubnetPool, SubnetPoolId,
};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Context, Managed, Result, capability, rbac};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub ip_version: IpVersion,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub shared: Option<bool>,
}

impl Managed for AddressScope {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, New { ip_version, changes }: New) -> Result<AddressScopeId> {
        let id = cx.new_id::<Self>();
        let scope = Self { id, meta, ip_version };
        cx.put(scope.clone());
        Self::update(cx, scope, changes).map(|()| id)
    }

    fn update(cx: &mut Context, scope: Self, Changes { shared }: Changes) -> Result<()> {
        if shared == Some(false) && cx.rbac_policies.grants(scope.id, Access::Shared, RbacPolicy::EVERYONE) {
            refuse!(Invalid "AddressScopeUpdateError", "Address scope {} is shared: delete its RBAC policy to end that.", scope.id);
        }
        rbac::set_open(cx, &scope, Access::Shared, shared)?;
        cx.put(scope);
        Ok(())
    }

    fn delete(cx: &mut Context, scope: &Self) -> Result<()> {
        if cx.subnet_pools.index.by_address_scope.contains(scope.id) {
            refuse!(Conflict "AddressScopeInUse", "Address scope {} still has subnet pools.", scope.id);
        }
        rbac::forget(cx, scope.id.0);
        cx.remove::<Self>(scope.id);
        Ok(())
    }
}

/// Stores a pool, if it fits the scope that it names.
pub(crate) fn store_pool(cx: &mut Context, pool: SubnetPool) -> Result<()> {
    let old = cx.subnet_pools.get(pool.id).cloned();
    let old_scope = old.as_ref().and_then(|old| old.address_scope);
    if let Some(scope) = old_scope.filter(|&scope| !cx.caller.owns(&*cx.address_scopes[scope])) {
        refuse!(Invalid "IllegalSubnetPoolUpdate", "The pool is in address scope {scope}, whose owner alone can change it.");
    }
    let is_moved = old_scope != pool.address_scope;
    if is_moved {
        ensure_has_networks_to_itself(cx, &pool)?;
    }
    if let Some(id) =
        pool.address_scope.filter(|_| is_moved || old.is_some_and(|old| old.prefixes != pool.prefixes))
    {
        if cx.find::<AddressScope>(id)?.ip_version != pool.ip_version {
            refuse!(Invalid "IllegalSubnetPoolIpVersionAssociationToAddressScope", "Address scope {id} is of the other IP version.");
        }
        // Outside the scope for a moment, so that it does not overlap with itself.
        cx.put(SubnetPool { address_scope: None, ..pool.clone() });
        if let Some(taken) =
            pool.prefixes.iter().find(|prefix| !cx.subnet_pools.index.scoped.is_free(&id, **prefix))
        {
            refuse!(Conflict "AddressScopePrefixConflict", "{taken} overlaps with another pool of address scope {id}.");
        }
    }
    let id = pool.id;
    cx.put(pool);
    if is_moved { ensure_routers_follow(cx, id) } else { Ok(()) }
}

/// A network is in one scope for each IP version, so a pool that shares one with another pool cannot move.
fn ensure_has_networks_to_itself(cx: &Context, pool: &SubnetPool) -> Result<()> {
    let networks = BTreeSet::from_iter(cx.subnets.by_subnet_pool(pool.id).map(|subnet| subnet.network));
    let mut neighbours =
        networks.into_iter().flat_map(|network| cx.subnets.by_version((network, pool.ip_version)));
    if neighbours.any(|subnet| subnet.subnet_pool != Some(pool.id)) {
        refuse!(Invalid "NetworkAddressScopeAffinityError", "A network has subnets of this pool and of another, which share a scope.");
    }
    Ok(())
}

pub(crate) fn ensure_routers_follow(cx: &Context, pool: SubnetPoolId) -> Result<()> {
    let mut ports = cx.router_ports_in(pool).filter(|_| cx.subnet_pools[pool].address_scope.is_some());
    ports.try_for_each(|port| capability::ensure_bindings_have(cx, port, Capability::AddressScopes))
}
