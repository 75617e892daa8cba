//! "Get me a network": what Nova asks for when a server is booted with `networks: auto`.

use baryon_model::{IpVersion, Kind, Meta, Network, NetworkId, Role, Router, Snapshot, Subnet, Topology};

use crate::context::ids;
use crate::error::refuse;
use crate::router::{gateway, interface};
use crate::{Context, Managed, Result, network, quota, router, subnet};

/// The default external network, and the IP versions that have a default subnet pool.
pub fn requirements(snapshot: &Snapshot) -> Result<(NetworkId, Vec<IpVersion>)> {
    let Some(external) = snapshot.networks.by_default(()).next() else {
        refuse!(Conflict "AutoAllocationFailure", "The cloud has no default external network. An admin can mark one with is_default.");
    };
    let versions: Vec<_> = snapshot.subnet_pools.index.by_default.keys_from(IpVersion::V4).copied().collect();
    if versions.is_empty() {
        refuse!(Conflict "AutoAllocationFailure", "The cloud has no default subnet pool. An admin can mark one with is_default.");
    }
    Ok((external.id, versions))
}

/// The project's automatic network, which is made with its subnets and router if there is none.
pub(crate) fn allocate(cx: &mut Context, project: &str) -> Result<NetworkId> {
    if let Some(topology) = cx.topologies.by_project(project.into()).next() {
        return Ok(topology.network);
    }
    let (external, versions) = requirements(cx)?;
    for (kind, more) in [(Kind::Network, 1), (Kind::Subnet, versions.len() as u64), (Kind::Router, 1)] {
        quota::ensure_room(cx, kind, project, more)?;
    }
    let meta = |name: &str| Meta::of(project).named(name);
    let network = Network::create(cx, meta("auto_allocated_network"), network::New::default())?;

    let gateway = gateway::GatewayRequest { network_id: Some(external), ..Default::default() };
    let changes = router::Changes { external_gateway_info: Some(gateway), ..Default::default() };
    let router =
        Router::create(cx, meta("auto_allocated_router"), router::New { changes, ..Default::default() })?;

    for ip_version in versions {
        let new = subnet::New {
            network_id: network,
            ip_version,
            cidr: None,
            subnetpool_id: None,
            use_default_subnetpool: true,
            prefixlen: None,
            ipv6_address_mode: None,
            ipv6_ra_mode: None,
            changes: Default::default(),
        };
        let subnet =
            Subnet::create(cx, meta(&format!("auto_allocated_subnet_v{}", u8::from(ip_version))), new)?;
        Subnet::after_create(cx, &[subnet])?;
        interface::add(cx, router, interface::InterfaceRequest { subnet_id: Some(subnet), port_id: None })?;
    }
    let id = cx.new_id::<Topology>();
    cx.put(Topology { id, meta: Meta::of(project), network, router: Some(router) });
    Ok(network)
}

pub(crate) fn delete(cx: &mut Context, project: &str) -> Result<()> {
    let Some(topology) = cx.topologies.by_project(project.into()).next().cloned() else { return Ok(()) };
    if let Some(id) = topology.router {
        let own = |port: &baryon_model::Port| {
            port.role == Role::RouterInterface(id) && port.network == topology.network
        };
        for port in ids(cx.ports.by_router(id).filter(|port| own(port))) {
            interface::remove(cx, id, interface::InterfaceRequest { port_id: Some(port), subnet_id: None })?;
        }
        let router = cx.routers[id].clone();
        Router::delete(cx, &router)?;
    }
    let network = cx.networks[topology.network].clone();
    Network::delete(cx, &network)
}
