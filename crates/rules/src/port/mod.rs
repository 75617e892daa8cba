//! Ports.

pub(crate) mod external;
mod security;
pub(crate) mod service;

use baryon_dhcp::ovn::unsupported;
use baryon_model::{
    Binding, Capability, DhcpOption, IpAllocation, IpVersion, Mac, Meta, Network, NetworkId, NumaAffinity,
    Port, PortId, QosPolicyId, Role, Snapshot, Text, Uuid,
};
pub use security::{AddressPairRequest, SecurityChanges};
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::ipam::FixedIpRequest;
use crate::segment::routed;
use crate::{
    Context, Error, Managed, Result, binding, capability, floating_ip, ipam, qos, router, set, trunk,
};

const MAX_DHCP_OPTIONS: usize = 64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct New {
    pub network_id: NetworkId,
    pub device_profile: Option<Text>,
    /// Gets all other fields, and refuses the unknown ones.
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub admin_state_up: Option<bool>,
    /// `null` asks for a new one.
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub mac_address: Option<Option<Mac>>,
    pub fixed_ips: Option<Vec<FixedIpRequest>>,
    pub device_id: Option<Text>,
    pub device_owner: Option<Text>,
    pub extra_dhcp_opts: Option<Vec<DhcpOptionChange>>,
    pub dns_name: Option<Text>,
    pub dns_domain: Option<Text>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub numa_affinity_policy: Option<Option<NumaAffinity>>,
    pub propagate_uplink_status: Option<bool>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub qos_policy_id: Option<Option<QosPolicyId>>,
    #[serde(flatten)]
    pub security: SecurityChanges,
    #[serde(flatten)]
    pub binding: binding::Changes,
}

/// Sets one DHCP option, or with no value removes it. Other options stay.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DhcpOptionChange {
    pub opt_name: Text,
    pub opt_value: Option<Text>,
    pub ip_version: Option<IpVersion>,
}

impl Managed for Port {
    type New = New;
    type Changes = Changes;

    fn create(
        cx: &mut Context,
        meta: Meta,
        New { network_id, device_profile, mut changes }: New,
    ) -> Result<PortId> {
        let network = cx.find::<Network>(network_id)?;
        let mut port = Port { device_profile, ..blank(cx, meta, network_id, Role::Guest)? };
        let wants_default_addresses = changes.fixed_ips.is_none();
        if changes.fixed_ips.as_ref().is_some_and(Vec::is_empty) {
            port.ip_allocation = IpAllocation::None;
        }
        changes.security.fill_defaults(cx, &port, &network, changes.device_owner.as_deref());
        let binding = std::mem::take(&mut changes.binding);
        apply(cx, &mut port, changes)?;
        if wants_default_addresses && routed::is_routed(cx, network_id) {
            port.ip_allocation = IpAllocation::Deferred;
        } else if wants_default_addresses {
            ipam::assign_default(cx, &mut port)?;
        } else {
            ipam::add_all_implied(cx, &mut port)?;
        }
        binding::change(cx, &mut port, binding)?;
        ensure_dhcp_options_can_be_sent(cx, &[], &port)?;
        if !port.fixed_ips.is_empty() {
            port.ip_allocation = IpAllocation::Immediate;
        }
        routed::ensure_in_reach(cx, &port)?;
        let id = port.id;
        cx.put(port);
        Ok(id)
    }

    fn update(cx: &mut Context, mut port: Self, mut changes: Changes) -> Result<()> {
        let old = cx.ports[port.id].clone();
        let binding = std::mem::take(&mut changes.binding);
        apply(cx, &mut port, changes)?;
        binding::multiple::change(cx, &mut port, binding)?;
        binding::follow_addresses(cx, &old, &mut port);
        ensure_still_fit_for_role(&old, &port)?;
        if (&old.fixed_ips, &old.binding.host) != (&port.fixed_ips, &port.binding.host) {
            routed::ensure_in_reach(cx, &port)?;
        }
        ensure_dhcp_options_can_be_sent(cx, &old.dhcp_options, &port)?;
        capability::ensure_port_can_change(cx, &old, &port)?;
        qos::ensure_port_can_follow(cx, &old, &port)?;
        floating_ip::ensure_targets_remain(cx, &port)?;
        cx.put(port);
        match old.role {
            Role::Service => service::sync(cx, old.network),
            _ => Ok(()),
        }
    }

    /// Frees the port's addresses and detaches its floating IPs.
    fn delete(cx: &mut Context, port: &Self) -> Result<()> {
        if !matches!(port.role, Role::Guest | Role::Service) {
            refuse!(
                Conflict "ServicePortInUse",
                "Port {} is a {} port. Remove it through {}, which it belongs to.", port.id, port.device_owner, port.device_id
            );
        }
        trunk::ensure_unneeded(cx, port)?;
        remove(cx, port.id);
        match port.role {
            Role::Service => service::sync(cx, port.network),
            _ => Ok(()),
        }
    }

    /// A network's owner sees every port on it.
    fn is_open_to(&self, snapshot: &Snapshot, project: &str) -> bool {
        snapshot.networks[self.network].meta.project == project
    }

    fn open_to(snapshot: &Snapshot, project: &str) -> Vec<Uuid> {
        let networks = snapshot.networks.by_project(project.into());
        networks.flat_map(|network| snapshot.ports.index.by_network.ids(network.id)).collect()
    }
}

/// A port with a new id and MAC, no addresses and no port security. It is not stored yet.
pub(crate) fn blank(cx: &mut Context, meta: Meta, network: NetworkId, role: Role) -> Result<Port> {
    let mut port = Port {
        id: cx.new_id::<Port>(),
        meta,
        network,
        mac: ipam::new_mac(cx)?,
        admin_up: true,
        fixed_ips: Vec::new(),
        ip_allocation: IpAllocation::Immediate,
        role: Role::Guest,
        device_id: Text::default(),
        device_owner: Text::default(),
        port_security: false,
        groups: Vec::new(),
        allowed_addresses: Vec::new(),
        dhcp_options: Vec::new(),
        dns_name: Text::default(),
        qos_policy: None,
        binding: Binding::default(),
        inactive_bindings: Vec::new(),
        migration: None,
        generation: 0,
        subport: None,
        dns_domain: Text::default(),
        device_profile: None,
        numa_affinity: None,
        ignores_uplink: false,
        vacated: None,
    };
    set_role(cx, &mut port, role);
    Ok(port)
}

/// Gives a port its role, and the `device_owner` and `device_id` by which clients know that role.
pub(crate) fn set_role(cx: &Context, port: &mut Port, role: Role) {
    port.role = role;
    let (owner, device) = match role {
        Role::Guest => return,
        Role::Service if binding::has_ovn(cx.settings) => {
            ("network:distributed", format!("ovnmeta-{}", port.network))
        }
        Role::Service => ("network:dhcp", format!("dhcp-{}", port.network)),
        Role::RouterInterface(router) => ("network:router_interface", router.to_string()),
        Role::RouterGateway(router) => ("network:router_gateway", router.to_string()),
        Role::FloatingIp(floating) => ("network:floatingip", floating.to_string()),
    };
    (port.device_owner, port.device_id) = (owner.into(), device.into());
    (port.port_security, port.groups, port.allowed_addresses) = (false, Vec::new(), Vec::new());
}

pub(crate) fn remove(cx: &mut Context, id: PortId) {
    floating_ip::detach_all(cx, id);
    cx.remove::<Port>(id);
}

fn apply(cx: &mut Context, port: &mut Port, changes: Changes) -> Result<()> {
    set(&mut port.admin_up, changes.admin_state_up);
    set(&mut port.dns_domain, changes.dns_domain);
    set(&mut port.numa_affinity, changes.numa_affinity_policy);
    set(&mut port.ignores_uplink, changes.propagate_uplink_status.map(|propagates| !propagates));
    if changes.device_id.is_some() || changes.device_owner.is_some() {
        set(&mut port.device_id, changes.device_id);
        set(&mut port.device_owner, changes.device_owner);
        router::ensure_not_impersonated(cx, port)?;
    }
    if let Some(mac) = changes.mac_address {
        change_mac(cx, port, mac)?;
    }
    if let Some(requests) = changes.fixed_ips {
        ipam::assign(cx, port, &requests)?;
        if !port.fixed_ips.is_empty() {
            port.ip_allocation = IpAllocation::Immediate;
        }
    }
    if let Some(name) = changes.dns_name {
        port.dns_name = host_label(cx, &name)?;
    }
    if let Some(policy) = changes.qos_policy_id {
        port.qos_policy = qos::chosen(cx, port.qos_policy, policy)?;
    }
    if let Some(options) = changes.extra_dhcp_opts {
        change_dhcp_options(port, options)?;
    }
    changes.security.apply(cx, port)
}

fn change_mac(cx: &mut Context, port: &mut Port, wanted: Option<Mac>) -> Result<()> {
    let mac = wanted.map_or_else(|| ipam::new_mac(cx), Ok)?;
    if mac == port.mac {
        return Ok(());
    }
    if !mac.is_unicast() {
        invalid!("{mac} is not a unicast MAC address");
    }
    if port.binding.bound().is_some() {
        refuse!(Conflict "PortBound", "Port {} is bound, so its MAC address cannot change.", port.id);
    }
    if cx.ports.by_mac(mac).any(|other| other.network == port.network) {
        refuse!(Conflict "MacAddressInUse", "The MAC address {mac} is in use on network {}.", port.network);
    }
    port.mac = mac;
    if !matches!(port.role, Role::RouterInterface(_)) {
        for fixed in port.fixed_ips.clone() {
            ipam::assign_implied(cx, port, &cx.subnets[fixed.subnet])?;
        }
    }
    Ok(())
}

/// A fully qualified name must be in the cloud's domain.
fn host_label(cx: &Context, name: &str) -> Result<Text> {
    let domain = cx.settings.networking.dns_domain.trim_end_matches('.');
    match name.strip_suffix('.') {
        Some(full) if !full.ends_with(&format!(".{domain}")) => {
            refuse!(Invalid "HTTPBadRequest", "The dns_name {name} is not in the domain {domain}.")
        }
        _ => Ok(name.into()),
    }
}

fn change_dhcp_options(port: &mut Port, changes: Vec<DhcpOptionChange>) -> Result<()> {
    // Enough to remove every option and set as many new ones.
    if changes.len() > 2 * MAX_DHCP_OPTIONS {
        invalid!("a port can have {MAX_DHCP_OPTIONS} extra_dhcp_opts");
    }
    for DhcpOptionChange { opt_name, opt_value, ip_version } in changes {
        let ip_version = ip_version.unwrap_or(IpVersion::V4);
        port.dhcp_options.retain(|option| (&option.opt_name, option.ip_version) != (&opt_name, ip_version));
        port.dhcp_options.extend(opt_value.map(|opt_value| DhcpOption { opt_name, opt_value, ip_version }));
        if port.dhcp_options.len() > MAX_DHCP_OPTIONS {
            invalid!("a port can have {MAX_DHCP_OPTIONS} extra_dhcp_opts");
        }
    }
    Ok(())
}

/// An option that makes no sense is taken, as in Neutron. One that only the back end would leave out is not.
fn ensure_dhcp_options_can_be_sent(cx: &Context, old: &[DhcpOption], port: &Port) -> Result<()> {
    if old == port.dhcp_options {
        return Ok(());
    }
    let left_out = Vec::from_iter(unsupported(old).map(|(option, _)| option));
    let mut needed = capability::dhcp_options_beyond_ovn(port);
    let Some((option, why)) = needed.find(|(option, _)| !left_out.contains(option)) else {
        return Ok(());
    };
    capability::ensure_offered(cx, Capability::AnyDhcpOption)
        .and_then(|()| capability::ensure_bindings_have(cx, port, Capability::AnyDhcpOption))
        .map_err(|error| Error { message: format!("{error} As for '{}', {why}.", option.opt_name), ..error })
}

/// The cloud's own ports can be renamed and readdressed, but stay what they are.
fn ensure_still_fit_for_role(old: &Port, new: &Port) -> Result<()> {
    let subnets = |port: &Port| {
        port.fixed_ips.iter().map(|fixed| fixed.subnet).collect::<std::collections::BTreeSet<_>>()
    };
    let keeps_addresses = match old.role {
        Role::Guest => return Ok(()),
        Role::Service | Role::RouterGateway(_) => true,
        Role::RouterInterface(_) => subnets(old) == subnets(new),
        Role::FloatingIp(_) => old.fixed_ips == new.fixed_ips,
    };
    let identity = |port: &Port| {
        (port.device_id.clone(), port.device_owner.clone(), port.binding.host.clone(), port.port_security)
    };
    if !keeps_addresses || identity(old) != identity(new) {
        refuse!(
            Conflict "ServicePortInUse",
            "Port {} is a {} port: its device, host, subnets and port security are not set by hand.", old.id, old.device_owner
        );
    }
    Ok(())
}
