//! Adding prefixes to a subnet pool and taking them out, and bringing in subnets that exist.

use baryon_model::{IpNet, Network, NetworkId, Subnet, SubnetPool, SubnetPoolId};

use super::pool::{Changes, MAX_PREFIXES, covers};
use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::{Context, Managed, Result, address_scope};

pub(crate) fn add(cx: &mut Context, id: SubnetPoolId, prefixes: Vec<IpNet>) -> Result<()> {
    let pool = SubnetPool::clone(&*cx.find(id)?);
    let prefixes = Some([prefixes, pool.prefixes.clone()].concat());
    SubnetPool::update(cx, pool, Changes { prefixes, ..Changes::default() })
}

pub(crate) fn remove(cx: &mut Context, id: SubnetPoolId, prefixes: Vec<IpNet>) -> Result<()> {
    let pool = cx.find::<SubnetPool>(id)?;
    let mut holes = IpNet::aggregate(&prefixes);
    holes.retain(|hole| hole.max_prefix_len() == pool.ip_version.bits());
    if let Some(used) = holes.iter().find(|hole| !cx.subnets.index.taken.is_free(&id, **hole)) {
        refuse!(Invalid "IllegalSubnetPoolPrefixUpdate", "A subnet has addresses of {used}.");
    }
    let (mut left, mut waiting) = (Vec::new(), Vec::from_iter(pool.prefixes.iter().rev().copied()));
    while let Some(prefix) = waiting.pop() {
        let next_hole = holes.get(holes.partition_point(|hole| hole.network() < prefix.network()));
        if covers(&holes, prefix) {
            continue;
        } else if next_hole.is_some_and(|hole| prefix.contains(hole)) {
            waiting.extend(prefix.subnets(prefix.prefix_len() + 1).into_iter().flatten());
        } else if left.len() < MAX_PREFIXES.max(pool.prefixes.len()) {
            left.push(prefix);
        } else {
            invalid!("a subnet pool can have {MAX_PREFIXES} prefixes, and this would split it into more");
        }
    }
    left.sort();
    cx.edit::<SubnetPool>(id, |pool| pool.prefixes = left);
    Ok(())
}

/// Moves the network's subnets of the pool's IP version into the pool, which grows to hold them.
pub(crate) fn onboard(cx: &mut Context, id: SubnetPoolId, network: NetworkId) -> Result<()> {
    let (pool, network) = (cx.find::<SubnetPool>(id)?, cx.find_own::<Network>(network)?);
    let subnets = ids(cx.subnets.by_version((network.id, pool.ip_version)));
    let prefixes = Vec::from_iter(subnets.iter().map(|&subnet| cx.subnets[subnet].cidr));
    if let Some(taken) = prefixes.iter().find(|prefix| !cx.subnets.index.taken.is_free(&id, **prefix)) {
        refuse!(Invalid "IllegalSubnetPoolUpdate", "{taken} overlaps with a subnet that is in pool {id} already.");
    }
    add(cx, id, prefixes)?;
    subnets.into_iter().for_each(|subnet| cx.edit::<Subnet>(subnet, |subnet| subnet.subnet_pool = Some(id)));
    address_scope::ensure_routers_follow(cx, id)
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_pool_takes_in_a_networks_subnets_and_gives_up_only_what_is_free() {
        let mut cloud = Cloud::new("linuxbridge");
        let pool = cloud.create("SubnetPool", json!({"prefixes": ["10.0.0.0/22"]}));
        let (network, _) = cloud.network("10.9.0.0/24", json!({}));
        cloud.run(json!({"OnboardSubnets": [pool, network]})).unwrap();
        let remove = |prefix| json!({"RemovePrefixes": [pool, [prefix]]});
        cloud.assert_refused(remove("10.9.0.0/25"), "Invalid IllegalSubnetPoolPrefixUpdate");
        cloud.run(remove("10.0.1.0/24")).unwrap();
        let prefixes = &cloud.snapshot.subnet_pools[pool.into()].prefixes;
        assert_eq!(json!(prefixes), json!(["10.0.0.0/24", "10.0.2.0/23", "10.9.0.0/24"]));
    }
}
