//! Routers. These rules only keep records: a router's [`Provider`] does the work, by watching them.

pub(crate) mod chassis;
pub(crate) mod drain;
pub mod gateway;
pub mod interface;
pub(crate) mod routes;
pub mod schedule;

use baryon_model::{
    Agent, AgentId, Capability, FlavorId, Format, IpRange, Meta, Port, Provider, Role, Route, Router,
    RouterHosts, RouterId, Subnet, Text, Topology, WiringState,
};
use serde::{Deserialize, Serialize};

use crate::capability::provider_has;
use crate::context::ids;
use crate::error::refuse;
use crate::{Context, Managed, Result, capability, flavor, set};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    #[serde(default)]
    pub availability_zone_hints: Vec<Text>,
    pub flavor_id: Option<FlavorId>,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub admin_state_up: Option<bool>,
    pub external_gateway_info: Option<gateway::GatewayRequest>,
    pub routes: Option<Vec<Route>>,
    pub ha: Option<bool>,
    /// It follows from the provider, so it can only be confirmed.
    pub distributed: Option<bool>,
    pub enable_default_route_ecmp: Option<bool>,
    pub enable_default_route_bfd: Option<bool>,
}

impl Managed for Router {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<RouterId> {
        let (provider, metainfo) = flavor::provider_of(cx, new.flavor_id)?;
        capability::ensure_provider_has(cx, &provider, Capability::Routers)?;
        if !new.availability_zone_hints.is_empty() {
            capability::ensure_provider_has(cx, &provider, Capability::RouterZones)?;
        }
        let defaults = &cx.settings.networking;
        let can_multihome = cx.format >= Format::V2 && provider_has(&provider, Capability::SeveralGateways);
        let router = Self {
            id: cx.new_id::<Self>(),
            meta,
            admin_up: true,
            gateway: None,
            routes: Vec::new(),
            zone_hints: new.availability_zone_hints,
            flavor: new.flavor_id,
            provider,
            metainfo,
            hosts: RouterHosts { election_token: cx.random_uuid(), ..RouterHosts::default() },
            failure: None,
            extra_gateways: Vec::new(),
            ecmp: defaults.enable_default_route_ecmp && can_multihome,
            bfd: defaults.enable_default_route_bfd && can_multihome,
            standalone: false,
            chassis: None,
            inherited_chassis: Default::default(),
            moving_to: None,
        };
        let id = router.id;
        Self::update(cx, router, new.changes)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut router: Self, changes: Changes) -> Result<()> {
        let (id, is_rerouted) =
            (router.id, changes.routes.is_some() || changes.external_gateway_info.is_some());
        set(&mut router.admin_up, changes.admin_state_up);
        set(&mut router.routes, changes.routes);
        set(&mut router.ecmp, changes.enable_default_route_ecmp);
        set(&mut router.bfd, changes.enable_default_route_bfd);
        if router.ecmp || router.bfd {
            capability::ensure_router_has(cx, &router, Capability::SeveralGateways)?;
        }
        // OVN always has standbys.
        set(&mut router.standalone, changes.ha.map(|ha| !ha && router.provider != Provider::Ovn));
        if changes.distributed == Some(true) && router.provider != Provider::Ovn {
            refuse!(Invalid "UnsupportedByBackend", "Only the provider ovn has distributed routers.");
        }
        cx.put(router);
        if let Some(request) = changes.external_gateway_info {
            gateway::change_first(cx, id, request)?;
        }
        if is_rerouted {
            routes::check(cx, id)?;
        }
        sync_provider(cx, id);
        Ok(())
    }

    fn delete(cx: &mut Context, router: &Self) -> Result<()> {
        let id = router.id;
        if let Some(port) = cx.ports.by_router(id).find(|port| port.role == Role::RouterInterface(id)) {
            refuse!(Conflict "RouterInUse", "Router {id} still has interfaces, such as port {}.", port.id);
        }
        gateway::converge(cx, id, Vec::new())?;
        for topology in ids(cx.topologies.by_router(id)) {
            cx.edit::<Topology>(topology, |topology| topology.router = None);
        }
        cx.remove::<Self>(id);
        Ok(())
    }
}

pub(crate) fn edit_gateways(
    cx: &mut Context,
    id: RouterId,
    action: gateway::Action,
    requests: Vec<gateway::GatewayRequest>,
) -> Result<()> {
    cx.find::<Router>(id)?;
    gateway::edit(cx, id, action, requests)?;
    routes::check(cx, id)?;
    sync_provider(cx, id);
    Ok(())
}

/// Puts the router on a chassis, or on a host that runs `linux` routers.
pub(crate) fn add_agent(cx: &mut Context, id: RouterId, agent: AgentId, priority: Option<u16>) -> Result<()> {
    let (router, agent) = (cx.find::<Router>(id)?, cx.find::<Agent>(agent)?);
    if priority.is_some() {
        capability::ensure_router_has(cx, &router, Capability::ChassisPriority)?;
    }
    match agent.chassis().filter(|_| router.provider == Provider::Ovn) {
        Some(chassis) => chassis::add(cx, &router, chassis, priority),
        None => schedule::add_candidate(cx, &router, &agent),
    }
}

pub(crate) fn remove_agent(cx: &mut Context, id: RouterId, agent: AgentId) -> Result<()> {
    let (router, agent) = (cx.find::<Router>(id)?, cx.find::<Agent>(agent)?);
    match agent.chassis().filter(|_| router.provider == Provider::Ovn) {
        Some(chassis) => chassis::remove(cx, &router, chassis),
        None => schedule::remove_candidate(cx, &router, &agent),
    }
}

/// Hands a router whose ports may have changed to its provider.
pub(crate) fn sync_provider(cx: &mut Context, id: RouterId) {
    if cx.routers[id].has_hosts() {
        return schedule::reschedule(cx, id);
    }
    // Other providers plug the ports themselves, and report on the router as a whole.
    let is_unmarked = |port: &Port| port.binding.host.is_empty() && port.binding.wiring != WiringState::Wired;
    for port in ids(cx.ports.by_router(id).filter(|port| is_unmarked(port))) {
        cx.edit::<Port>(port, |port| port.binding.wiring = WiringState::Wired);
    }
}

/// The subnets that a router has a port on, its gateway's too.
fn subnets<'a>(cx: &'a Context, id: RouterId) -> impl Iterator<Item = &'a Subnet> {
    cx.ports.by_router(id).flat_map(|port| &port.fixed_ips).map(|fixed| &*cx.subnets[fixed.subnet])
}

/// A router cannot tell two subnets with the same addresses apart.
fn ensure_no_overlap(cx: &Context, id: RouterId, subnet: &Subnet) -> Result<()> {
    match subnets(cx, id).find(|other| IpRange::from(other.cidr).overlaps(&subnet.cidr.into())) {
        Some(other) if other.id == subnet.id => {
            refuse!(Invalid "BadRequest", "Router {id} already has a port on subnet {}.", subnet.id)
        }
        Some(other) => refuse!(
            Invalid "BadRequest",
            "{} of subnet {} overlaps with {} of subnet {}, which is on router {id}.", subnet.cidr, subnet.id, other.cidr, other.id
        ),
        None => Ok(()),
    }
}

/// Clients take a port with a router's `device_owner` and `device_id` for that router's.
pub(crate) fn ensure_not_impersonated(cx: &Context, port: &Port) -> Result<()> {
    let router = port.device_id.parse().ok().and_then(|id| cx.routers.get(id));
    let claims_a_router = port.role == Role::Guest && port.device_owner.starts_with("network:router");
    if claims_a_router && router.is_some_and(|router| !cx.caller.owns(&**router)) {
        refuse!(Conflict "DeviceIDNotOwnedByProject", "The device_id {} is not this project's.", port.device_id);
    }
    Ok(())
}
