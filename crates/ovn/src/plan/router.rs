//! A router of the provider `ovn`, with its routes and source NAT.

use std::collections::BTreeSet;
use std::net::IpAddr;

use baryon_model::{IpNet, IpVersion, Port, Provider, Role, Route, Router, RouterId, Text};
use baryon_ovsdb::Datum;

use super::{Planned, Planner, joined};
use crate::Name;
use crate::name::label;

/// Without these, each router on a big external network would hold flows for every other, for ever.
const OPTIONS: [(&str, &str); 3] = [
    ("always_learn_from_arp_request", "false"),
    ("dynamic_neigh_routers", "true"),
    ("mac_binding_age_threshold", "300"),
];

impl<'a> Planner<'a> {
    /// The only way from a router's id to its rows, so other providers' routers get none.
    pub(super) fn ovn_router(self, id: RouterId) -> Option<&'a Router> {
        self.cloud.routers.get(id).map(|router| &**router).filter(|router| router.provider == Provider::Ovn)
    }

    /// The router's gateway port, once that has an address.
    pub(super) fn gateway(self, router: &Router) -> Option<&'a Port> {
        Some(&*self.cloud.ports[router.gateway?.port]).filter(|port| !port.fixed_ips.is_empty())
    }

    pub(super) fn interfaces(self, router: &Router) -> impl Iterator<Item = &'a Port> {
        let ports = self.cloud.ports.by_router(router.id).map(|port| &**port);
        ports.filter(|port| matches!(port.role, Role::RouterInterface(_)))
    }

    pub(super) fn router(self, router: &Router) -> Vec<Planned> {
        let row = Planned::new(Name::Router(router.id))
            .with("enabled", router.admin_up)
            .with("options", Datum::map(OPTIONS))
            .labelled([
                (label::ROUTER, &*router.meta.name),
                ("neutron:availability_zone_hints", &joined(&router.zone_hints, ",")),
            ]);
        let own_routes = router.routes.iter().map(|&it| Route { destination: it.destination.trunc(), ..it });
        let own_routes = BTreeSet::from_iter(own_routes).into_iter();
        let mut rows = vec![row];
        rows.extend(own_routes.map(|it| route(router, it).labelled([(label::STATIC_ROUTE, "true")])));
        rows.extend(
            [IpVersion::V4, IpVersion::V6].into_iter().filter_map(|it| self.default_route(router, it)),
        );
        rows.extend(self.snat(router));
        rows
    }

    /// Through the external subnet's gateway, unless the user gave a default route.
    fn default_route(self, router: &Router, version: IpVersion) -> Option<Planned> {
        let destination = IpNet::new(version.unspecified(), 0).ok()?;
        if router.routes.iter().any(|route| route.destination.trunc() == destination) {
            return None;
        }
        let subnets = self.gateway(router)?.fixed_ips.iter().map(|fixed| &self.cloud.subnets[fixed.subnet]);
        let (subnet, nexthop) =
            subnets.filter(|it| it.ip_version() == version).find_map(|it| Some((it.id, it.gateway?)))?;
        Some(route(router, Route { destination, nexthop }).labelled([
            (label::STATIC_ROUTE, "true"),
            ("neutron:is_ext_gw", "true"),
            ("neutron:subnet_id", &subnet.to_string()),
        ]))
    }

    /// One rule for each IPv4 prefix behind the router: its subnets, and what it routes to through them.
    fn snat(self, router: &Router) -> Vec<Planned> {
        let gateway = self.gateway(router).filter(|_| router.gateway.is_some_and(|gateway| gateway.snat));
        let Some(external_ip) = gateway.and_then(|port| port.ips().find(IpAddr::is_ipv4)) else {
            return Vec::new();
        };
        let subnets: Vec<IpNet> = self.interfaces(router).flat_map(|port| self.cidrs(port)).collect();
        let inward =
            router.routes.iter().filter(|route| subnets.iter().any(|it| it.contains(&route.nexthop)));
        let inside = subnets.iter().copied().chain(inward.map(|route| route.destination));
        let inside: BTreeSet<_> =
            inside.filter(|it| it.addr().is_ipv4()).map(|it| it.trunc().to_string()).collect();
        let rule = |prefix: String| {
            Planned::new(Name::Snat(router.id, prefix.as_str().into()))
                .with("type", "snat")
                .with("external_ip", external_ip.to_string())
                .with("logical_ip", prefix)
                .labelled([(label::ROUTER, &*Name::Router(router.id).text())])
                .within([Name::Router(router.id)])
        };
        inside.into_iter().map(rule).collect()
    }
}

fn route(router: &Router, route: Route) -> Planned {
    let (destination, nexthop) = (route.destination.to_string(), route.nexthop.to_string());
    Planned::new(Name::Route(router.id, Text::new(&destination), Text::new(&nexthop)))
        .with("ip_prefix", destination)
        .with("nexthop", nexthop)
        .within([Name::Router(router.id)])
}
