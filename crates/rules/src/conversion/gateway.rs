//! Which OVN host joins a VXLAN network's two overlays. Two would make a loop.
//!
//! A host keeps the job for as long as it can do it and is enabled, because a change of host loses packets.

use std::collections::{BTreeSet, HashSet};

use baryon_model::driver::LINUX_BRIDGE;
use baryon_model::{Change, Host, Network, NetworkId, OverlayGateway, Snapshot, Text, Uuid, VlanTag};

use crate::Context;

pub(super) fn elect_all(cx: &mut Context) {
    if !cx.settings.ml2.convert_to_ovn && cx.networks.index.by_overlay_host.entries().next().is_none() {
        return;
    }
    let (mut networks, mut has_agent_changed) = (BTreeSet::new(), false);
    for change in cx.changes() {
        match change {
            Change::Port(delta)
                if delta.alters(|it| (it.role, Vec::from_iter(it.bindings().map(|it| it.bottom())))) =>
            {
                networks.extend(delta.sides().map(|port| port.network))
            }
            Change::Router(delta) if delta.alters(|router| &router.provider) => {
                networks.extend(cx.ports.by_router(delta.id).map(|port| port.network))
            }
            Change::Network(delta) if delta.alters(|network| &network.segments) => {
                _ = networks.insert(delta.id)
            }
            Change::Agent(_) => has_agent_changed = true,
            _ => {}
        }
    }
    if has_agent_changed {
        let tunnelled = cx.ports.index.tunnelled_by.keys_from((Uuid::nil().into(), Text::default()));
        networks.extend(tunnelled.filter(|(_, driver)| driver == LINUX_BRIDGE).map(|(network, _)| *network));
    }
    networks.into_iter().for_each(|network| elect(cx, network));
}

fn elect(cx: &mut Context, id: NetworkId) {
    let Some(network) = cx.networks.get(id) else { return };
    let works = |it: &OverlayGateway| {
        cx.overlay_chassis_on(&it.host).is_some_and(|chassis| chassis.name == it.chassis)
    };
    let is_enabled =
        |it: &OverlayGateway| cx.agents.ovn_taps_on(&it.host).is_some_and(|(agent, _)| agent.admin_up);
    let elected = match &network.overlay_gateway {
        _ if !cx.needs_overlay_gateway(network) => None,
        Some(present) if works(present) && is_enabled(present) => return,
        present => choose(cx, network).or(present.clone()),
    };
    if elected != network.overlay_gateway {
        cx.edit::<Network>(id, |network| network.overlay_gateway = elected);
    }
}

/// A host that has one of the network's ports spares that one the detour. Ids are random, and spread the rest.
pub(super) fn choose(cloud: &Snapshot, network: &Network) -> Option<OverlayGateway> {
    let mut hosts = Vec::from_iter(
        cloud.agents.ovn_taps(()).filter(|it| it.is_running() && it.admin_up).map(|it| &it.host),
    );
    let has_port = |host: &Host| cloud.ports.index.by_network_and_host.contains((network.id, host.clone()));
    hosts.sort_by_cached_key(|host| (!has_port(host), Uuid::new_v5(&network.id.0, host.as_bytes())));
    hosts.into_iter().find_map(|host| {
        let chassis = cloud.overlay_chassis_on(host)?.name.clone();
        let others = cloud.networks.by_overlay_host(host.clone());
        let taken: HashSet<_> = others.filter_map(|it| Some(it.overlay_gateway.as_ref()?.tag)).collect();
        let tag = (1..).map_while(|tag| VlanTag::try_from(tag).ok()).find(|tag| !taken.contains(tag))?;
        Some(OverlayGateway { host: host.clone(), chassis, tag })
    })
}
