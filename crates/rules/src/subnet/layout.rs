//! What a subnet may look like, taken by itself.

use std::net::IpAddr;

use baryon_config::Networking;
use baryon_model::{IpNet, IpRange, IpVersion, Subnet};

use crate::Result;
use crate::error::{invalid, refuse};
use crate::ipam::host_range;

const MAX_POOLS: usize = 128;

pub(super) fn default_gateway(cidr: IpNet) -> IpAddr {
    let IpRange { start, end } = host_range(cidr);
    // A prefix of one address is for a guest, so its gateway is the next.
    IpVersion::of(start).address(IpRange::number(start).saturating_add((start == end).into()))
}

/// Every host address but the gateway's.
pub(super) fn default_pools(cidr: IpNet, gateway: Option<IpAddr>) -> Vec<IpRange> {
    let hosts = host_range(cidr);
    let Some(gateway) = gateway.filter(|gateway| hosts.contains(*gateway)) else { return vec![hosts] };
    let (version, number) = (IpVersion::of(gateway), IpRange::number(gateway));
    let below = (hosts.start < gateway).then(|| IpRange { end: version.address(number - 1), ..hosts });
    let above = (gateway < hosts.end).then(|| IpRange { start: version.address(number + 1), ..hosts });
    below.into_iter().chain(above).collect()
}

/// Everything but its allocation pools.
pub(super) fn check(subnet: &Subnet, limits: &Networking) -> Result<()> {
    check_prefix(subnet)?;
    check_modes(subnet)?;
    check_gateway(subnet)?;
    check_options(subnet, limits)
}

fn check_prefix(subnet: &Subnet) -> Result<()> {
    let (cidr, network) = (subnet.cidr, subnet.cidr.network());
    if cidr.prefix_len() == 0 {
        invalid!("a subnet cannot have the prefix length 0");
    }
    if subnet.dhcp && (network.is_multicast() || network.is_loopback()) {
        invalid!("{cidr} is a multicast or loopback range, where DHCP cannot work");
    }
    if subnet.dhcp && cidr.prefix_len() + 2 > cidr.max_prefix_len() {
        invalid!("{cidr} is too small for DHCP: use a shorter prefix, or turn DHCP off");
    }
    Ok(())
}

fn check_modes(subnet: &Subnet) -> Result<()> {
    match (subnet.ra_mode, subnet.address_mode) {
        (None, None) => Ok(()),
        _ if subnet.ip_version() == IpVersion::V4 => {
            invalid!("ipv6_ra_mode and ipv6_address_mode are for IPv6 subnets")
        }
        _ if !subnet.dhcp => invalid!("ipv6_ra_mode and ipv6_address_mode need enable_dhcp"),
        (Some(ra), Some(address)) if ra != address => {
            invalid!("ipv6_ra_mode {ra} contradicts ipv6_address_mode {address}")
        }
        _ if subnet.is_autoconfigured() && subnet.cidr.prefix_len() != 64 => {
            invalid!("guests can only derive their address in a /64, not in {}", subnet.cidr)
        }
        _ => Ok(()),
    }
}

/// A gateway outside the prefix is allowed: guests reach it on the link.
fn check_gateway(subnet: &Subnet) -> Result<()> {
    let Some(gateway) = subnet.gateway else { return Ok(()) };
    ensure_version(subnet, "gateway_ip", gateway)?;
    if gateway.is_ipv4() && subnet.cidr.contains(&gateway) && !host_range(subnet.cidr).contains(gateway) {
        invalid!("the gateway {gateway} is the network or broadcast address of {}", subnet.cidr);
    }
    Ok(())
}

/// They must be in order.
pub(super) fn check_pools(subnet: &Subnet) -> Result<()> {
    let (cidr, hosts) = (subnet.cidr, host_range(subnet.cidr));
    if subnet.allocation_pools.len() > MAX_POOLS {
        invalid!("a subnet can have {MAX_POOLS} allocation pools");
    }
    for pool in &subnet.allocation_pools {
        if pool.start > pool.end || [pool.start, pool.end].map(IpVersion::of) != [subnet.ip_version(); 2] {
            refuse!(Invalid "InvalidAllocationPool", "The allocation pool {pool} is not a range from low to high of the subnet's IP version.");
        }
        if !hosts.contains(pool.start) || !hosts.contains(pool.end) {
            refuse!(Invalid "OutOfBoundsAllocationPool", "The allocation pool {pool} reaches beyond the hosts of {cidr}.");
        }
    }
    if let Some([low, high]) = subnet.allocation_pools.array_windows().find(|[low, high]| low.overlaps(high))
    {
        refuse!(Conflict "OverlappingAllocationPools", "The allocation pools {low} and {high} overlap.");
    }
    if let Some(gateway) = subnet.gateway
        && let Some(pool) = subnet.allocation_pools.iter().find(|pool| pool.contains(gateway))
    {
        refuse!(Conflict "GatewayConflictWithAllocationPools", "The gateway {gateway} is in the allocation pool {pool}.");
    }
    Ok(())
}

fn check_options(subnet: &Subnet, limits: &Networking) -> Result<()> {
    if subnet.dns_servers.len() > limits.max_dns_nameservers {
        refuse!(Invalid "DNSNameServersExhausted", "A subnet can have {} name servers.", limits.max_dns_nameservers);
    }
    if subnet.routes.len() > limits.max_subnet_host_routes {
        refuse!(Invalid "HostRoutesExhausted", "A subnet can have {} host routes.", limits.max_subnet_host_routes);
    }
    for server in &subnet.dns_servers {
        ensure_version(subnet, "the name server", *server)?;
    }
    for route in &subnet.routes {
        ensure_version(subnet, "the destination", route.destination.addr())?;
        ensure_version(subnet, "the nexthop", route.nexthop)?;
    }
    Ok(())
}

fn ensure_version(subnet: &Subnet, what: &str, address: IpAddr) -> Result<()> {
    if IpVersion::of(address) != subnet.ip_version() {
        invalid!("{what} {address} is not of the subnet's IP version");
    }
    Ok(())
}
