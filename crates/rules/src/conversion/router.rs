//! Moves a router between the providers `linux` and `ovn`.
//!
//! The new one starts before the old one stops. Both have the same addresses and MACs, so either may take a packet.
//!
//! ```text
//! provider   moving_to
//! linux      ovn         OVN has only the gateway, joined to nothing, while its chassis start BFD and choose one
//! ovn        ovn         both run it, until every chassis has the flows
//! ovn        linux       both run it, until a host is active
//! ```

use baryon_config::ServerSettings;
use baryon_model::driver::OVN;
use baryon_model::{
    Capability, Network, Port, PortForwarding, Provider, Role, Router, RouterHosts, RouterId, Segment, Shore,
    Snapshot, Transport,
};
use baryon_routing::gateway_chassis;

use crate::capability::provider_has;
use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::port_forwarding::entries_under;
use crate::router::sync_provider;
use crate::{Context, Result};

/// Safe to repeat, and to reverse at any moment.
pub(crate) fn start(cx: &mut Context, id: RouterId, to: Provider) -> Result<()> {
    let router = cx.find::<Router>(id)?;
    if [&router.provider, &to].iter().any(|it| matches!(it, Provider::External(_))) {
        invalid!("a router moves only between the providers linux and ovn");
    }
    if *router.moving_to.as_ref().unwrap_or(&router.provider) == to {
        return Ok(());
    }
    if !super::is_on(cx, cx.settings) {
        refuse!(Conflict "Conflict", "Routers change their provider only with [ml2] convert_to_ovn, in a store of format 2.");
    }
    if let Some(reason) = obstacle(cx, cx.settings, &router, &to) {
        refuse!(Conflict "Conflict", "Router {id} cannot move: {reason}.");
    }
    cx.edit::<Router>(id, |router| {
        (router.moving_to, router.flavor) = (Some(to.clone()), None);
    });
    sync_provider(cx, id);
    let router = &cx.routers[id];
    if to == Provider::Linux && router.hosts.candidates.is_empty() {
        refuse!(Conflict "Conflict", "Router {id} cannot move: no enabled L3 agent has all of its networks.");
    }
    if to == Provider::Ovn {
        let networks = cx.networks.all_of(cx.ports.by_router(id).map(|port| port.network));
        if let Some(reason) = networks
            .filter(|it| has_vxlan(it) && has_bridged_guests(cx, it))
            .find_map(|it| super::obstacle(cx, cx.settings, it, OVN))
        {
            refuse!(Conflict "Conflict", "Router {id} cannot move: OVN {reason}.");
        }
        if router.gateways().any(|gateway| {
            !gateway_chassis(cx, router, &cx.ports[gateway.port]).iter().any(|it| it.agent.alive)
        }) {
            refuse!(Conflict "Conflict", "Router {id} cannot move: no live gateway chassis has its external network.");
        }
    }
    Ok(())
}

fn has_vxlan(network: &Network) -> bool {
    network.segments.iter().any(|segment| matches!(segment, Segment::Vxlan { .. }))
}

fn has_bridged_guests(cloud: &Snapshot, network: &Network) -> bool {
    cloud.ports.by_network(network.id).any(|port| port.role == Role::Guest && port.shore() != Shore::Ovn)
}

/// What the router itself has that stands in the way.
pub fn obstacle(
    cloud: &Snapshot,
    settings: &ServerSettings,
    router: &Router,
    to: &Provider,
) -> Option<String> {
    if router.hosts.takeover.is_some() {
        return Some("it is still in part Neutron's".into());
    }
    // Only a gateway's chassis answers for a router on a physical network.
    let mut networks = cloud.networks.all_of(cloud.ports.by_router(router.id).map(|port| port.network));
    if *to == Provider::Ovn
        && router.gateways().next().is_none()
        && networks.any(|it| !has_vxlan(it) && has_bridged_guests(cloud, it))
    {
        return Some("it has no gateway, so its guests on physical networks must go to OVN first".into());
    }
    let floating_ips = cloud.floating_ips.by_router(router.id);
    let forwardings =
        Vec::from_iter(floating_ips.flat_map(|it| cloud.port_forwardings.by_floating_ip(it.id)));
    let max = settings.quotas.max_forwarding_entries;
    let grows = |it: &PortForwarding| entries_under(to, it) > max.max(entries_under(&router.provider, it));
    if let Some(wide) = forwardings.iter().find(|it| grows(it)) {
        return Some(format!(
            "port forwarding {} would take more entries than max_forwarding_entries",
            wide.id
        ));
    }
    let uses = [
        (Capability::DccpForwarding, forwardings.iter().any(|it| it.protocol == Transport::Dccp)),
        (Capability::SeveralGateways, router.ecmp || router.bfd || !router.extra_gateways.is_empty()),
        (Capability::RouterZones, !router.zone_hints.is_empty()),
    ];
    let lacking = uses.into_iter().find(|&(need, is_used)| is_used && !provider_has(to, need));
    lacking.map(|(need, _)| format!("the other provider cannot {}", need.action()))
}

/// OVN has done its part of the present step.
pub(crate) fn advance(cx: &mut Context, id: RouterId) {
    if cx.routers.get(id).is_none_or(|router| router.moving_to != Some(Provider::Ovn)) {
        return;
    }
    if cx.routers[id].provider == Provider::Linux {
        return cx.edit::<Router>(id, |router| router.provider = Provider::Ovn);
    }
    cx.edit::<Router>(id, |router| {
        router.hosts = RouterHosts { election_token: router.hosts.election_token, ..RouterHosts::default() };
        (router.moving_to, router.standalone, router.failure) = (None, false, None);
    });
    ids(cx.ports.by_router(id))
        .into_iter()
        .for_each(|port| cx.edit::<Port>(port, |port| port.set_bindings(Vec::new())));
    sync_provider(cx, id);
}

/// OVN lets go of each router that a host runs by now.
pub(super) fn finish_returns(cx: &mut Context) {
    let is_ready = |port: &Port| port.binding.is_plugged() || port.binding.is_carried_by(OVN);
    let runs = |it: &Router| {
        (it.hosts.active.is_some() || !it.admin_up) && cx.ports.by_router(it.id).all(|port| is_ready(port))
    };
    for id in ids(cx.routers.by_moving_to(Provider::Linux).filter(|router| runs(router))) {
        cx.edit::<Router>(id, |router| {
            (router.provider, router.moving_to, router.chassis) = (Provider::Linux, None, None);
            router.inherited_chassis.clear();
        });
    }
}
