//! A router's extra routes.

use baryon_model::{Route, Router, RouterId};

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
    for Route { destination, nexthop } in routes {
        let problem = if destination.addr().is_ipv4() != nexthop.is_ipv4() {
            "is of the other IP version"
        } else if !super::subnets(cx, id).any(|subnet| subnet.cidr.contains(nexthop)) {
            "is on none of the router's subnets"
        } else if cx.ports.by_router(id).any(|port| port.ips().any(|ip| ip == *nexthop)) {
            "is the router itself"
        } else {
            continue;
        };
        refuse!(Invalid "InvalidRoutes", "The nexthop {nexthop} of the route to {destination} {problem}.");
    }
    Ok(())
}
