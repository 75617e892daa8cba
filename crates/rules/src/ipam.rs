//! IPAM: hands out IP and MAC addresses. Nothing here keeps state: an address is taken while a stored port has it.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use baryon_model::{FixedIp, IpNet, IpRange, IpVersion, Mac, NetworkId, Port, Role, Subnet, SubnetId};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::{Context, Result};

/// A search starts at a random one of a pool's first so many addresses. A freed address is then unlikely to
/// come back while neighbours still have it cached, and IPv6 addresses stay short.
const START_WINDOW: u128 = 1 << 16;

const MAX_FIXED_IPS: usize = 128;

/// One of a request's `fixed_ips`.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedIpRequest {
    pub subnet_id: Option<SubnetId>,
    pub ip_address: Option<IpAddr>,
}

impl From<FixedIp> for FixedIpRequest {
    fn from(fixed: FixedIp) -> Self {
        Self { subnet_id: Some(fixed.subnet), ip_address: Some(fixed.ip) }
    }
}

/// Gives a new port an IPv4 address and an IPv6 one, where its network has them, and each that its MAC implies.
pub(crate) fn assign_default(cx: &mut Context, port: &mut Port) -> Result<()> {
    assign_among(cx, port, &subnets_of(cx, port.network))
}

/// As [`assign_default`], from these subnets alone.
pub(crate) fn assign_among(cx: &mut Context, port: &mut Port, subnets: &[Arc<Subnet>]) -> Result<()> {
    let subnets = open_to(port, subnets)?;
    let (implied, pooled): (Vec<_>, Vec<_>) = subnets.iter().partition(|subnet| subnet.is_autoconfigured());
    for version in [IpVersion::V4, IpVersion::V6] {
        let choices: Vec<_> =
            pooled.iter().copied().filter(|subnet| subnet.ip_version() == version).cloned().collect();
        if !choices.is_empty() {
            assign_from_any(cx, port, &choices)?;
        }
    }
    implied.into_iter().try_for_each(|subnet| add_implied(cx, port, subnet))
}

/// Those that serve the port's `device_owner`, first those that name it. Fails if that leaves none of some.
pub(crate) fn open_to(port: &Port, subnets: &[Arc<Subnet>]) -> Result<Vec<Arc<Subnet>>> {
    let mut open = Vec::from_iter(subnets.iter().filter(|subnet| subnet.serves(&port.device_owner)).cloned());
    if open.is_empty() && !subnets.is_empty() {
        refuse!(
            Conflict "IpAddressGenerationFailureNoMatchingSubnet",
            "No subnet of network {} has '{}' among its service_types.", port.network, port.device_owner
        );
    }
    open.sort_by_key(|subnet| subnet.service_types.is_empty());
    Ok(open)
}

/// A new port that has named some addresses also gets those that its guest will give itself.
pub(crate) fn add_all_implied(cx: &Context, port: &mut Port) -> Result<()> {
    let is_interface = port.device_owner.starts_with("network:router_interface");
    let Some(first) = port.fixed_ips.first().filter(|_| !is_interface) else { return Ok(()) };
    let segment = cx.subnets[first.subnet].segment;
    let held = BTreeSet::from_iter(port.fixed_ips.iter().map(|fixed| fixed.subnet));
    for subnet in cx.subnets.by_version((port.network, IpVersion::V6)) {
        if subnet.segment == segment && subnet.serves(&port.device_owner) && !held.contains(&subnet.id) {
            add_implied(cx, port, subnet)?;
        }
    }
    Ok(())
}

/// Gives the port an address from the first of these subnets that has one left.
pub(crate) fn assign_from_any(cx: &mut Context, port: &mut Port, subnets: &[Arc<Subnet>]) -> Result<()> {
    for subnet in subnets {
        let offset = cx.random.random_range(0..START_WINDOW);
        if let Some(ip) = free_address(cx, subnet, &port.fixed_ips, offset) {
            port.fixed_ips.push(FixedIp { ip, subnet: subnet.id });
            return Ok(());
        }
    }
    refuse!(Conflict "IpAddressGenerationFailure", "No more IP addresses available on network {}.", port.network)
}

/// Makes the port's addresses what the requests ask for. It keeps those that it has wherever they fit a request.
pub(crate) fn assign(cx: &mut Context, port: &mut Port, requests: &[FixedIpRequest]) -> Result<()> {
    if requests.len() > MAX_FIXED_IPS {
        invalid!("a port can ask for {MAX_FIXED_IPS} fixed_ips");
    }
    let mut held = std::mem::take(&mut port.fixed_ips);
    // Chosen addresses go first, or an open request might take one of them.
    let (chosen, open): (Vec<&FixedIpRequest>, _) =
        requests.iter().partition(|request| request.ip_address.is_some());
    for request in chosen.into_iter().chain(open) {
        let subnet = subnet_for(cx, port.network, request)?;
        let fits =
            |fixed: &FixedIp| fixed.subnet == subnet.id && request.ip_address.is_none_or(|ip| ip == fixed.ip);
        match (held.iter().position(fits), request.ip_address) {
            (Some(index), _) => port.fixed_ips.push(held.remove(index)),
            _ if !subnet.serves(&port.device_owner)
                && !matches!(port.role, Role::Service | Role::RouterInterface(_)) =>
            {
                invalid!("subnet {} does not have '{}' among its service_types", subnet.id, port.device_owner)
            }
            (None, Some(ip)) => assign_chosen(cx, port, &subnet, ip)?,
            (None, None) if subnet.is_autoconfigured() => assign_implied(cx, port, &subnet)?,
            (None, None) => assign_from_any(cx, port, &[subnet])?,
        }
    }
    // The guest goes on using an address that its MAC implies, whatever the request says.
    if port.router().is_none() {
        port.fixed_ips.extend(held.into_iter().filter(|fixed| cx.subnets[fixed.subnet].is_autoconfigured()));
    }
    Ok(())
}

/// Gives the port the address that its MAC implies on an autoconfigured subnet, in place of any other there.
pub(crate) fn assign_implied(cx: &Context, port: &mut Port, subnet: &Subnet) -> Result<()> {
    let Some(ip) = implied_address(port.mac, subnet) else { return Ok(()) };
    if port.ip_on(subnet.id) != Some(ip) {
        port.fixed_ips.retain(|fixed| fixed.subnet != subnet.id);
        take(cx, port, subnet, ip)?;
    }
    Ok(())
}

/// As [`assign_implied`], for a port that has no address on the subnet.
pub(crate) fn add_implied(cx: &Context, port: &mut Port, subnet: &Subnet) -> Result<()> {
    let Some(ip) = implied_address(port.mac, subnet) else { return Ok(()) };
    ensure_free(cx, subnet, ip, &[])?;
    port.fixed_ips.push(FixedIp { ip, subnet: subnet.id });
    Ok(())
}

pub(crate) fn implied_address(mac: Mac, subnet: &Subnet) -> Option<IpAddr> {
    match subnet.cidr {
        IpNet::V6(cidr) if subnet.is_autoconfigured() => Some(mac.eui64(cidr.network()).into()),
        _ => None,
    }
}

fn assign_chosen(cx: &Context, port: &mut Port, subnet: &Subnet, ip: IpAddr) -> Result<()> {
    let is_for_router = port.router().is_some() || port.device_owner.starts_with("network:router");
    let is_routers_anycast = is_for_router && ip.is_ipv6() && ip == subnet.cidr.network();
    if !host_range(subnet.cidr).contains(ip) && !is_routers_anycast {
        refuse!(Invalid "InvalidIpForSubnet", "IP address {ip} is not a host's address in {}.", subnet.cidr);
    }

    if implied_address(port.mac, subnet).is_some_and(|implied| implied != ip) && !is_for_router {
        invalid!("{ip} cannot be chosen, because addresses on subnet {} follow from the MAC", subnet.id);
    }
    take(cx, port, subnet, ip)
}

fn take(cx: &Context, port: &mut Port, subnet: &Subnet, ip: IpAddr) -> Result<()> {
    ensure_free(cx, subnet, ip, &port.fixed_ips)?;
    port.fixed_ips.push(FixedIp { ip, subnet: subnet.id });
    Ok(())
}

fn ensure_free(cx: &Context, subnet: &Subnet, ip: IpAddr, pending: &[FixedIp]) -> Result<()> {
    let is_pending = pending.contains(&FixedIp { ip, subnet: subnet.id });
    if is_pending || cx.ports.index.addresses.contains(&subnet.id, IpRange::number(ip)) {
        refuse!(Conflict "IpAddressAlreadyAllocated", "IP address {ip} already allocated in subnet {}.", subnet.id);
    }
    Ok(())
}

fn subnet_for(cx: &Context, network: NetworkId, request: &FixedIpRequest) -> Result<Arc<Subnet>> {
    match (request.subnet_id, request.ip_address) {
        _ if !cx.subnets.index.by_network.contains(network) => {
            invalid!("network {network} has no subnet to take an address from")
        }
        (Some(id), _) => match cx.subnets.get(id).filter(|subnet| subnet.network == network) {
            Some(subnet) => Ok(subnet.clone()),
            None => invalid!("subnet {} is not on network {network}", cx.find::<Subnet>(id)?.id),
        },
        (None, Some(ip)) => match cx.subnets.overlapping(network, ip.into()) {
            Some(subnet) => Ok(subnet.clone()),
            None => {
                refuse!(Invalid "InvalidIpForNetwork", "IP address {ip} is in no subnet of network {network}.")
            }
        },
        (None, None) => invalid!("each of fixed_ips needs a subnet_id or an ip_address"),
    }
}

/// A network's subnets, the oldest first.
pub(crate) fn subnets_of(cx: &Context, network: NetworkId) -> Vec<Arc<Subnet>> {
    let mut subnets: Vec<_> = cx.subnets.by_network(network).cloned().collect();
    subnets.sort_by_key(|subnet| (subnet.meta.created_at, subnet.cidr));
    subnets
}

/// The first address from `offset` into a pool, wrapping around, that neither a stored port nor `pending` has.
pub(crate) fn free_address(
    cx: &Context,
    subnet: &Subnet,
    pending: &[FixedIp],
    offset: u128,
) -> Option<IpAddr> {
    let search = |mut from: u128, last: u128| loop {
        let number = cx.ports.index.addresses.first_free(&subnet.id, from, last)?;
        let ip = subnet.ip_version().address(number);
        if !pending.contains(&FixedIp { ip, subnet: subnet.id }) {
            return Some(ip);
        }
        from = number.checked_add(1)?;
    };
    subnet.allocation_pools.iter().find_map(|pool| {
        let (first, last) = (IpRange::number(pool.start), IpRange::number(pool.end));
        search(first + offset % (last - first).saturating_add(1), last).or_else(|| search(first, last))
    })
}

/// The addresses in a prefix that a host can have.
pub(crate) fn host_range(cidr: IpNet) -> IpRange {
    let (all, version) = (IpRange::from(cidr), IpVersion::of(cidr.addr()));
    if cidr.prefix_len() + 1 >= version.bits() {
        return all; // A point-to-point link has neither a network nor a broadcast address.
    }
    let end = IpRange::number(all.end) - u128::from(version == IpVersion::V4);
    IpRange { start: version.address(IpRange::number(all.start) + 1), end: version.address(end) }
}

/// A MAC under `base_mac` that no port in the cloud has.
pub(crate) fn new_mac(cx: &mut Context) -> Result<Mac> {
    let base = cx.settings.networking.base_mac;
    let kept = if base.0[3] == 0 { 3 } else { 4 };
    for _ in 0..256 {
        let mut mac = base;
        cx.random.fill(&mut mac.0[kept..]);
        if !cx.ports.index.by_mac.contains(mac) {
            return Ok(mac);
        }
    }
    refuse!(Conflict "MacAddressGenerationFailure", "No free MAC address was found. An operator can change base_mac.")
}

#[cfg(test)]
mod tests {
    use baryon_model::IpAllocation;

    use crate::testing::*;

    #[test]
    fn a_port_gets_the_addresses_that_it_asks_for() {
        let mut cloud = Cloud::new("linuxbridge");
        let network = cloud.create("Network", json!({}));
        let v4 = json!({"network_id": network, "ip_version": 4, "cidr": "10.0.0.0/24",
                        "allocation_pools": [{"start": "10.0.0.10", "end": "10.0.0.11"}]});
        let v4 = cloud.create("Subnet", v4);
        let v6 = json!({"network_id": network, "ip_version": 6, "cidr": "2001:db8::/64",
                        "ipv6_address_mode": "slaac", "ipv6_ra_mode": "slaac"});
        cloud.create("Subnet", v6);

        let dhcp = cloud.snapshot.ports.iter().find(|port| port.device_owner == "network:dhcp").unwrap();
        assert_eq!(ips(dhcp)[0], "10.0.0.10");
        let usual = cloud.new_port(network, json!({"mac_address": "fa:16:3e:12:34:56"}));
        assert_eq!(ips(&usual), ["10.0.0.11", "2001:db8::f816:3eff:fe12:3456"]);
        let chosen =
            json!({"fixed_ips": [{"subnet_id": v4, "ip_address": "10.0.0.200"}], "network_id": network});
        let first = ips(&cloud.new_port(network, chosen.clone()));
        assert!(
            matches!(&first[..], [v4, v6] if v4 == "10.0.0.200" && v6.starts_with("2001:db8::f816:3eff"))
        );
        cloud.assert_refused(create("Port", chosen), "Conflict IpAddressAlreadyAllocated: 10.0.0.200");
        let bare = cloud.new_port(network, json!({"fixed_ips": []}));
        assert_eq!((ips(&bare), bare.ip_allocation), (vec![], IpAllocation::None));

        cloud.run(delete("Port", usual.id.0)).unwrap();
        assert_eq!(ips(&cloud.new_port(network, json!({})))[0], "10.0.0.11");
    }
}
