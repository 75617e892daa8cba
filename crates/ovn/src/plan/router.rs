//! A router of the provider `ovn`, with its routes and source NAT.

use baryon_model::{IpNet, Provider, Router, RouterId, Text};
use baryon_ovsdb::Datum;
use baryon_routing::{NextHop, Origin, RouterView};
use itertools::join;

use super::{Planned, Planner};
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

    pub(super) fn router(self, router: &Router) -> Vec<Planned> {
        let row = Planned::new(Name::Router(router.id))
            .with("enabled", router.admin_up)
            .with("options", Datum::map(OPTIONS))
            .labelled([
                (label::ROUTER, &*router.meta.name),
                ("neutron:availability_zone_hints", &join(&router.zone_hints, ",")),
            ]);
        let (view, mut rows) = (RouterView::of(self.cloud, router), vec![row]);
        for (destination, hops) in view.routing_table() {
            rows.extend(hops.into_iter().filter_map(|hop| route(router, &view, destination, hop)));
        }
        rows.extend(snat(router, &view));
        rows
    }
}

/// Absent for a route with no next hop: OVN derives those from the router's ports.
fn route(router: &Router, view: &RouterView, destination: IpNet, hop: NextHop) -> Option<Planned> {
    let (destination, via) = (destination.to_string(), hop.via?);
    let row = Planned::new(Name::Route(router.id, Text::new(&destination), via.to_string().into()))
        .with("ip_prefix", destination)
        .with("nexthop", via.to_string())
        .within([Name::Router(router.id)]);
    let Origin::Default(subnet) = hop.origin else {
        return Some(row.labelled([(label::STATIC_ROUTE, "true")]));
    };
    // OVN finds the port by the next hop, unless that is outside the port's subnets.
    let is_far = !view.ports().any(|port| port.reaches(via));
    Some(row.with("output_port", Datum::set(is_far.then(|| Name::RouterPort(hop.port).text()))).labelled([
        (label::STATIC_ROUTE, "true"),
        ("neutron:is_ext_gw", "true"),
        ("neutron:subnet_id", &subnet.to_string()),
    ]))
}

/// One rule for each prefix behind the router. A row is known by that prefix, so one gateway translates it.
fn snat(router: &Router, view: &RouterView) -> Vec<Planned> {
    let Some(external_ip) = view.gateways.iter().filter(|it| it.snat).find_map(|it| it.shared_ip()) else {
        return Vec::new();
    };
    let rule = |prefix: IpNet| {
        Planned::new(Name::Snat(router.id, prefix.to_string().into()))
            .with("type", "snat")
            .with("external_ip", external_ip.to_string())
            .with("logical_ip", prefix.to_string())
            .labelled([(label::ROUTER, &*Name::Router(router.id).text())])
            .within([Name::Router(router.id)])
    };
    view.inside().into_iter().map(rule).collect()
}
