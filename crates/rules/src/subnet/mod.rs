//! Subnets.

mod layout;
pub mod pool;
pub(crate) mod prefixes;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use baryon_model::{
    FixedIp, Format, IpAllocation, IpNet, IpRange, IpVersion, Ipv6Mode, Meta, Network, NetworkId, Port, Role,
    Route, SegmentId, Snapshot, Subnet, SubnetId, SubnetPoolId, Text, Uuid, Work,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::port::service;
use crate::segment::routed;
use crate::{Context, Error, Managed, Result, budget, ipam, network, router, set};

const MAX_SERVICE_TYPES: usize = 64;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub network_id: NetworkId,
    pub ip_version: IpVersion,
    pub cidr: Option<IpNet>,
    pub subnetpool_id: Option<SubnetPoolId>,
    #[serde(default)]
    pub use_default_subnetpool: bool,
    pub prefixlen: Option<u8>,
    pub ipv6_address_mode: Option<Ipv6Mode>,
    pub ipv6_ra_mode: Option<Ipv6Mode>,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub gateway_ip: Option<Option<IpAddr>>,
    pub allocation_pools: Option<Vec<IpRange>>,
    pub enable_dhcp: Option<bool>,
    /// As the user wrote them.
    pub dns_nameservers: Option<Vec<Text>>,
    pub dns_publish_fixed_ip: Option<bool>,
    pub service_types: Option<Vec<Text>>,
    pub host_routes: Option<Vec<Route>>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub segment_id: Option<Option<SegmentId>>,
}

impl Managed for Subnet {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, mut new: New) -> Result<SubnetId> {
        new.changes.allocation_pools.take_if(|pools| pools.is_empty());
        let network = cx.find::<Network>(new.network_id)?;
        let (cidr, subnet_pool) = pool::choose_prefix(cx, &meta.project, &new)?;
        let mut changes = new.changes;
        let gateway = changes.gateway_ip.take().unwrap_or_else(|| Some(layout::default_gateway(cidr)));
        let mut subnet = Self {
            id: cx.new_id::<Self>(),
            meta,
            network: network.id,
            cidr,
            gateway,
            allocation_pools: layout::default_pools(cidr, gateway),
            dhcp: true,
            dns_servers: Vec::new(),
            routes: Vec::new(),
            address_mode: new.ipv6_address_mode,
            ra_mode: new.ipv6_ra_mode,
            subnet_pool,
            segment: changes.segment_id.flatten(),
            service_types: Vec::new(),
            dns_publish: false,
            dns_spellings: Vec::new(),
        };
        apply(cx, &mut subnet, changes)?;
        layout::check_pools(&subnet)?;
        ensure_fits(cx, &network, cidr, subnet_pool)?;
        routed::ensure_subnet_fits(cx, &subnet)?;
        let id = subnet.id;
        cx.put(subnet);
        Ok(id)
    }

    fn after_create(cx: &mut Context, ids: &[SubnetId]) -> Result<()> {
        let mut by_network = BTreeMap::<_, Vec<_>>::new();
        for subnet in cx.subnets.all_of(ids.iter().copied()) {
            by_network.entry(subnet.network).or_default().push(subnet.clone());
        }
        for (network, mut subnets) in by_network {
            subnets.retain(|subnet| subnet.is_autoconfigured());
            autoconfigure_ports(cx, network, &subnets)?;
            routed::sync_peer_routes(cx, network, None);
            sync_dependents(cx, network)?;
            budget::check(cx)?;
        }
        Ok(())
    }

    fn update(cx: &mut Context, mut subnet: Self, changes: Changes) -> Result<()> {
        if let Some(segment) = changes.segment_id.filter(|segment| *segment != subnet.segment) {
            routed::move_subnet(cx, &mut subnet, segment)?;
        }
        apply(cx, &mut subnet, changes)?;
        let old = &cx.subnets[subnet.id];
        if old.gateway != subnet.gateway {
            ensure_gateway_can_move(cx, old, subnet.gateway)?;
        }
        layout::check_pools(&subnet)?;
        let network = subnet.network;
        cx.put(subnet);
        sync_dependents(cx, network)
    }

    fn delete(cx: &mut Context, subnet: &Self) -> Result<()> {
        let id = subnet.id;
        let lets_go = |port: &Port| match port.role {
            Role::Service => true,
            Role::RouterInterface(_) => false,
            _ => subnet.is_autoconfigured(),
        };
        if let Some(port) = cx.ports.by_subnet(id).find(|port| !lets_go(port)) {
            refuse!(Conflict "SubnetInUse", "Ports still have addresses from subnet {id}, such as port {}.", port.id);
        }
        let ports = ids(cx.ports.by_subnet(id));
        budget::check_with(cx, readdressing(ports.len(), 1))?;
        for port in ports {
            cx.edit::<Port>(port, |port| port.fixed_ips.retain(|fixed| fixed.subnet != id));
            budget::check(cx)?;
        }
        cx.remove::<Self>(id);
        routed::sync_peer_routes(cx, subnet.network, Some(subnet.cidr));
        sync_dependents(cx, subnet.network)
    }

    fn is_open_to(&self, snapshot: &Snapshot, project: &str) -> bool {
        let network = &snapshot.networks[self.network];
        network.meta.project == project || network.is_open_to(snapshot, project)
    }

    fn open_to(snapshot: &Snapshot, project: &str) -> Vec<Uuid> {
        let own = snapshot.networks.by_project(project.into()).map(|network| network.id.0);
        let networks = own.chain(Network::open_to(snapshot, project));
        networks.flat_map(|network| snapshot.subnets.index.by_network.ids(network.into())).collect()
    }
}

fn apply(cx: &Context, subnet: &mut Subnet, changes: Changes) -> Result<()> {
    // The routes to its peers follow its gateway, and do not count against the limit.
    let automatic = routed::peer_routes(cx, subnet);
    set(&mut subnet.routes, changes.host_routes);
    subnet.routes.retain(|route| !automatic.contains(route));
    set(&mut subnet.gateway, changes.gateway_ip);
    set(&mut subnet.allocation_pools, changes.allocation_pools);
    set(&mut subnet.dhcp, changes.enable_dhcp);
    set(&mut subnet.dns_publish, changes.dns_publish_fixed_ip);
    set(&mut subnet.service_types, changes.service_types);
    if subnet.service_types.len() > MAX_SERVICE_TYPES {
        invalid!("a subnet can have {MAX_SERVICE_TYPES} service_types");
    }
    if let Some(written) = changes.dns_nameservers {
        subnet.dns_servers =
            written.iter().map(|it| it.parse().map_err(Error::invalid)).collect::<Result<_>>()?;
        let is_usual = subnet.dns_servers.iter().zip(&written).all(|(ip, text)| ip.to_string() == text);
        subnet.dns_spellings = if is_usual || cx.format < Format::V2 { Vec::new() } else { written };
    }
    subnet.allocation_pools.sort();
    layout::check(subnet, &cx.settings.networking)?;
    routed::add_peer_routes(cx, subnet);
    Ok(())
}

/// Brings along what depends on a network's subnets.
fn sync_dependents(cx: &mut Context, network: NetworkId) -> Result<()> {
    service::sync(cx, network)?;
    router::gateway::assign_missing_addresses(cx, network)?;
    cx.touch::<Network>(network);
    Ok(())
}

fn ensure_fits(cx: &Context, network: &Network, cidr: IpNet, pool: Option<SubnetPoolId>) -> Result<()> {
    let version = IpVersion::of(cidr.addr());
    network::ensure_mtu_suits(network.mtu, version)?;
    if let Some(other) = cx.subnets.overlapping(network.id, cidr) {
        invalid!("{cidr} overlaps with another subnet of the network: {}, which is {}", other.cidr, other.id);
    }
    let Some(other) = cx.subnets.by_version((network.id, version)).next() else { return Ok(()) };
    match (cx.scope_of(other), pool.map(|pool| cx.subnet_pools[pool].address_scope)) {
        (Some(scope), Some(own)) if own == Some(scope) => Ok(()),
        (Some(scope), Some(_)) => {
            refuse!(Invalid "NetworkAddressScopeAffinityError", "The network's subnets of this IP version are in address scope {scope}.")
        }
        _ if other.subnet_pool == pool => Ok(()),
        _ => refuse!(
            Invalid "NetworkSubnetPoolAffinityError",
            "A network's subnets of one IP version must share their subnet pool, or its address scope."
        ),
    }
}

fn ensure_gateway_can_move(cx: &Context, subnet: &Subnet, new: Option<IpAddr>) -> Result<()> {
    if let Some(ip) = subnet.gateway
        && let Some(port) = cx.ports.routing_at(FixedIp { ip, subnet: subnet.id }).next()
    {
        refuse!(Conflict "GatewayIpInUse", "The gateway address {ip} is in use by router port {}.", port.id);
    }
    if let Some(ip) =
        new.filter(|ip| cx.ports.serving_on(subnet.network).any(|port| port.ips().any(|it| it == *ip)))
    {
        refuse!(Conflict "GatewayIpInUse", "The address {ip} is in use by the network's DHCP port.");
    }
    Ok(())
}

/// Running guests will hear of the new prefixes and give themselves an address in each.
fn autoconfigure_ports(cx: &mut Context, network: NetworkId, subnets: &[Arc<Subnet>]) -> Result<()> {
    if subnets.is_empty() {
        return Ok(());
    }
    let listens = |port: &Port| {
        matches!(port.role, Role::Guest | Role::RouterGateway(_)) && port.ip_allocation != IpAllocation::None
    };
    let ports = ids(cx.ports.by_network(network).filter(|port| listens(port)));
    budget::check_with(cx, readdressing(ports.len(), subnets.len()))?;
    for id in ports {
        let mut port = Port::clone(&cx.ports[id]);
        let segment = routed::segment_of(cx, &port).map(|record| record.id);
        let owner = port.device_owner.clone();
        for subnet in subnets.iter().filter(|subnet| subnet.segment == segment && subnet.serves(&owner)) {
            ipam::add_implied(cx, &mut port, subnet)?;
        }
        cx.put(port);
        budget::check(cx)?;
    }
    Ok(())
}

/// The least that it takes to give so many ports so many addresses each, or to take them away.
fn readdressing(ports: usize, addresses: usize) -> Work {
    const INDEXES_OF_ADDRESSES: usize = 3;
    Work { writes: ports as u64, keys: (ports * addresses * INDEXES_OF_ADDRESSES) as u64, ..Work::default() }
}
