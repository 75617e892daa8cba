//! The port that reserves an address in each subnet with DHCP, for the services on each guest's own host.

use std::collections::{HashMap, HashSet};

use baryon_model::{FixedIp, Meta, NetworkId, Port, Role};

use crate::context::ids;
use crate::error::refuse;
use crate::{Context, Result, ipam};

/// Creates, readdresses or removes the network's service port, to match its subnets. An imported network may have
/// several, of which only the first gets new addresses.
pub(crate) fn sync(cx: &mut Context, network: NetworkId) -> Result<()> {
    let mut subnets = ipam::subnets_of(cx, network);
    subnets.retain(|subnet| subnet.dhcp);
    let served = HashSet::<_>::from_iter(subnets.iter().map(|subnet| subnet.id));
    for id in ids(cx.ports.serving_on(network)) {
        if served.is_empty() {
            super::remove(cx, id);
        } else {
            cx.edit::<Port>(id, |port| port.fixed_ips.retain(|fixed| served.contains(&fixed.subnet)));
        }
    }
    let first = cx.ports.serving_on(network).next().map(|port| Port::clone(port));
    let mut port = match first {
        Some(port) => port,
        None if served.is_empty() => return Ok(()),
        None => {
            let meta = Meta::of(&cx.networks[network].meta.project);
            super::blank(cx, meta, network, Role::Service)?
        }
    };
    let held = HashMap::<_, _>::from_iter(port.fixed_ips.iter().map(|fixed| (fixed.subnet, fixed.ip)));
    let others = cx.ports.serving_on(network).skip(1).flat_map(|other| &other.fixed_ips);
    let others = HashSet::<_>::from_iter(others.map(|fixed| fixed.subnet));
    for subnet in subnets.iter().filter(|it| held.contains_key(&it.id) || !others.contains(&it.id)) {
        let (held, implied) = (held.get(&subnet.id).copied(), ipam::implied_address(port.mac, subnet));
        if implied.is_some() && implied != held {
            ipam::assign_implied(cx, &mut port, subnet)?;
        } else if held.is_none() {
            let Some(ip) = ipam::free_address(cx, subnet, &[], 0) else {
                refuse!(
                    Conflict "IpAddressGenerationFailure",
                    "DHCP needs a free address in the allocation pools of {}: widen them, or turn DHCP off.", subnet.cidr
                );
            };
            port.fixed_ips.push(FixedIp { ip, subnet: subnet.id });
        }
    }
    cx.put(port);
    Ok(())
}
