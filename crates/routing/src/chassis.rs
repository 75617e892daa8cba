//! Where OVN runs a router's gateway.

use std::cmp::Reverse;

use baryon_model::{Agent, Chassis, Port, Provider, Router, Snapshot, Uuid};

/// Every chassis watches each of a gateway's chassis with BFD, so more would only add load.
const MAX_GATEWAY_CHASSIS: u16 = 5;

#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub agent: &'a Agent,
    pub chassis: &'a Chassis,
    pub priority: u16,
}

pub fn can_carry(cloud: &Snapshot, chassis: &Chassis, router: &Router, gateway: &Port) -> bool {
    let hints = &router.zone_hints;
    chassis.gateway
        && cloud.networks[gateway.network].segments.iter().any(|segment| chassis.reaches(segment))
        && (hints.is_empty() || chassis.zones.iter().any(|zone| hints.contains(zone)))
}

/// The preferred one first. OVN takes the first that is alive, so dead ones may stay on the list.
pub fn gateway_chassis<'a>(cloud: &'a Snapshot, router: &Router, gateway: &Port) -> Vec<Candidate<'a>> {
    let agents = cloud.agents.gateway_chassis(()).filter(|agent| agent.admin_up);
    let mut able =
        Vec::from_iter(agents.filter_map(|it| {
            Some((&**it, it.chassis().filter(|it| can_carry(cloud, it, router, gateway))?))
        }));
    let inherited = router.inherited_chassis.get(&gateway.id);
    let inherited_priority = |chassis: &Chassis| inherited?.get(&chassis.name);
    // Neutron's numbers stay for as long as no other chassis needs a place below them.
    let kept = able.iter().filter(|(_, chassis)| inherited_priority(chassis).is_some()).count();
    let is_full = kept >= able.len().min(MAX_GATEWAY_CHASSIS.into());
    if let Some(chosen) = router.chassis.as_ref().or(inherited.filter(|_| is_full)) {
        let candidate = |(agent, chassis): (_, &'a Chassis)| {
            Some(Candidate { agent, chassis, priority: *chosen.get(&chassis.name)? })
        };
        let mut candidates = Vec::from_iter(able.into_iter().filter_map(candidate));
        candidates.sort_by_key(|it| Reverse(it.priority));
        return candidates;
    }
    // The hash spreads routers evenly. A chassis that came after the gateway goes last, and so moves nothing.
    able.sort_by_cached_key(|(agent, chassis)| {
        let since = agent.meta.created_at.max(gateway.meta.created_at);
        (Reverse(inherited_priority(chassis)), since, Uuid::new_v5(&router.id.0, chassis.name.as_bytes()))
    });
    let ranked = (1..=MAX_GATEWAY_CHASSIS).rev().zip(able);
    ranked.map(|(priority, (agent, chassis))| Candidate { agent, chassis, priority }).collect()
}

/// Those of the router's first gateway. None unless it is OVN's.
pub fn chassis_of<'a>(cloud: &'a Snapshot, router: &Router) -> Vec<Candidate<'a>> {
    let gateway = router.gateway.filter(|_| router.provider == Provider::Ovn);
    gateway.map(|it| gateway_chassis(cloud, router, &cloud.ports[it.port])).unwrap_or_default()
}

/// Whether this is a gateway of OVN's with nowhere to run.
pub fn lacks_live_chassis(cloud: &Snapshot, router: &Router, gateway: &Port) -> bool {
    router.provider == Provider::Ovn
        && !gateway_chassis(cloud, router, gateway).iter().any(|it| it.agent.alive)
}
