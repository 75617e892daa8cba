//! A router of the provider `ovn`, with its routes and source NAT.

use baryon_model::{IpNet, PortId, Provider, Router, RouterId, Text};
use baryon_ovsdb::Datum;
use baryon_routing::{Gateway, NextHop, Origin, RouterView};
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

    /// Also one that is about to come to OVN.
    pub(super) fn router_with_rows(self, id: RouterId) -> Option<&'a Router> {
        let has_rows = |it: &&Router| it.provider == Provider::Ovn || it.moving_to == Some(Provider::Ovn);
        self.cloud.routers.get(id).map(|router| &**router).filter(has_rows)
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
            rows.extend(hops.into_iter().flat_map(|hop| route(router, &view, destination, hop)));
        }
        if let [gateway] = &view.gateways[..] {
            rows.extend(snat(router, &view, gateway, |prefix| Name::Snat(router.id, prefix)));
        }
        rows
    }
}

/// Nothing for a route with no next hop: OVN derives those from the router's ports.
fn route(router: &Router, view: &RouterView, destination: IpNet, hop: NextHop) -> Vec<Planned> {
    let Some(via) = hop.via else { return Vec::new() };
    let row = |port: &str| {
        Planned::new(Name::Route(
            router.id,
            destination.to_string().into(),
            via.to_string().into(),
            port.into(),
        ))
        .with("ip_prefix", destination.to_string())
        .with("nexthop", via.to_string())
        .with("output_port", Datum::set(Some(port).filter(|it| !it.is_empty())))
        .within([Name::Router(router.id)])
    };
    let Origin::Default(subnet) = hop.origin else {
        return vec![row("").labelled([(label::STATIC_ROUTE, "true")])];
    };
    // OVN finds the port by the next hop, if exactly one reaches that. A route with BFD must name it.
    let is_plain = view.ports().filter(|port| port.reaches(via)).count() == 1 && !router.bfd;
    let port = if is_plain { String::new() } else { Name::RouterPort(hop.port).text() };
    let row = row(&port).labelled([
        (label::STATIC_ROUTE, "true"),
        (label::IS_GATEWAY, "true"),
        ("neutron:subnet_id", &subnet.to_string()),
    ]);
    if !router.bfd {
        return vec![row];
    }
    let session = Planned::new(Name::Bfd(router.id, port.as_str().into(), via.to_string().into()))
        .with("logical_port", port)
        .with("dst_ip", via.to_string())
        .labelled([(label::ROUTER, &*Name::Router(router.id).text())]);
    vec![row.referring("bfd", session.name.clone()), session]
}

/// One rule for each prefix that the gateway translates.
fn snat(router: &Router, view: &RouterView, gateway: &Gateway, name: impl Fn(Text) -> Name) -> Vec<Planned> {
    let rule = |prefix: IpNet| snat_rule(router.id, gateway, prefix, name(prefix.to_string().into()));
    view.translated_by(gateway).into_iter().filter_map(rule).collect()
}

pub fn snat_rule(router: RouterId, gateway: &Gateway, prefix: IpNet, name: Name) -> Option<Planned> {
    let external_ip = gateway.shared_ip().filter(|_| gateway.snat)?;
    let row = Planned::new(name)
        .with("type", "snat")
        .with("external_ip", external_ip.to_string())
        .with("logical_ip", prefix.to_string())
        .labelled([(label::ROUTER, &*Name::Router(router).text())]);
    Some(row.within([Name::Router(router)]))
}

impl Planner<'_> {
    /// On a router with several gateways each rule names its port, and so is planned with that.
    pub(super) fn gateway_snat(self, router: &Router, port: PortId) -> Vec<Planned> {
        if router.extra_gateways.is_empty() {
            return Vec::new();
        }
        let view = RouterView::of(self.cloud, router);
        let own = view.gateways.iter().filter(|gateway| gateway.port.id == port);
        let rules =
            own.flat_map(|gateway| snat(router, &view, gateway, |prefix| Name::GatewaySnat(port, prefix)));
        let labels = [(label::ROUTER, Name::Router(router.id).text()), (label::GATEWAY, port.to_string())];
        let labels = || labels.iter().map(|(key, value)| (*key, value.as_str()));
        rules.map(|rule| rule.labelled(labels()).referring("gateway_port", Name::RouterPort(port))).collect()
    }
}
