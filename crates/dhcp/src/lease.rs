//! All that one guest is told, apart from its address and how long that lasts.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_model::{DhcpOption, IpNet, IpVersion, METADATA_IPV4, Route, generated_name};

use crate::{Scope, Value, extra, v4, v6};

#[derive(Debug, Clone, PartialEq)]
pub struct Lease {
    /// By their codes. An empty one is not to be sent, even by a back end that has a default for it.
    pub options: BTreeMap<u16, Value>,
    /// Where the guest then sends what is not for its own subnet. An unspecified next hop means on-link.
    pub routes: Vec<Route>,
}

/// The name of a guest at one of its addresses.
pub fn hostname(dns_name: &str, ip: IpAddr) -> String {
    if dns_name.is_empty() { generated_name(ip) } else { dns_name.into() }
}

impl Lease {
    /// `extras` are the port's. Some may be only for iPXE, or only for other clients.
    pub fn new(scope: &Scope, hostname: &str, extras: &[DhcpOption], is_ipxe: bool) -> Self {
        let name_servers = Value::Addresses(scope.name_servers());
        let mut options = match scope.version() {
            IpVersion::V4 => BTreeMap::from([
                (v4::NAME_SERVERS, name_servers),
                (v4::HOSTNAME, Value::Text(hostname.into())),
                (v4::DOMAIN, Value::Text(scope.domain.clone())),
                (v4::MTU, Value::Number { value: scope.mtu.min(u16::MAX.into()), width: 2 }),
            ]),
            IpVersion::V6 => BTreeMap::from([
                (v6::NAME_SERVERS, name_servers),
                (v6::SEARCH_LIST, Value::Domains(vec![scope.domain.clone()])),
            ]),
        };
        options.extend(extra::for_client(extras, scope.version(), is_ipxe));
        match scope.version() {
            IpVersion::V4 => Self::completed(scope, options),
            // These come from router advertisements, or with the guest's metadata.
            IpVersion::V6 => Self { options, routes: routes(scope, default_hop(scope), &[]) },
        }
    }

    /// Adds the IPv4 options that follow from those that the port may just have replaced.
    fn completed(scope: &Scope, mut options: BTreeMap<u16, Value>) -> Self {
        if let Some(Value::Text(tftp_server)) = options.get(&v4::TFTP_SERVER)
            && let Ok(ip) = tftp_server.parse()
        {
            options.entry(v4::NEXT_SERVER).or_insert(Value::Addresses(vec![IpAddr::V4(ip)]));
        }
        let own = options.get(&v4::ROUTES).map_or(&[][..], Value::routes);
        let router = options.get(&v4::ROUTER).map_or(default_hop(scope), Value::first_address);
        let router = default_among(own).or(router);
        let mut all = routes(scope, router, own);

        let beyond_link = router.filter(|router| !router.is_unspecified());
        options.entry(v4::ROUTER).or_insert(Value::Addresses(Vec::from_iter(beyond_link)));
        let router_alone = Vec::from_iter(options[&v4::ROUTER].first_address().map(default_route));
        if options.get(&v4::ROUTES).is_some_and(Value::is_empty) {
            all = router_alone;
        } else if all != router_alone || options.contains_key(&v4::ROUTES) {
            options.insert(v4::ROUTES, Value::Routes(all.clone()));
        }
        if let Some(Value::Routes(own)) = options.get_mut(&v4::MICROSOFT_ROUTES) {
            *own = routes(scope, default_among(own).or(router), own);
        }
        Self { options, routes: all }
    }
}

/// A client that takes these ignores the router option (RFC 3442), so the default route is among them.
///
/// For each destination the port's `own` routes count, or else the subnet's, or else those that go without saying.
fn routes(scope: &Scope, router: Option<IpAddr>, own: &[Route]) -> Vec<Route> {
    let is_ipv4 = scope.version() == IpVersion::V4;
    let metadata = scope.service_ip.filter(|_| scope.metadata && is_ipv4);
    let metadata = metadata.map(|nexthop| Route { destination: IpAddr::V4(METADATA_IPV4).into(), nexthop });
    let neighbours = scope.on_link.iter().filter(|it| is_ipv4 && it.addr().is_ipv4() && **it != scope.cidr);
    let far_router = router.filter(|router| !router.is_unspecified() && !scope.cidr.contains(router));
    let on_link = neighbours.copied().chain(far_router.map(IpNet::from));
    let on_link = on_link.map(|destination| Route { destination, nexthop: scope.version().unspecified() });

    let mut routes = Vec::from_iter(metadata.into_iter().chain(on_link));
    for listed in [scope.routes, own] {
        let listed = listed.iter().map(|&route| Route { destination: route.destination.trunc(), ..route });
        let listed = Vec::from_iter(listed.filter(|route| route.destination.prefix_len() > 0));
        let destinations = BTreeSet::from_iter(listed.iter().map(|route| route.destination));
        routes.retain(|route| !destinations.contains(&route.destination));
        routes.extend(listed);
    }
    routes.extend(router.map(default_route));
    routes
        .retain(|route| [route.destination.addr(), route.nexthop].map(IpVersion::of) == [scope.version(); 2]);
    routes
}

fn default_hop(scope: &Scope) -> Option<IpAddr> {
    default_among(scope.routes).or(scope.gateway)
}

fn default_among(routes: &[Route]) -> Option<IpAddr> {
    routes.iter().find(|route| route.destination.prefix_len() == 0).map(|route| route.nexthop)
}

fn default_route(nexthop: IpAddr) -> Route {
    Route { destination: IpNet::new_assert(nexthop, 0).trunc(), nexthop }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{extras, scope};

    fn lease(scope: &Scope, options: &[(&str, &str)]) -> Lease {
        Lease::new(scope, "web", &extras(options), false)
    }

    fn route(destination: &str, nexthop: &str) -> Route {
        Route { destination: destination.parse().unwrap(), nexthop: nexthop.parse().unwrap() }
    }

    fn metadata() -> Route {
        route("169.254.169.254/32", "10.0.0.2")
    }

    #[test]
    fn a_ports_routes_join_the_subnets_and_win_for_the_same_destination() {
        let routes = [route("10.7.0.0/16", "10.0.0.7"), route("10.8.0.0/16", "10.0.0.8")];
        let lease = lease(&Scope { routes: &routes, ..scope() }, &[("121", "10.8.0.0/16,10.0.0.9")]);
        let all = [metadata(), routes[0], route("10.8.0.0/16", "10.0.0.9"), route("0.0.0.0/0", "10.0.0.1")];
        assert_eq!(lease.options[&v4::ROUTES].routes(), all);
    }

    #[test]
    fn the_router_option_and_the_default_route_agree() {
        let routes = [route("0.0.0.0/0", "10.0.0.7")];
        let scope = Scope { routes: &routes, ..scope() };
        for (options, router) in [
            (&[][..], "10.0.0.7"),
            (&[("router", "10.0.0.8")], "10.0.0.8"),
            (&[("classless-static-route", "0.0.0.0/0,10.0.0.9")], "10.0.0.9"),
        ] {
            let lease = lease(&scope, options);
            assert_eq!(lease.options[&v4::ROUTER].first_address(), router.parse().ok());
            assert_eq!(lease.routes, [metadata(), route("0.0.0.0/0", router)]);
        }
    }

    #[test]
    fn an_empty_value_takes_an_option_away() {
        let no_router = lease(&scope(), &[("router", "")]);
        assert!(no_router.options[&v4::ROUTER].is_empty());
        assert_eq!(no_router.routes, [metadata()]);
        let no_routes = lease(&scope(), &[("121", "")]);
        assert!(no_routes.options[&v4::ROUTES].is_empty());
        assert_eq!(no_routes.routes, [route("0.0.0.0/0", "10.0.0.1")]);
    }

    #[test]
    fn the_segments_other_subnets_and_a_far_gateway_are_on_link() {
        let on_link = ["10.0.0.0/24", "10.0.1.0/24", "fd00::/64"].map(|it| it.parse().unwrap()).into();
        let scope = Scope { on_link, gateway: "10.9.9.9".parse().ok(), metadata: false, ..scope() };
        assert_eq!(
            lease(&scope, &[]).routes,
            [
                route("10.0.1.0/24", "0.0.0.0"),
                route("10.9.9.9/32", "0.0.0.0"),
                route("0.0.0.0/0", "10.9.9.9")
            ]
        );
    }

    #[test]
    fn the_unspecified_address_is_never_a_name_server() {
        let (none, default) = ([IpVersion::V4.unspecified()], ["10.9.9.9".parse().unwrap()]);
        for (scope, options) in [
            (Scope { dns_servers: &none, default_dns_servers: &default, ..scope() }, &[][..]),
            (Scope { default_dns_servers: &none, ..scope() }, &[]),
            (scope(), &[("dns-server", "0.0.0.0")]),
        ] {
            assert!(lease(&scope, options).options[&v4::NAME_SERVERS].is_empty(), "{scope:?}");
        }
        assert_eq!(Scope { default_dns_servers: &default, ..scope() }.name_servers(), default);
        assert_eq!(scope().name_servers(), scope().service_ip.as_slice());
    }
}
