//! A router's extra routes.

use baryon_model::{Port, Record, Route, Router, RouterId};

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
    if let Some((Route { destination, nexthop }, problem)) = first_problem(cx, id) {
        refuse!(Invalid "InvalidRoutes", "The nexthop {nexthop} of the route to {destination} {problem}.");
    }
    Ok(())
}

/// Whatever a command was about, it must not readdress a router's port so that a route stops making sense.
pub(crate) fn ensure_still_valid(cx: &Context) -> Result<()> {
    let ports = cx.changes().filter_map(Port::delta).filter(|delta| delta.alters(|port| &port.fixed_ips));
    let routers = ports.filter_map(|delta| delta.old.as_ref().and(delta.new.as_ref())?.router());
    for id in routers {
        if let Some((Route { destination, .. }, problem)) = first_problem(cx, id) {
            refuse!(
                Conflict "RouterInterfaceInUseByRoute",
                "Router {id} would have a route to {destination} whose nexthop {problem}: remove the route first."
            );
        }
    }
    Ok(())
}

fn first_problem(cx: &Context, id: RouterId) -> Option<(Route, &'static str)> {
    cx.routers[id].routes.iter().find_map(|route @ Route { destination, nexthop }| {
        let problem = if destination.addr().is_ipv4() != nexthop.is_ipv4() {
            "is of the other IP version"
        } else if !super::subnets(cx, id).any(|subnet| subnet.cidr.contains(nexthop)) {
            "is on none of the router's subnets"
        } else if cx.ports.by_router(id).any(|port| port.ips().any(|ip| ip == *nexthop)) {
            "is the router itself"
        } else {
            return None;
        };
        Some((*route, problem))
    })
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
        let onto_the_hop = update("Port", gateway, json!({"fixed_ips": [{"ip_address": "203.0.113.99"}]}));
        cloud.assert_refused(onto_the_hop, "Conflict RouterInterfaceInUseByRoute: the router itself");
        cloud.assert_refused(delete("Subnet", slaac), "Conflict RouterInterfaceInUseByRoute: fd01::/64");

        let mut stricter = Cloud::with_config("ovn", "[DEFAULT]\nmax_routes = 1");
        stricter.snapshot = cloud.snapshot.clone();
        stricter
            .run(update("Router", router, json!({"name": "with routes that it could not get now"})))
            .unwrap();
    }
}
