//! Floating IPs: addresses on an external network that a router maps to a port's.

use std::net::IpAddr;

use baryon_model::{
    Capability, FixedIp, FloatingIp, FloatingIpId, IpVersion, Meta, NetworkId, Port, PortId, QosPolicyId,
    Role, Router, RouterId, Subnet, SubnetId, Target, Text,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::refuse;
use crate::router::gateway;
use crate::{Context, Managed, Result, capability, ipam, port, port_forwarding, qos};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub floating_network_id: NetworkId,
    pub subnet_id: Option<SubnetId>,
    pub floating_ip_address: Option<IpAddr>,
    #[serde(default)]
    pub dns_name: Text,
    #[serde(default)]
    pub dns_domain: Text,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub port_id: Option<Option<PortId>>,
    pub fixed_ip_address: Option<IpAddr>,
    /// For a port that is behind a further router.
    pub router_id: Option<RouterId>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub qos_policy_id: Option<Option<QosPolicyId>>,
}

impl Managed for FloatingIp {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<FloatingIpId> {
        let (id, network) = (cx.new_id::<Self>(), new.floating_network_id);
        gateway::ensure_external(cx, network)?;
        let New { dns_name, dns_domain, .. } = new.clone();
        let is_malformed = dns_name.is_empty() != dns_domain.is_empty() || dns_name.ends_with('.');
        if is_malformed && cx.settings.publishes_names() {
            refuse!(Invalid "BadRequest", "A floating IP's dns_name has no final dot, and comes with a dns_domain.");
        }
        let mut port = port::blank(cx, Meta::default(), network, Role::FloatingIp(id))?;
        let mut subnets = ipam::subnets_of(cx, network);
        subnets.retain(|subnet| subnet.ip_version() == IpVersion::V4);
        match (new.subnet_id, new.floating_ip_address) {
            _ if subnets.is_empty() => refuse!(Invalid "BadRequest", "Network {network} has no IPv4 subnet."),
            (None, None) => {
                let open = ipam::open_to(&port, &subnets)?;
                ipam::assign_from_any(cx, &mut port, &open)?
            }
            (subnet_id, ip_address) => {
                ipam::assign(cx, &mut port, &[ipam::FixedIpRequest { subnet_id, ip_address }])?
            }
        }
        let Some(IpAddr::V4(ip)) = port.ips().next() else {
            refuse!(Invalid "ExternalIpAddressExhausted", "Floating IPs are IPv4 only.")
        };
        let floating = Self {
            id,
            meta,
            network,
            ip,
            floating_port: port.id,
            target: None,
            router: None,
            qos_policy: None,
            dns_name,
            dns_domain,
        };
        cx.put(port);
        Self::update(cx, floating, new.changes)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut floating: Self, changes: Changes) -> Result<()> {
        let has_forwardings = cx.port_forwardings.index.by_floating_ip.contains(floating.id);
        match (changes.port_id, changes.fixed_ip_address) {
            (None | Some(None), Some(_)) => {
                refuse!(Invalid "BadRequest", "fixed_ip_address needs a port_id.")
            }
            (Some(Some(port)), ip) => attach(cx, &mut floating, port, ip, changes.router_id)?,
            (Some(None), None) if !has_forwardings => (floating.target, floating.router) = (None, None),
            (None, None) if changes.router_id.is_some() => {
                if let Some(Target { port, ip }) = floating.target {
                    attach(cx, &mut floating, port, Some(ip.into()), changes.router_id)?;
                }
            }
            (_, None) => {}
        }
        if let Some(policy) = changes.qos_policy_id {
            floating.qos_policy = qos::chosen(cx, floating.qos_policy, policy)?;
        }
        floating.router.into_iter().try_for_each(|router| ensure_qos_holds(cx, &floating, router))?;
        if has_forwardings && floating.target.is_some() {
            refuse!(Conflict "FipInUseByPortForwarding", "Floating IP {} has port forwardings.", floating.ip);
        }
        cx.put(floating);
        Ok(())
    }

    fn delete(cx: &mut Context, floating: &Self) -> Result<()> {
        if cx.port_forwardings.index.by_floating_ip.contains(floating.id) {
            refuse!(Conflict "FipInUseByPortForwarding", "Floating IP {} has port forwardings.", floating.ip);
        }
        cx.remove::<Self>(floating.id);
        cx.remove::<Port>(floating.floating_port);
        Ok(())
    }
}

fn attach(
    cx: &Context,
    floating: &mut FloatingIp,
    port: PortId,
    ip: Option<IpAddr>,
    router: Option<RouterId>,
) -> Result<()> {
    let (target, router) = match router {
        Some(router) => (find_target(cx, floating, port, ip)?.0, chosen_router(cx, floating, router)?),
        None => find_path(cx, floating, port, ip)?,
    };
    let is_rival = |other: &FloatingIp| {
        other.id != floating.id && other.network == floating.network && other.target == Some(target)
    };
    if cx.floating_ips.by_port(port).any(|other| is_rival(other)) {
        refuse!(Conflict "FloatingIPPortAlreadyAssociated", "{} of port {port} has a floating IP on that network.", target.ip);
    }
    (floating.target, floating.router) = (Some(target), Some(router));
    Ok(())
}

fn chosen_router(cx: &Context, floating: &FloatingIp, id: RouterId) -> Result<RouterId> {
    if !leads_out(cx, &*cx.find::<Router>(id)?, floating.network) {
        refuse!(Conflict "Conflict", "Router {id} has no gateway on network {}.", floating.network);
    }
    Ok(id)
}

fn leads_out(cx: &Context, router: &Router, network: NetworkId) -> bool {
    router.gateways().any(|gateway| cx.ports[gateway.port].network == network)
}

/// Fails if the floating IP has a policy that this router would not enforce.
pub(crate) fn ensure_qos_holds(cx: &Context, floating: &FloatingIp, router: RouterId) -> Result<()> {
    let Some(router) = floating.qos_policy.map(|_| &cx.routers[router]) else { return Ok(()) };
    capability::ensure_router_has(cx, router, Capability::FloatingIpQos)?;
    router.gateways().try_for_each(|it| {
        capability::ensure_bindings_have(cx, &cx.ports[it.port], Capability::FloatingIpQos)
    })
}

/// The port's address that the floating IP would lead to, and the router that joins the two.
pub(crate) fn find_path(
    cx: &Context,
    floating: &FloatingIp,
    id: PortId,
    ip: Option<IpAddr>,
) -> Result<(Target, RouterId)> {
    let (target, subnet) = find_target(cx, floating, id, ip)?;
    let Some(router) = router_between(cx, &cx.subnets[subnet], floating) else {
        refuse!(
            NotFound "ExternalGatewayForFloatingIPNotFound",
            "No router joins subnet {subnet} to external network {}.", floating.network
        );
    };
    Ok((target, router))
}

fn find_target(
    cx: &Context,
    floating: &FloatingIp,
    id: PortId,
    ip: Option<IpAddr>,
) -> Result<(Target, SubnetId)> {
    let port = cx.find::<Port>(id)?;
    if port.meta.project != floating.meta.project && !cx.caller.privileged {
        refuse!(Invalid "BadRequest", "Port {id} and the floating IP belong to different projects.");
    }
    if matches!(port.role, Role::Service | Role::FloatingIp(_)) {
        refuse!(Invalid "BadRequest", "A floating IP cannot lead to a {} port.", port.device_owner);
    }
    let fitting = port.fixed_ips.iter().filter(|fixed| ip.is_none_or(|ip| ip == fixed.ip));
    let ipv4 = fitting
        .filter_map(|fixed| if let IpAddr::V4(ip) = fixed.ip { Some((ip, fixed.subnet)) } else { None });
    let (ip, subnet) = match ipv4.collect::<Vec<_>>()[..] {
        [one] => one,
        [] => refuse!(Invalid "BadRequest", "Port {id} has no such IPv4 address."),
        _ => refuse!(Invalid "BadRequest", "Port {id} has several IPv4 addresses: choose one."),
    };
    Ok((Target { port: id, ip }, subnet))
}

/// Replies go to the subnet's gateway, so the router at that address is preferred. A stranger's router
/// on a shared subnet is never used.
fn router_between(cx: &Context, subnet: &Subnet, floating: &FloatingIp) -> Option<RouterId> {
    let way_out = |port: &Port| match port.role {
        Role::RouterInterface(router) if leads_out(cx, &cx.routers[router], floating.network) => Some(router),
        _ => None,
    };
    let at_gateway =
        subnet.gateway.and_then(|ip| cx.ports.routing_at(FixedIp { ip, subnet: subnet.id }).next());
    at_gateway.and_then(|port| way_out(port)).or_else(|| {
        let on_subnet = cx.ports.routing_on(subnet.network).filter(|port| port.ip_on(subnet.id).is_some());
        let trusted = [&subnet.meta.project, &floating.meta.project];
        on_subnet
            .filter_map(|port| way_out(port))
            .filter(|&id| trusted.contains(&&cx.routers[id].meta.project))
            .max()
    })
}

/// Whatever led to a port that is being deleted now leads nowhere.
pub(crate) fn detach_all(cx: &mut Context, port: PortId) {
    for id in ids(cx.floating_ips.by_port(port)) {
        cx.edit::<FloatingIp>(id, |floating| (floating.target, floating.router) = (None, None));
    }
    ids(cx.port_forwardings.by_port(port)).into_iter().for_each(|id| port_forwarding::remove(cx, id));
}

/// A port cannot give up an address that a floating IP leads to.
pub(crate) fn ensure_targets_remain(cx: &Context, port: &Port) -> Result<()> {
    let direct = cx.floating_ips.by_port(port.id).filter_map(|floating| floating.target);
    let mut targets = direct.chain(cx.port_forwardings.by_port(port.id).map(|forwarding| forwarding.target));
    if let Some(lost) = targets.find(|target| !port.ips().any(|ip| ip == target.ip)) {
        refuse!(Conflict "PortInUse", "A floating IP leads to {} of port {}: detach it first.", lost.ip, port.id);
    }
    Ok(())
}

/// Whether one of a router's floating addresses leads into the subnet.
pub(crate) fn reaches(cx: &Context, router: RouterId, subnet: &Subnet) -> bool {
    let leads_in = |floating: &FloatingIp| {
        let forwarded = cx.port_forwardings.by_floating_ip(floating.id).map(|forwarding| forwarding.target);
        forwarded.chain(floating.target).any(|target| subnet.cidr.contains(&IpAddr::V4(target.ip)))
    };
    subnet.ip_version() == IpVersion::V4
        && cx.floating_ips.by_router(router).any(|floating| leads_in(floating))
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_strangers_router_on_a_shared_subnet_carries_nobody_elses_floating_ip() {
        let mut cloud = Cloud::new("linuxbridge");
        let (shared, subnet) = cloud.network("10.0.0.0/24", json!({"shared": true}));
        let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
        cloud.act_as_member_of("stranger");
        let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
        let add = |interface| json!({"AddInterface": [router, interface]});
        cloud.assert_refused(add(json!({"subnet_id": subnet})), "Invalid BadRequest: another project");
        let port = cloud.new_port(shared, json!({}));
        cloud.run(add(json!({"port_id": port.id}))).unwrap();

        cloud.act_as_member_of("victim");
        let floating =
            json!({"floating_network_id": public, "port_id": cloud.new_port(shared, json!({})).id});
        cloud.assert_refused(create("FloatingIp", floating), "NotFound ExternalGatewayForFloatingIPNotFound");
    }
}
