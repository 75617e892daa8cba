//! Subnets, subnet pools and address scopes.

use std::net::IpAddr;

use baryon_model::{Access, AddressScope, IpNet, RbacPolicy, Subnet, SubnetPool, SubnetPoolId, Text};

use super::{prefix, prefixes, routes};
use crate::draft::Draft;
use crate::raw::{Obstacle, Raw, Result};

pub fn scope(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["shared"]);
    draft.put(AddressScope {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        ip_version: raw.take("ip_version")?,
    });
    Ok(())
}

pub fn pool(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let id: SubnetPoolId = raw.take("id")?;
    // `shared` is true too if a grant names the caller's own project.
    let mut grants = draft.cloud.rbac_policies.by_access((id.0, Access::Shared)).peekable();
    let is_for_all = grants.peek().is_none() || grants.any(|grant| grant.target == RbacPolicy::EVERYONE);
    drop(grants);
    draft.put(SubnetPool {
        id,
        meta: raw.take_meta(draft.began)?,
        ip_version: raw.take("ip_version")?,
        prefixes: IpNet::aggregate(&prefixes(raw, "prefixes")?),
        min_prefix_len: raw.take_number("min_prefixlen")?,
        default_prefix_len: raw.take_number("default_prefixlen")?,
        max_prefix_len: raw.take_number("max_prefixlen")?,
        quota: raw.take_number("default_quota")?,
        shared: raw.take_any::<bool>("shared")? && is_for_all,
        is_default: raw.take_any("is_default")?,
        address_scope: raw.take("address_scope_id")?,
    });
    Ok(())
}

pub fn subnet(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    if raw.text("subnetpool_id") == "prefix_delegation" {
        return Err(Obstacle::new(
            "Baryon has no prefix delegation.",
            "Replace it by a subnet with a prefix of its own.",
        ));
    }
    let spellings: Vec<Text> = raw.take_any("dns_nameservers")?;
    let parse =
        |text: &Text| text.parse::<IpAddr>().map_err(|cause| Obstacle::of_value("dns_nameservers", cause));
    let dns_servers: Vec<IpAddr> = spellings.iter().map(parse).collect::<Result<_>>()?;
    let is_usual = dns_servers.iter().zip(&spellings).all(|(ip, text)| ip.to_string() == *text);
    let cidr = prefix("cidr", raw.text("cidr"))?.trunc();
    raw.skip(&["cidr", "ip_version", "router:external", "shared"]);
    draft.put(Subnet {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        network: raw.take("network_id")?,
        cidr,
        gateway: raw.take("gateway_ip")?,
        allocation_pools: raw.take_any("allocation_pools")?,
        dhcp: raw.take("enable_dhcp")?,
        dns_servers,
        routes: routes(raw, "host_routes")?,
        address_mode: raw.take("ipv6_address_mode")?,
        ra_mode: raw.take("ipv6_ra_mode")?,
        subnet_pool: raw.take("subnetpool_id")?,
        segment: raw.take("segment_id")?,
        service_types: raw.take_any("service_types")?,
        dns_publish: raw.take_any("dns_publish_fixed_ip")?,
        dns_spellings: if is_usual { Vec::new() } else { spellings },
    });
    Ok(())
}
