//! A router's ports, with all that it needs to know of their subnets.

use std::collections::BTreeSet;
use std::net::IpAddr;

use baryon_model::{
    AddressScopeId, IpNet, IpVersion, NetworkId, Port, PortId, Provider, Role, Route, Router, Snapshot,
    SubnetId,
};

#[derive(Debug, Clone, Default)]
pub struct RouterView {
    pub interfaces: Vec<RouterPort>,
    pub gateways: Vec<Gateway>,
    /// The user's.
    pub extra_routes: Vec<Route>,
    /// Whether every gateway has a default route, and not just the first.
    pub ecmp: bool,
}

#[derive(Debug, Clone)]
pub struct RouterPort {
    pub id: PortId,
    pub network: NetworkId,
    pub addresses: Vec<Address>,
}

#[derive(Debug, Clone, Copy)]
pub struct Address {
    pub ip: IpAddr,
    pub subnet: SubnetId,
    pub cidr: IpNet,
    /// The subnet's: on an external network, the router's next hop.
    pub gateway: Option<IpAddr>,
    pub scope: Option<AddressScopeId>,
}

#[derive(Debug, Clone)]
pub struct Gateway {
    pub port: RouterPort,
    pub snat: bool,
    /// The external network's subnets that it reaches with no next hop. Floating IPs may come from any of them.
    pub on_link: Vec<IpNet>,
}

impl RouterView {
    pub fn of(cloud: &Snapshot, router: &Router) -> Self {
        let interfaces =
            cloud.ports.by_router(router.id).filter(|it| it.role == Role::RouterInterface(router.id));
        Self {
            interfaces: interfaces.map(|port| RouterPort::of(cloud, port)).collect(),
            gateways: Gateway::all_of(cloud, router).collect(),
            extra_routes: router.routes.clone(),
            ecmp: router.ecmp,
        }
    }

    pub fn ports(&self) -> impl Iterator<Item = &RouterPort> {
        self.interfaces.iter().chain(self.gateways.iter().map(|gateway| &gateway.port))
    }

    /// The IPv4 prefixes that need this gateway's SNAT: the router's subnets, and what it routes to through them,
    /// apart from those in the gateway's own address scope.
    pub fn translated_by(&self, gateway: &Gateway) -> BTreeSet<IpNet> {
        let interfaces =
            || self.interfaces.iter().filter(|port| !port.shares_scope_with(&gateway.port, IpVersion::V4));
        let subnets = interfaces().flat_map(|port| &port.addresses).map(|address| address.cidr);
        let inward = self.extra_routes.iter().filter(|it| interfaces().any(|port| port.reaches(it.nexthop)));
        let prefixes = subnets.chain(inward.map(|route| route.destination.trunc()));
        prefixes.filter(|prefix| prefix.addr().is_ipv4()).collect()
    }

    /// What an OVN router keeps outsiders from: all that it translates, unless that overlaps the external network.
    pub fn guarded_by(&self, cloud: &Snapshot, gateway: &Gateway) -> BTreeSet<IpNet> {
        let outside =
            Vec::from_iter(cloud.subnets.by_network(gateway.port.network).map(|subnet| subnet.cidr));
        let is_private =
            |prefix: &IpNet| !outside.iter().any(|it| it.contains(prefix) || prefix.contains(it));
        let translates = gateway.snat && gateway.shared_ip().is_some();
        self.translated_by(gateway).into_iter().filter(|prefix| translates && is_private(prefix)).collect()
    }

    /// The IPv4 subnets that the outside reaches by their own addresses. A route could name anybody's prefix, so none counts.
    pub fn in_scope_of(&self, gateway: &Gateway) -> BTreeSet<IpNet> {
        let interfaces =
            self.interfaces.iter().filter(|port| port.shares_scope_with(&gateway.port, IpVersion::V4));
        interfaces
            .flat_map(|port| &port.addresses)
            .map(|it| it.cidr)
            .filter(|it| it.addr().is_ipv4())
            .collect()
    }
}

impl RouterPort {
    pub fn of(cloud: &Snapshot, port: &Port) -> Self {
        let addresses = port.fixed_ips.iter().map(|fixed| {
            let subnet = &cloud.subnets[fixed.subnet];
            Address {
                ip: fixed.ip,
                subnet: subnet.id,
                cidr: subnet.cidr,
                gateway: subnet.gateway,
                scope: cloud.scope_of(subnet),
            }
        });
        Self { id: port.id, network: port.network, addresses: addresses.collect() }
    }

    /// Each address with its subnet's prefix length.
    pub fn cidrs(&self) -> impl Iterator<Item = IpNet> {
        self.addresses.iter().filter_map(|address| IpNet::new(address.ip, address.cidr.prefix_len()).ok())
    }

    pub fn scope(&self, version: IpVersion) -> Option<AddressScopeId> {
        self.addresses.iter().find(|address| IpVersion::of(address.ip) == version)?.scope
    }

    /// Whether both are in one address scope, so that packets between them are not translated.
    pub fn shares_scope_with(&self, other: &Self, version: IpVersion) -> bool {
        self.scope(version).is_some_and(|scope| other.scope(version) == Some(scope))
    }

    pub fn reaches(&self, neighbour: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.cidr.contains(&neighbour))
    }
}

impl Gateway {
    /// Cheaper than the whole view.
    pub fn all_of(cloud: &Snapshot, router: &Router) -> impl Iterator<Item = Self> {
        router.gateways().map(|gateway| {
            let port = &cloud.ports[gateway.port];
            // OVN reaches the other subnets through the upstream router.
            let subnets = (router.provider != Provider::Ovn).then(|| cloud.subnets.by_network(port.network));
            let on_link = subnets.into_iter().flatten().map(|subnet| subnet.cidr).collect();
            Self { port: RouterPort::of(cloud, port), snat: gateway.snat, on_link }
        })
    }

    /// The one that carries the router's floating IPs from this external network.
    pub fn on(cloud: &Snapshot, router: &Router, network: NetworkId) -> Option<Self> {
        Self::all_of(cloud, router).find(|gateway| gateway.port.network == network)
    }

    /// Where its floating IPs' packets go.
    pub fn ipv4_next_hop(&self) -> Option<IpAddr> {
        self.port.addresses.iter().filter_map(|address| address.gateway).find(IpAddr::is_ipv4)
    }

    /// The address that guests without a floating IP share. IPv6 is only routed.
    pub fn shared_ip(&self) -> Option<IpAddr> {
        self.port.addresses.iter().map(|address| address.ip).find(IpAddr::is_ipv4)
    }
}
