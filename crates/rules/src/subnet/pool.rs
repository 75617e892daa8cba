//! Subnet pools: prefixes that subnets are cut from, so that no two overlap.

use std::sync::Arc;

use baryon_model::{IpNet, IpRange, IpVersion, Meta, Snapshot, SubnetPool, SubnetPoolId, Uuid};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::{Context, Managed, Result, set};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct New {
    #[serde(default)]
    pub shared: bool,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Changes {
    pub prefixes: Option<Vec<IpNet>>,
    pub min_prefixlen: Option<u8>,
    pub default_prefixlen: Option<u8>,
    pub max_prefixlen: Option<u8>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub default_quota: Option<Option<u64>>,
    pub is_default: Option<bool>,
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
        };
        Self::update(cx, pool, changes)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut pool: Self, changes: Changes) -> Result<()> {
        if let Some(prefixes) = changes.prefixes {
            if prefixes.iter().any(|prefix| IpVersion::of(prefix.addr()) != pool.ip_version) {
                refuse!(Invalid "PrefixVersionMismatch", "A subnet pool's prefixes must be of one IP version.");
            }
            let prefixes = IpNet::aggregate(&prefixes);
            if let Some(lost) =
                pool.prefixes.iter().find(|old| !prefixes.iter().any(|new| new.contains(*old)))
            {
                refuse!(Invalid "IllegalSubnetPoolPrefixUpdate", "A subnet pool can only grow, and this drops {lost}.");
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
        cx.put(pool);
        Ok(())
    }

    fn delete(cx: &mut Context, pool: &Self) -> Result<()> {
        if cx.subnets.index.by_subnet_pool.contains(pool.id) {
            refuse!(Invalid "SubnetPoolDeleteError", "Subnet pool {} still has subnets.", pool.id);
        }
        cx.remove::<Self>(pool.id);
        Ok(())
    }

    fn is_open_to(&self, _: &Snapshot, _: &str) -> bool {
        self.shared
    }

    fn open_to(snapshot: &Snapshot, _: &str) -> Vec<Uuid> {
        snapshot.subnet_pools.index.by_shared.ids(()).collect()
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
        (_, Some(_)) if new.prefixlen.is_some() => invalid!("give cidr or prefixlen, not both"),
        (Some(pool), _) if pool.ip_version == new.ip_version => pool,
        (Some(pool), _) => invalid!("subnet pool {} is of the other IP version", pool.id),
        (None, Some(cidr)) => return Ok((cidr, None)),
        (None, None) => invalid!("a subnet needs a cidr or a subnet pool"),
    };
    let len = cidr.map(|cidr| cidr.prefix_len()).or(new.prefixlen).unwrap_or(pool.default_prefix_len);
    if len < pool.min_prefix_len {
        refuse!(Invalid "MinPrefixSubnetAllocationError", "The pool's shortest prefix length is {}.", pool.min_prefix_len);
    }
    if len > pool.max_prefix_len {
        refuse!(Invalid "MaxPrefixSubnetAllocationError", "The pool's longest prefix length is {}.", pool.max_prefix_len);
    }
    check_quota(cx, &pool, project, len)?;

    let mut taken: Vec<IpRange> =
        cx.subnets.by_subnet_pool(pool.id).map(|subnet| subnet.cidr.into()).collect();
    taken.sort();
    let found = match cidr {
        Some(cidr) if pool.prefixes.iter().any(|prefix| prefix.contains(&cidr)) => {
            first_gap(cidr, len, &taken)
        }
        Some(_) => None,
        None => pool.prefixes.iter().find_map(|prefix| first_gap(*prefix, len, &taken)),
    };
    match found {
        Some(cidr) => Ok((cidr, Some(pool.id))),
        None => refuse!(Conflict "SubnetAllocationError", "Subnet pool {} has no such /{len} free.", pool.id),
    }
}

fn named_pool(cx: &Context, new: &super::New) -> Result<Option<Arc<SubnetPool>>> {
    match (new.subnetpool_id, new.use_default_subnetpool) {
        (Some(_), true) => invalid!("give subnetpool_id or use_default_subnetpool, not both"),
        (Some(id), false) => cx.find(id).map(Some),
        (None, false) => Ok(None),
        (None, true) => match cx.subnet_pools.by_default(new.ip_version).next() {
            Some(pool) => Ok(Some(pool.clone())),
            None => invalid!("there is no default subnet pool for this IP version"),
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

/// The lowest prefix of this length in `within` that touches none of `taken`, which is in order.
fn first_gap(within: IpNet, len: u8, taken: &[IpRange]) -> Option<IpNet> {
    let version = IpVersion::of(within.addr());
    let mut candidate = IpNet::new(within.network(), len).ok()?;
    for range in taken {
        if range.overlaps(&candidate.into()) {
            let next = IpRange::number(range.end.max(candidate.broadcast())).checked_add(1)?;
            if next > IpRange::number(within.broadcast()) {
                return None;
            }
            candidate = IpNet::new(version.address(next), len).ok()?;
        }
    }
    within.contains(&candidate).then_some(candidate)
}
