//! A router's ports on the subnets that it serves.

use baryon_model::{
    Access, Binding, FixedIp, Meta, NetworkId, Port, PortId, ProjectId, Role, Router, RouterId, Subnet,
    SubnetId,
};
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Context, Result, floating_ip, ipam, port, trunk};

/// An interface, named by its port or its subnet.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InterfaceRequest {
    pub port_id: Option<PortId>,
    pub subnet_id: Option<SubnetId>,
}

/// What was added to a router, or removed from it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Interface {
    pub port: PortId,
    pub project: ProjectId,
    pub network: NetworkId,
    pub subnets: Vec<SubnetId>,
}

impl Interface {
    fn new(port: &Port, subnets: Vec<SubnetId>) -> Self {
        Self { port: port.id, project: port.meta.project.clone(), network: port.network, subnets }
    }
}

pub(crate) fn add(cx: &mut Context, id: RouterId, request: InterfaceRequest) -> Result<Interface> {
    let router = cx.find::<Router>(id)?;
    let (port, subnets) = match (request.port_id, request.subnet_id) {
        (Some(port), None) => adopt_port(cx, id, port)?,
        (None, Some(subnet)) => (take_gateway_address(cx, &router, subnet)?, vec![subnet]),
        _ => refuse!(Invalid "BadRequest", "Give either subnet_id or port_id."),
    };
    let interface = Interface::new(&port, subnets);
    cx.put(port);
    cx.touch::<Router>(id);
    super::sync_provider(cx, id);
    Ok(interface)
}

fn adopt_port(cx: &Context, router: RouterId, id: PortId) -> Result<(Port, Vec<SubnetId>)> {
    let mut port = Port::clone(&*cx.find_own(id)?);
    trunk::ensure_unneeded(cx, &port)?;
    if port.role != Role::Guest || !(port.device_id.is_empty() || port.device_id == router.to_string()) {
        refuse!(Conflict "PortInUse", "Port {id} is in use by {}.", port.device_id);
    }
    if port.fixed_ips.is_empty() || port.ips().filter(|ip| ip.is_ipv4()).count() > 1 {
        refuse!(Invalid "BadRequest", "A router's port needs an address, and can have only one for IPv4.");
    }
    let subnets: Vec<_> = port.fixed_ips.iter().map(|fixed| fixed.subnet).collect();
    for &FixedIp { ip, subnet } in &port.fixed_ips {
        let subnet = &cx.subnets[subnet];
        if !cx.caller.owns(&**subnet) && !subnet.allocation_pools.iter().any(|pool| pool.contains(ip)) {
            refuse!(Invalid "BadRequest", "{ip} is outside the allocation pools of another project's subnet.");
        }
        ensure_can_join(cx, router, subnet)?;
    }
    port::set_role(cx, &mut port, Role::RouterInterface(router));
    (port.binding, port.inactive_bindings) = (Binding::default(), Vec::new());
    Ok((port, subnets))
}

fn take_gateway_address(cx: &mut Context, router: &Router, id: SubnetId) -> Result<Port> {
    let subnet = cx.find::<Subnet>(id)?;
    let grant = (subnet.network.0, Access::Shared, cx.caller.project.clone());
    if !cx.caller.owns(&*subnet) && !cx.rbac_policies.index.by_grant.contains(grant) {
        refuse!(Invalid "BadRequest", "Subnet {id} belongs to another project.");
    }
    let Some(ip) = subnet.gateway else {
        refuse!(Invalid "BadRequest", "Subnet {id} has no gateway_ip for the router to take.")
    };
    ensure_can_join(cx, router.id, &subnet)?;

    // One port carries all of a network's IPv6 subnets, so that guests see one router.
    let role = Role::RouterInterface(router.id);
    let carries_ipv6 = |port: &Port| {
        port.role == role && port.network == subnet.network && port.ips().any(|ip| ip.is_ipv6())
    };
    let shared = cx
        .ports
        .by_router(router.id)
        .find(|port| ip.is_ipv6() && carries_ipv6(port))
        .map(|port| Port::clone(port));
    let mut port =
        shared.map_or_else(|| port::blank(cx, Meta::of(&router.meta.project), subnet.network, role), Ok)?;
    let requests: Vec<_> = port
        .fixed_ips
        .iter()
        .copied()
        .chain([FixedIp { ip, subnet: id }])
        .map(ipam::FixedIpRequest::from)
        .collect();
    ipam::assign(cx, &mut port, &requests)?;
    Ok(port)
}

fn ensure_can_join(cx: &Context, router: RouterId, subnet: &Subnet) -> Result<()> {
    if subnet.address_mode.is_some() && subnet.ra_mode.is_none() {
        refuse!(Invalid "BadRequest", "Subnet {} has no ipv6_ra_mode, so it expects a router outside the cloud.", subnet.id);
    }
    super::ensure_no_overlap(cx, router, subnet)
}

pub(crate) fn remove(cx: &mut Context, id: RouterId, request: InterfaceRequest) -> Result<Interface> {
    cx.find::<Router>(id)?;
    let mut port = find(cx, id, request)?;
    let goes = |fixed: &FixedIp| request.port_id.is_some() || Some(fixed.subnet) == request.subnet_id;
    let subnets: Vec<_> =
        port.fixed_ips.extract_if(.., |fixed| goes(fixed)).map(|fixed| fixed.subnet).collect();
    for subnet in cx.subnets.all_of(subnets.iter().copied()) {
        if let Some(route) = cx.routers[id].routes.iter().find(|route| subnet.cidr.contains(&route.nexthop)) {
            refuse!(Conflict "RouterInterfaceInUseByRoute", "The route to {} needs subnet {}.", route.destination, subnet.id);
        }
        if floating_ip::reaches(cx, id, subnet) {
            refuse!(Conflict "RouterInterfaceInUseByFloatingIP", "A floating IP needs subnet {}.", subnet.id);
        }
    }
    let interface = Interface::new(&port, subnets);
    if port.fixed_ips.is_empty() {
        port::remove(cx, port.id);
    } else {
        cx.put(port);
    }
    cx.touch::<Router>(id);
    super::sync_provider(cx, id);
    Ok(interface)
}

fn find(cx: &Context, router: RouterId, request: InterfaceRequest) -> Result<Port> {
    let mut interfaces = cx.ports.by_router(router).filter(|port| port.role == Role::RouterInterface(router));
    let port = match (request.port_id, request.subnet_id) {
        (Some(id), subnet) => match interfaces.find(|port| port.id == id) {
            Some(port) if subnet.is_none_or(|subnet| port.ip_on(subnet).is_some()) => port,
            Some(_) => refuse!(Invalid "SubnetMismatchForPort", "Port {id} is not on that subnet."),
            None => {
                refuse!(NotFound "RouterInterfaceNotFound", "Router {router} has no interface with port {id}.")
            }
        },
        (None, Some(id)) => match interfaces.find(|port| port.ip_on(id).is_some()) {
            Some(port) => port,
            None => {
                cx.find::<Subnet>(id)?;
                refuse!(NotFound "RouterInterfaceNotFoundForSubnet", "Router {router} has no interface on subnet {id}.")
            }
        },
        (None, None) => refuse!(Invalid "BadRequest", "Give subnet_id or port_id."),
    };
    Ok(Port::clone(port))
}
