//! A router's way out, through an external network.

use baryon_model::{Access, Gateway, IpVersion, Meta, Network, NetworkId, Port, Role, Router, RouterId};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::{Context, Result, budget, ipam, port};

/// With no network, it asks for no gateway.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatewayRequest {
    pub network_id: Option<NetworkId>,
    pub enable_snat: Option<bool>,
    pub external_fixed_ips: Option<Vec<ipam::FixedIpRequest>>,
}

pub(super) fn change(cx: &mut Context, id: RouterId, request: GatewayRequest) -> Result<()> {
    let Some(network) = request.network_id else {
        if request.enable_snat.is_some() || request.external_fixed_ips.is_some() {
            invalid!("external_gateway_info needs a network_id");
        }
        return clear(cx, id);
    };
    let addresses = request.external_fixed_ips.filter(|requests| !requests.is_empty());
    let current = cx.routers[id].gateway.filter(|gateway| cx.ports[gateway.port].network == network);
    let mut port = match current {
        Some(gateway) => Port::clone(&cx.ports[gateway.port]),
        None => {
            ensure_external(cx, network)?;
            clear(cx, id)?;
            for subnet in cx.subnets.by_network(network) {
                super::ensure_no_overlap(cx, id, subnet)?;
            }
            port::blank(cx, Meta::default(), network, Role::RouterGateway(id))?
        }
    };
    match addresses {
        Some(requests) => ipam::assign(cx, &mut port, &requests)?,
        None if current.is_none() => ipam::assign_default(cx, &mut port)?,
        None => {}
    }
    let default_snat = current.map_or(cx.settings.networking.enable_snat_by_default, |gateway| gateway.snat);
    let gateway = Gateway { port: port.id, snat: request.enable_snat.unwrap_or(default_snat) };
    if cx.ports.get(port.id).is_some_and(|old| old.fixed_ips != port.fixed_ips) {
        cx.touch::<Router>(id);
    }
    cx.put(port);
    cx.edit::<Router>(id, |router| router.gateway = Some(gateway));
    Ok(())
}

pub(super) fn clear(cx: &mut Context, id: RouterId) -> Result<()> {
    let Some(gateway) = cx.routers[id].gateway else { return Ok(()) };
    if cx.floating_ips.index.by_router.contains(id) {
        refuse!(Conflict "RouterExternalGatewayInUseByFloatingIp", "Floating IPs need the gateway of router {id}.");
    }
    port::remove(cx, gateway.port);
    cx.edit::<Router>(id, |router| router.gateway = None);
    Ok(())
}

/// Fails unless the caller may put gateways and floating IPs on this network.
pub(crate) fn ensure_external(cx: &Context, id: NetworkId) -> Result<()> {
    let network = cx.find::<Network>(id)?;
    let policies = &cx.rbac_policies;
    if !(policies.grants(id, Access::External, &cx.caller.project)
        || policies.is_external(id) && cx.caller.owns(&*network))
    {
        refuse!(Invalid "BadRequest", "Network {id} is not an external network.");
    }
    Ok(())
}

/// Gives an address to the gateways that were set before their network had a subnet of that IP version.
pub(crate) fn assign_missing_addresses(cx: &mut Context, network: NetworkId) -> Result<()> {
    for version in [IpVersion::V4, IpVersion::V6] {
        let lacks_one = |port: &Port| {
            matches!(port.role, Role::RouterGateway(_)) && !port.ips().any(|ip| IpVersion::of(ip) == version)
        };
        let mut subnets = ipam::subnets_of(cx, network);
        subnets.retain(|subnet| subnet.ip_version() == version && !subnet.is_autoconfigured());
        if subnets.is_empty() {
            continue;
        }
        for id in ids(cx.ports.routing_on(network).filter(|port| lacks_one(port))) {
            let mut port = Port::clone(&cx.ports[id]);
            let is_clear = |subnet: &_| {
                port.router().is_some_and(|router| super::ensure_no_overlap(cx, router, subnet).is_ok())
            };
            let usable: Vec<_> = subnets.iter().filter(|subnet| is_clear(subnet)).cloned().collect();
            if ipam::assign_from_any(cx, &mut port, &usable).is_ok() {
                cx.put(port);
                budget::check(cx)?;
            }
        }
    }
    Ok(())
}
