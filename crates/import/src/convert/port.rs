//! Ports and trunks.

use std::net::IpAddr;

use baryon_model::{
    AllowedAddress, Binding, DhcpOption, IpAllocation, IpVersion, Port, PortId, Role, Subport, Trunk,
};

use super::{binding, fixed_ips, prefix};
use crate::draft::Draft;
use crate::raw::{Raw, Result};

/// A port shows only its active binding.
pub fn child(port: &Raw) -> Option<&'static str> {
    ["compute:", "manila:"].iter().any(|it| port.text("device_owner").starts_with(it)).then_some("bindings")
}

/// Its role and its place in a trunk depend on other records, and are [linked](crate::link) later.
pub fn port(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["dns_assignment", "trunk_details", "resource_request", "qos_network_policy_id"]);
    let mut port = Port {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        network: raw.take("network_id")?,
        mac: raw.take("mac_address")?,
        admin_up: raw.take("admin_state_up")?,
        fixed_ips: fixed_ips(raw, "fixed_ips")?,
        ip_allocation: raw.take_or("ip_allocation", IpAllocation::Immediate)?,
        role: Role::Guest,
        device_id: raw.take_any("device_id")?,
        device_owner: raw.take_any("device_owner")?,
        port_security: raw.take_or("port_security_enabled", true)?,
        groups: raw.take_any("security_groups")?,
        allowed_addresses: raw.take_each("allowed_address_pairs", allowed_address)?,
        dhcp_options: raw.take_each("extra_dhcp_opts", dhcp_option)?,
        dns_name: raw.take_any("dns_name")?,
        qos_policy: raw.take("qos_policy_id")?,
        binding: Binding::default(),
        inactive_bindings: Vec::new(),
        migration: None,
        generation: 0,
        subport: None,
        dns_domain: raw.take_any("dns_domain")?,
        device_profile: raw.take("device_profile")?,
        numa_affinity: raw.take("numa_affinity_policy")?,
        ignores_uplink: !raw.take_or("propagate_uplink_status", true)?,
        vacated: None,
    };
    // Neutron shows a gateway's policy on its router, which may not be fetched again.
    if let Some(earlier) =
        draft.cloud.ports.get(port.id).filter(|it| matches!(it.role, Role::RouterGateway(_)))
    {
        port.qos_policy = port.qos_policy.or(earlier.qos_policy);
    }
    let bound = binding::bind(draft, &mut port, raw);
    // Also if it is bound by the wrong driver, or all that refers to it would seem to be at fault too.
    draft.put(port);
    bound
}

fn allowed_address(raw: &mut Raw) -> Result<AllowedAddress> {
    let text = raw.text("ip_address");
    let (prefix, has_length) = (prefix("allowed_address_pairs", text)?, text.parse::<IpAddr>().is_err());
    Ok(AllowedAddress {
        mac: raw.take("mac_address")?,
        ip: prefix.addr(),
        prefix_len: has_length.then_some(prefix.prefix_len()),
    })
}

fn dhcp_option(raw: &mut Raw) -> Result<DhcpOption> {
    Ok(DhcpOption {
        opt_name: raw.take("opt_name")?,
        opt_value: raw.take_any("opt_value")?,
        ip_version: raw.take_or("ip_version", IpVersion::V4)?,
    })
}

pub fn trunk(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let parent: PortId = raw.take("port_id")?;
    let subport =
        |it: &mut Raw| Ok((it.take("port_id")?, Subport { parent, tag: it.take("segmentation_id")? }));
    draft.round.subports.extend(raw.take_each("sub_ports", subport)?);
    raw.skip(&["status"]);
    draft.put(Trunk {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        parent,
        admin_up: raw.take("admin_state_up")?,
    });
    Ok(())
}
