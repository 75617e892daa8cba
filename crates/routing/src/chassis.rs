//! Where OVN runs a router's gateway.

use baryon_model::{Agent, Chassis, Port, Provider, Router, Snapshot, Uuid};

/// Every chassis watches each of a gateway's chassis with BFD, so more would only add load.
pub const MAX_GATEWAY_CHASSIS: u8 = 5;

/// The preferred one first. OVN takes the first that is alive, so dead ones may stay on the list.
pub fn gateway_chassis<'a>(
    cloud: &'a Snapshot,
    router: &Router,
    gateway: &Port,
) -> Vec<(&'a Agent, &'a Chassis)> {
    let (segments, hints) = (&cloud.networks[gateway.network].segments, &router.zone_hints);
    let suits = |chassis: &&Chassis| {
        segments.iter().any(|segment| chassis.reaches(segment))
            && (hints.is_empty() || chassis.zones.iter().any(|zone| hints.contains(zone)))
    };
    let agents = cloud.agents.gateway_chassis(()).filter(|agent| agent.admin_up);
    let mut candidates = Vec::from_iter(agents.filter_map(|it| Some((&**it, it.chassis().filter(suits)?))));
    // The hash spreads routers evenly. A chassis that came after the gateway goes last, and so moves nothing.
    candidates.sort_by_cached_key(|(agent, chassis)| {
        let since = agent.meta.created_at.max(gateway.meta.created_at);
        (since, Uuid::new_v5(&router.id.0, chassis.name.as_bytes()))
    });
    candidates.truncate(MAX_GATEWAY_CHASSIS.into());
    candidates
}

/// Whether this is a gateway of OVN's with nowhere to run.
pub fn lacks_live_chassis(cloud: &Snapshot, router: &Router, gateway: &Port) -> bool {
    router.provider == Provider::Ovn
        && !gateway_chassis(cloud, router, gateway).iter().any(|(it, _)| it.alive)
}
