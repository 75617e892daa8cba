//! A router's routes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_model::{IpNet, PortId, SubnetId};

use crate::RouterView;

/// Traffic for a destination with several next hops is spread over them.
pub type RoutingTable = BTreeMap<IpNet, BTreeSet<NextHop>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NextHop {
    /// Absent if the destination is on the port's own link.
    pub via: Option<IpAddr>,
    pub port: PortId,
    pub origin: Origin,
}

/// Of two routes to one destination, that of the later origin counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// Through the gateway of this external subnet.
    Default(SubnetId),
    /// To a part of the external network in which the router has no address.
    OnLink,
    Extra,
    Connected,
}

impl RouterView {
    pub fn routing_table(&self) -> RoutingTable {
        let mut table = RoutingTable::new();
        let hop = |port, via, origin| NextHop { via, port, origin };
        for gateway in &self.gateways {
            let port = gateway.port.id;
            let upstream = gateway.port.addresses.iter().filter_map(|it| Some((it.subnet, it.gateway?)));
            // One for each IP version.
            let first = |is_ipv4| upstream.clone().find(|(_, router)| router.is_ipv4() == is_ipv4);
            for (subnet, router) in [true, false].into_iter().filter_map(first) {
                let hops = table.entry(IpNet::new_assert(router, 0).trunc()).or_default();
                if self.ecmp || hops.is_empty() {
                    hops.insert(hop(port, Some(router), Origin::Default(subnet)));
                }
            }
            let far_routers = upstream.map(|(_, router)| router).filter(|&it| !gateway.port.reaches(it));
            let on_link = gateway.on_link.iter().copied().chain(far_routers.map(IpNet::from));
            table.extend(on_link.map(|prefix| (prefix, [hop(port, None, Origin::OnLink)].into())));
        }
        for route in &self.extra_routes {
            // It is left out until a port reaches its next hop.
            let Some(port) = self.ports().find(|port| port.reaches(route.nexthop)) else { continue };
            let hops = table.entry(route.destination.trunc()).or_default();
            hops.retain(|hop| hop.origin == Origin::Extra);
            hops.insert(hop(port.id, Some(route.nexthop), Origin::Extra));
        }
        // Of several gateways on one subnet, the first counts.
        for port in Vec::from_iter(self.ports()).into_iter().rev() {
            table.extend(
                port.addresses.iter().map(|it| (it.cidr, [hop(port.id, None, Origin::Connected)].into())),
            );
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use baryon_model::{Route, Uuid};

    use super::*;
    use crate::{Address, Gateway, RouterPort};

    fn port(number: u128, address: &str, gateway: &str) -> RouterPort {
        let (id, address) = (Uuid::from_u128(number), address.parse::<IpNet>().unwrap());
        let address = Address {
            scope: None,
            ip: address.addr(),
            subnet: id.into(),
            cidr: address.trunc(),
            gateway: gateway.parse().ok(),
        };
        RouterPort { id: id.into(), network: id.into(), addresses: vec![address] }
    }

    fn view(upstream: &str, routes: &[(&str, &str)]) -> RouterView {
        let on_link = ["203.0.113.0/24", "198.51.100.0/24"].map(|it| it.parse().unwrap()).into();
        let route = |(to, via): &(&str, &str)| Route {
            destination: to.parse().unwrap(),
            nexthop: via.parse().unwrap(),
        };
        RouterView {
            ecmp: false,
            interfaces: vec![port(1, "10.0.0.1/24", "10.0.0.1")],
            gateways: vec![Gateway { port: port(2, "203.0.113.9/24", upstream), snat: true, on_link }],
            extra_routes: routes.iter().map(route).collect(),
        }
    }

    /// Each next hop for a destination, as `PORT` or `PORT via ADDRESS`.
    fn hops(view: &RouterView, destination: &str) -> Vec<String> {
        let hops = view.routing_table().remove(&destination.parse().unwrap()).unwrap_or_default();
        let via = |hop: &NextHop| hop.via.map(|via| format!(" via {via}")).unwrap_or_default();
        hops.iter().map(|hop| format!("{}{}", hop.port.0.as_u128(), via(hop))).collect()
    }

    #[test]
    fn a_gateway_gives_a_default_route_and_the_whole_external_network() {
        let view = view("192.0.2.1", &[]);
        assert_eq!(hops(&view, "0.0.0.0/0"), ["2 via 192.0.2.1"]);
        for on_link in ["192.0.2.1/32", "198.51.100.0/24", "203.0.113.0/24"] {
            assert_eq!(hops(&view, on_link), ["2"]);
        }
    }

    #[test]
    fn extra_routes_replace_the_gateways_but_no_connected_subnet() {
        let routes = [("0.0.0.0/0", "10.0.0.7"), ("0.0.0.0/0", "10.0.0.8"), ("203.0.113.0/24", "10.0.0.7")];
        let view = view("203.0.113.1", &routes);
        assert_eq!(hops(&view, "0.0.0.0/0"), ["1 via 10.0.0.7", "1 via 10.0.0.8"]);
        assert_eq!(hops(&view, "203.0.113.0/24"), ["2"]);
    }

    #[test]
    fn a_route_waits_for_a_port_that_reaches_its_next_hop() {
        assert_eq!(
            hops(&view("203.0.113.1", &[("0.0.0.0/0", "10.5.0.7")]), "0.0.0.0/0"),
            ["2 via 203.0.113.1"]
        );
    }

    #[test]
    fn of_several_gateways_the_first_with_a_next_hop_is_the_way_out() {
        let mut view = view("", &[]);
        for port in [port(3, "192.0.2.9/24", "192.0.2.1"), port(4, "172.16.0.9/24", "172.16.0.1")] {
            view.gateways.push(Gateway { port, snat: false, on_link: Vec::new() });
        }
        assert_eq!(hops(&view, "0.0.0.0/0"), ["3 via 192.0.2.1"]);
        assert_eq!(hops(&view, "172.16.0.0/24"), ["4"]);
    }

    #[test]
    fn what_is_routed_inward_is_behind_the_router_too() {
        let view = view("203.0.113.1", &[("10.8.0.9/16", "10.0.0.7"), ("172.16.0.0/12", "203.0.113.7")]);
        assert_eq!(
            Vec::from_iter(view.translated_by(&view.gateways[0]).iter().map(IpNet::to_string)),
            ["10.0.0.0/24", "10.8.0.0/16"]
        );
    }
}
