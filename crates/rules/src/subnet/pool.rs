//! Subnet pools: prefixes that subnets are cut from, so that no two overlap.

use std::cmp::Reverse;
use std::sync::Arc;

use baryon_model::{
    Access, AddressScopeId, IpNet, IpRange, IpVersion, Kind, Meta, Snapshot, SubnetPool, SubnetPoolId, Uuid,
};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::{Context, Managed, Result, address_scope, rbac, set};

/// Counted after neighbours are merged.
pub(super) const MAX_PREFIXES: usize = 1000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    #[serde(default)]
    pub shared: bool,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub prefixes: Option<Vec<IpNet>>,
    pub min_prefixlen: Option<u8>,
    pub default_prefixlen: Option<u8>,
    pub max_prefixlen: Option<u8>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub default_quota: Option<Option<u64>>,
    pub is_default: Option<bool>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub address_scope_id: Option<Option<AddressScopeId>>,
}

impl Managed for SubnetPool {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, New { shared, changes }: New) -> Result<SubnetPoolId> {
        let Some(first) = changes.prefixes.iter().flatten().next() else {
            refuse!(Invalid "EmptySubnetPoolPrefixList", "A subnet pool needs at least one prefix.");
        };
        let ip_version = IpVersion::of(first.addr());
        let min_prefix_len =
            changes.min_prefixlen.unwrap_or(if ip_version == IpVersion::V4 { 8 } else { 64 });
        let id = cx.new_id::<Self>();
        let pool = Self {
            id,
            meta,
            ip_version,
            prefixes: Vec::new(),
            min_prefix_len,
            default_prefix_len: min_prefix_len,
            max_prefix_len: ip_version.bits(),
            quota: None,
            shared,
            is_default: false,
            address_scope: None,
        };
        Self::update(cx, pool, changes)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut pool: Self, changes: Changes) -> Result<()> {
        if let Some(prefixes) = changes.prefixes {
            let prefixes = IpNet::aggregate(&prefixes);
            if prefixes.len() > MAX_PREFIXES.max(pool.prefixes.len()) {
                invalid!("a subnet pool can have {MAX_PREFIXES} prefixes");
            }
            if let Some(lost) = pool.prefixes.iter().find(|old| !covers(&prefixes, **old)) {
                refuse!(Invalid "IllegalSubnetPoolPrefixUpdate", "A subnet pool can only grow, and this drops {lost}.");
            }
            if prefixes.iter().any(|prefix| IpVersion::of(prefix.addr()) != pool.ip_version) {
                refuse!(Invalid "PrefixVersionMismatch", "A subnet pool's prefixes must be of one IP version.");
            }
            pool.prefixes = prefixes;
        }
        set(&mut pool.min_prefix_len, changes.min_prefixlen);
        set(&mut pool.default_prefix_len, changes.default_prefixlen);
        set(&mut pool.max_prefix_len, changes.max_prefixlen);
        set(&mut pool.quota, changes.default_quota);
        set(&mut pool.is_default, changes.is_default);
        let lengths =
            [1, pool.min_prefix_len, pool.default_prefix_len, pool.max_prefix_len, pool.ip_version.bits()];
        if !lengths.is_sorted() {
            refuse!(
                Invalid "IllegalSubnetPoolPrefixBounds",
                "min_prefixlen, default_prefixlen and max_prefixlen must rise from 1 to {}.", pool.ip_version.bits()
            );
        }
        if pool.is_default && cx.subnet_pools.by_default(pool.ip_version).any(|other| other.id != pool.id) {
            invalid!("there is already a default subnet pool for this IP version");
        }
        set(&mut pool.address_scope, changes.address_scope_id);
        address_scope::store_pool(cx, pool)
    }

    fn delete(cx: &mut Context, pool: &Self) -> Result<()> {
        if cx.subnets.index.by_subnet_pool.contains(pool.id) {
            refuse!(Invalid "SubnetPoolDeleteError", "Subnet pool {} still has subnets.", pool.id);
        }
        rbac::forget(cx, pool.id.0);
        cx.remove::<Self>(pool.id);
        Ok(())
    }

    fn is_open_to(&self, snapshot: &Snapshot, project: &str) -> bool {
        self.shared || snapshot.rbac_policies.grants(self.id, Access::Shared, project)
    }

    fn open_to(snapshot: &Snapshot, project: &str) -> Vec<Uuid> {
        let granted = snapshot.rbac_policies.granted_to(Kind::SubnetPool, project);
        snapshot.subnet_pools.index.by_shared.ids(()).chain(granted).collect()
    }
}

/// A new subnet's prefix, and the pool that it comes from.
pub(super) fn choose_prefix(
    cx: &Context,
    project: &str,
    new: &super::New,
) -> Result<(IpNet, Option<SubnetPoolId>)> {
    let cidr = new.cidr.map(|cidr| cidr.trunc());
    if let Some(cidr) = cidr.filter(|cidr| IpVersion::of(cidr.addr()) != new.ip_version) {
        invalid!("{cidr} is not of IP version {}", u8::from(new.ip_version));
    }
    let pool = match (named_pool(cx, new)?, cidr) {
        (_, Some(_)) if new.prefixlen.is_some() => {
            refuse!(Invalid "BadRequest", "Give cidr or prefixlen, not both.")
        }
        (Some(_), None) if new.changes.allocation_pools.is_some() => {
            refuse!(Invalid "BadRequest", "allocation_pools need a cidr.")
        }
        (Some(pool), _) if pool.ip_version == new.ip_version => pool,
        (Some(pool), _) => {
            refuse!(Invalid "BadRequest", "Subnet pool {} is of the other IP version.", pool.id)
        }
        (None, Some(cidr)) => return Ok((cidr, None)),
        (None, None) => refuse!(Invalid "BadRequest", "A subnet needs a cidr or a subnet pool."),
    };
    let len = cidr.map(|cidr| cidr.prefix_len()).or(new.prefixlen).unwrap_or(pool.default_prefix_len);
    if len < pool.min_prefix_len {
        refuse!(Invalid "MinPrefixSubnetAllocationError", "The pool's shortest prefix length is {}.", pool.min_prefix_len);
    }
    if len > pool.max_prefix_len {
        refuse!(Invalid "MaxPrefixSubnetAllocationError", "The pool's longest prefix length is {}.", pool.max_prefix_len);
    }
    check_quota(cx, &pool, project, len)?;

    let found = match cidr {
        Some(cidr) => {
            (covers(&pool.prefixes, cidr) && cx.subnets.index.taken.is_free(&pool.id, cidr)).then_some(cidr)
        }
        // The smallest block that fits, which keeps the large ones whole.
        None => (pool.prefixes.iter().flat_map(|prefix| free_blocks(cx, &pool, *prefix)))
            .filter(|block| block.prefix_len() <= len)
            .min_by_key(|block| Reverse(block.prefix_len()))
            .and_then(|block| IpNet::new(block.network(), len).ok()),
    };
    match found {
        Some(cidr) => Ok((cidr, Some(pool.id))),
        None => refuse!(Conflict "SubnetAllocationError", "Subnet pool {} has no such /{len} free.", pool.id),
    }
}

fn named_pool(cx: &Context, new: &super::New) -> Result<Option<Arc<SubnetPool>>> {
    match (new.subnetpool_id, new.use_default_subnetpool) {
        (Some(_), true) => {
            refuse!(Invalid "BadRequest", "Give subnetpool_id or use_default_subnetpool, not both.")
        }
        (Some(id), false) => cx.find(id).map(Some),
        (None, false) => Ok(None),
        (None, true) => match cx.subnet_pools.by_default(new.ip_version).next() {
            Some(pool) => Ok(Some(pool.clone())),
            None => refuse!(Invalid "BadRequest", "There is no default subnet pool for this IP version."),
        },
    }
}

fn check_quota(cx: &Context, pool: &SubnetPool, project: &str, len: u8) -> Result<()> {
    let Some(quota) = pool.quota.filter(|quota| *quota > 0) else { return Ok(()) };
    let unit: i32 = if pool.ip_version == IpVersion::V4 { 32 } else { 64 };
    let size = |len: u8| 2f64.powi(unit - i32::from(len));
    let own = cx.subnets.by_project(project.into()).filter(|subnet| subnet.subnet_pool == Some(pool.id));
    if own.map(|subnet| size(subnet.cidr.prefix_len())).sum::<f64>() + size(len) > quota as f64 {
        refuse!(Conflict "SubnetPoolQuotaExceeded", "The project has used up its share of subnet pool {}.", pool.id);
    }
    Ok(())
}

/// Whether one of `prefixes`, which are merged and in order, holds all of `part`.
pub(super) fn covers(prefixes: &[IpNet], part: IpNet) -> bool {
    let early_enough = &prefixes[..prefixes.partition_point(|prefix| prefix.network() <= part.network())];
    early_enough.last().is_some_and(|prefix| prefix.contains(&part))
}

/// The largest prefixes in `within` that no subnet of the pool touches, in order. Subnets that lie side by side cost
/// one look-up together, and taking from the smallest block keeps them so.
fn free_blocks<'a>(cx: &'a Context, pool: &'a SubnetPool, within: IpNet) -> impl Iterator<Item = IpNet> + 'a {
    let [first, last] = [within.network(), within.broadcast()].map(IpRange::number);
    cx.subnets.index.taken.gaps(&pool.id, first, last).flat_map(|(start, end)| {
        let range = IpRange { start: pool.ip_version.address(start), end: pool.ip_version.address(end) };
        range.prefixes()
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_subnet_pool_gives_from_its_smallest_free_block() {
        let mut cloud = Cloud::new("linuxbridge");
        let pool = cloud.create("SubnetPool", json!({"prefixes": ["10.0.0.0/22", "10.1.0.0/24"]}));
        let network = cloud.create("Network", json!({}));
        let cut = |length: u8| {
            let subnet =
                json!({"network_id": network, "ip_version": 4, "subnetpool_id": pool, "prefixlen": length});
            let subnet = cloud.create("Subnet", subnet);
            cloud.snapshot.subnets[subnet.into()].cidr.to_string()
        };
        assert_eq!([25, 24, 26, 23].map(cut), ["10.1.0.0/25", "10.0.0.0/24", "10.1.0.128/26", "10.0.2.0/23"]);
    }
}
