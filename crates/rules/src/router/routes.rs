//! A router's extra routes.

use baryon_model::{Delta, Port, Record, Route, Router, RouterId, Subnet};

use crate::error::refuse;
use crate::{Context, Result};

/// Routes that the router has already are no error.
pub(crate) fn add(cx: &mut Context, id: RouterId, routes: Vec<Route>) -> Result<()> {
    cx.find::<Router>(id)?;
    cx.edit::<Router>(id, |router| {
        router.routes.extend(routes);
        router.routes.sort();
        router.routes.dedup();
    });
    check(cx, id)
}

pub(crate) fn remove(cx: &mut Context, id: RouterId, routes: &[Route]) -> Result<()> {
    cx.find::<Router>(id)?;
    cx.edit::<Router>(id, |router| router.routes.retain(|route| !routes.contains(route)));
    Ok(())
}

/// Each next hop must be a neighbour of the router.
pub(super) fn check(cx: &Context, id: RouterId) -> Result<()> {
    let (routes, max) = (&cx.routers[id].routes, cx.settings.networking.max_routes);
    if routes.len() > max {
        refuse!(Invalid "RoutesExhausted", "A router can have {max} routes.");
    }
    for route @ Route { destination, nexthop } in routes {
        if let Some(problem) = problem(cx, id, route) {
            refuse!(Invalid "InvalidRoutes", "The nexthop {nexthop} of the route to {destination} {problem}.");
        }
    }
    Ok(())
}

/// Whatever a command was about, it must not readdress a router's port so that a route stops making sense.
/// One that made none before stands in nobody's way.
pub(crate) fn ensure_still_valid(cx: &Context) -> Result<()> {
    let subnet_then = |id| {
        let changed = || cx.changes().filter_map(Subnet::delta).find(|it| it.id == id)?.old.as_ref();
        cx.subnets.get(id).or_else(changed)
    };
    for delta in cx.changes().filter_map(Port::delta).filter(|delta| delta.alters(|port| &port.fixed_ips)) {
        let Delta { old: Some(old), new: Some(new), .. } = delta else { continue };
        let Some(id) = new.router() else { continue };
        for route @ Route { destination, nexthop } in &cx.routers[id].routes {
            let was_neighbour = || {
                let mut subnets = old.fixed_ips.iter().filter_map(|fixed| subnet_then(fixed.subnet));
                subnets.any(|subnet| subnet.cidr.contains(nexthop)) && !old.ips().any(|ip| ip == *nexthop)
            };
            if let Some(problem) = problem(cx, id, route).filter(|_| was_neighbour()) {
                refuse!(
                    Conflict "RouterInterfaceInUseByRoute",
                    "Router {id} would have a route to {destination} whose nexthop {problem}: remove the route first."
                );
            }
        }
    }
    Ok(())
}

fn problem(cx: &Context, id: RouterId, Route { destination, nexthop }: &Route) -> Option<&'static str> {
    if destination.addr().is_ipv4() != nexthop.is_ipv4() {
        Some("is of the other IP version")
    } else if !super::subnets(cx, id).any(|subnet| subnet.cidr.contains(nexthop)) {
        Some("is on none of the router's subnets")
    } else {
        cx.ports
            .by_router(id)
            .any(|port| port.ips().any(|ip| ip == *nexthop))
            .then_some("is the router itself")
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn no_change_to_a_subnet_or_a_port_strands_a_route() {
        let mut cloud = Cloud::new("ovn");
        let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
        let slaac =
            json!({"network_id": public, "ip_version": 6, "cidr": "fd00::/64", "ipv6_address_mode": "slaac"});
        let slaac = cloud.create("Subnet", slaac);
        let router = cloud.create("Router", json!({"external_gateway_info": {"network_id": public}}));
        let routes = json!([{"destination": "fd01::/64", "nexthop": "fd00::9"},
                            {"destination": "10.9.0.0/24", "nexthop": "203.0.113.99"}]);
        cloud.run(update("Router", router, json!({"routes": routes}))).unwrap();

        let gateway = cloud.snapshot.routers[router.into()].gateway.unwrap().port.0;
        let onto_the_hop = update(
            "Port",
            gateway,
            json!({"fixed_ips": [{"ip_address": "203.0.113.99"}, {"subnet_id": slaac}]}),
        );
        cloud.assert_refused(onto_the_hop, "Conflict RouterInterfaceInUseByRoute: the router itself");
        cloud.assert_refused(delete("Subnet", slaac), "Conflict RouterInterfaceInUseByRoute: fd01::/64");

        let mut stricter = Cloud::with_config("ovn", "[DEFAULT]\nmax_routes = 1");
        stricter.snapshot = cloud.snapshot.clone();
        stricter
            .run(update("Router", router, json!({"name": "with routes that it could not get now"})))
            .unwrap();
    }
}
