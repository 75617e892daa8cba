//! A router's ways out, through external networks. `external_gateway_info` is the first of them.

use baryon_model::{
    Access, Capability, Gateway, IpVersion, Meta, Network, NetworkId, Port, PortId, QosPolicyId, Role,
    Router, RouterId,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::{Context, Result, budget, capability, ipam, port, qos};

const MAX_GATEWAYS: usize = 16;

/// With no network, it asks for no gateway.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatewayRequest {
    pub network_id: Option<NetworkId>,
    pub enable_snat: Option<bool>,
    pub external_fixed_ips: Option<Vec<ipam::FixedIpRequest>>,
    /// It is kept as the policy of the gateway's port.
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub qos_policy_id: Option<Option<QosPolicyId>>,
}

baryon_model::words!(Action { Add = "add", Update = "update", Remove = "remove" });

/// A gateway that the router should have: the one that it has in that place, if any, and what to make of it.
type Wanted = (Option<Gateway>, GatewayRequest);

/// Applies `external_gateway_info`. An empty one removes every gateway, as the answer must then be empty too.
pub(super) fn change_first(cx: &mut Context, id: RouterId, request: GatewayRequest) -> Result<()> {
    let router = cx.routers[id].clone();
    if request.network_id.is_none() && (request.enable_snat.is_some() || request.external_fixed_ips.is_some())
    {
        invalid!("external_gateway_info needs a network_id");
    }
    let follower = GatewayRequest { enable_snat: request.enable_snat, ..GatewayRequest::default() };
    let others = router.extra_gateways.iter().map(|&gateway| (Some(gateway), follower.clone()));
    let current = router.gateway.filter(|it| Some(cx.ports[it.port].network) == request.network_id);
    let wanted = request.network_id.map(|_| [(current, request)].into_iter().chain(others).collect());
    converge(cx, id, wanted.unwrap_or_default())
}

pub(super) fn edit(
    cx: &mut Context,
    id: RouterId,
    action: Action,
    requests: Vec<GatewayRequest>,
) -> Result<()> {
    ensure_few_enough(requests.len())?;
    let (mut unnamed, mut named) = (Vec::from_iter(cx.routers[id].gateways().copied()), Vec::new());
    for request in requests {
        let found = if action == Action::Add { None } else { take_named(cx, &mut unnamed, &request)? };
        let is_repeated = named.iter().any(|(_, earlier): &Wanted| earlier.network_id == request.network_id);
        if action == Action::Remove && found.is_none() && !is_repeated {
            refuse!(Invalid "UnableToMatchGateways", "Router {id} has no such gateway.");
        }
        named.push((found, request));
    }
    let unchanged = unnamed.into_iter().map(|gateway| (Some(gateway), GatewayRequest::default()));
    let wanted = match action {
        Action::Add => unchanged.chain(named).collect(),
        Action::Update => named,
        Action::Remove => unchanged.collect(),
    };
    converge(cx, id, wanted)
}

fn ensure_few_enough(gateways: usize) -> Result<()> {
    if gateways > MAX_GATEWAYS {
        invalid!("a router can have {MAX_GATEWAYS} gateways");
    }
    Ok(())
}

/// A request names a gateway by its network, and if that has several, by one of its addresses.
fn take_named(
    cx: &Context,
    gateways: &mut Vec<Gateway>,
    request: &GatewayRequest,
) -> Result<Option<Gateway>> {
    let ips = Vec::from_iter(request.external_fixed_ips.iter().flatten().filter_map(|it| it.ip_address));
    let fits = |gateway: &Gateway| {
        let port = &cx.ports[gateway.port];
        Some(port.network) == request.network_id && (ips.is_empty() || port.ips().any(|ip| ips.contains(&ip)))
    };
    match Vec::from_iter(gateways.extract_if(.., |gateway| fits(gateway)))[..] {
        [_, _, ..] => {
            refuse!(Invalid "UnableToMatchGateways", "Several gateways fit: name one by its external_fixed_ips.")
        }
        ref one => Ok(one.first().copied()),
    }
}

/// Leaves the router with just these gateways, in this order.
pub(super) fn converge(cx: &mut Context, id: RouterId, wanted: Vec<Wanted>) -> Result<()> {
    let router = cx.routers[id].clone();
    ensure_few_enough(wanted.len())?;
    if wanted.len() > 1 {
        capability::ensure_router_has(cx, &router, Capability::SeveralGateways)?;
    }
    let mut left = Vec::new();
    for gone in router.gateways().filter(|it| wanted.iter().all(|(kept, _)| *kept != Some(**it))) {
        left.push(cx.ports[gone.port].network);
        port::remove(cx, gone.port);
    }
    let mut gateways = Vec::<Gateway>::new();
    for (current, request) in wanted {
        let usual = current
            .or(gateways.first().copied())
            .map_or(cx.settings.networking.enable_snat_by_default, |it| it.snat);
        let snat = request.enable_snat.unwrap_or(usual);
        gateways.push(Gateway { port: build_port(cx, &router, current, request)?, snat });
    }
    left.retain(|&network| gateways.iter().all(|it| cx.ports[it.port].network != network));
    if !left.is_empty() && cx.floating_ips.by_router(id).any(|floating| left.contains(&floating.network)) {
        refuse!(Conflict "RouterExternalGatewayInUseByFloatingIp", "Floating IPs need the gateway of router {id}.");
    }
    let mut gateways = gateways.into_iter();
    cx.edit::<Router>(id, |router| {
        (router.gateway, router.extra_gateways) = (gateways.next(), gateways.collect())
    });
    Ok(())
}

fn build_port(
    cx: &mut Context,
    router: &Router,
    current: Option<Gateway>,
    request: GatewayRequest,
) -> Result<PortId> {
    let old = current.map(|gateway| cx.ports[gateway.port].clone());
    let mut port = match (&old, request.network_id) {
        (Some(old), _) => Port::clone(old),
        (None, Some(network)) => blank_port(cx, router.id, network)?,
        (None, None) => invalid!("a gateway needs a network_id"),
    };
    match (request.external_fixed_ips.filter(|requests| !requests.is_empty()), &old) {
        (Some(requests), Some(_)) => ipam::assign(cx, &mut port, &requests)?,
        (Some(requests), None) => {
            ipam::assign(cx, &mut port, &requests).and_then(|()| ipam::add_all_implied(cx, &mut port))?
        }
        (None, None) => ipam::assign_default(cx, &mut port)?,
        (None, Some(_)) => {}
    }
    if let Some(policy) = request.qos_policy_id {
        port.qos_policy = qos::chosen(cx, port.qos_policy, policy)?;
        policy
            .into_iter()
            .try_for_each(|_| capability::ensure_router_has(cx, router, Capability::FloatingIpQos))?;
    }
    if let Some(old) = old.filter(|old| **old != port) {
        qos::ensure_port_can_follow(cx, &old, &port)?;
        cx.touch::<Router>(router.id);
    }
    let id = port.id;
    cx.put(port);
    Ok(id)
}

fn blank_port(cx: &mut Context, router: RouterId, network: NetworkId) -> Result<Port> {
    ensure_external(cx, network)?;
    let role = Role::RouterGateway(router);
    if !cx.ports.by_router(router).any(|port| port.role == role && port.network == network) {
        cx.subnets.by_network(network).try_for_each(|subnet| super::ensure_no_overlap(cx, router, subnet))?;
    } else if !cx.caller.privileged {
        // No quota counts a gateway's address.
        refuse!(Forbidden "PolicyNotAuthorized", "Only an operator can give a router a second gateway on network {network}.");
    }
    port::blank(cx, Meta::default(), network, role)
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
        subnets.retain(|subnet| {
            subnet.ip_version() == version
                && !subnet.is_autoconfigured()
                && subnet.serves("network:router_gateway")
        });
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

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_members_router_takes_one_address_of_an_external_network() {
        let mut cloud = Cloud::new("ovn");
        let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
        let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
        let another = json!({"EditGateways": [router, "add", [{"network_id": public}]]});
        cloud.run(another.clone()).unwrap();
        cloud.act_as_member_of("p");
        cloud.assert_refused(another, "Forbidden PolicyNotAuthorized: a second gateway");
    }
}
