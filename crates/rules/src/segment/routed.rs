//! Routed provider networks: each subnet is on one segment, and routers outside the cloud join them.
//!
//! A port's address then depends on its host, and once it has an address, its host depends on that.

use std::collections::BTreeSet;
use std::iter::successors;
use std::sync::Arc;

use baryon_model::{
    Binding, Format, Host, IpAllocation, IpNet, NetworkId, NetworkSegment, Port, Role, Route, Segment,
    SegmentId, Snapshot, Subnet,
};

use crate::context::ids;
use crate::error::refuse;
use crate::{Context, Result, binding, ipam};

pub fn is_routed(cloud: &Snapshot, network: NetworkId) -> bool {
    cloud.subnets.by_network(network).next().is_some_and(|subnet| subnet.segment.is_some())
}

/// Whether one of the host's agents can bring the segment to a guest.
pub fn reaches(cloud: &Snapshot, host: &Host, segment: &Segment) -> bool {
    cloud.agents.by_host(host.clone()).any(|agent| agent.job.reaches(segment))
}

/// The segment that a port's addresses tie it to.
pub fn segment_of<'a>(cloud: &'a Snapshot, port: &Port) -> Option<&'a Arc<NetworkSegment>> {
    cloud.segments.get(cloud.subnets.get(port.fixed_ips.first()?.subnet)?.segment?)
}

/// The segments that a port may be bound to.
pub(crate) fn open_to<'a>(cloud: &'a Snapshot, port: &Port) -> &'a [Segment] {
    // A service port has addresses on every segment.
    match segment_of(cloud, port).filter(|_| port.role != Role::Service) {
        Some(record) => std::slice::from_ref(&record.segment),
        None => &cloud.networks[port.network].segments,
    }
}

/// Gives a port that was waiting for its host the addresses of a segment there. Returns whether it did.
pub(crate) fn give_deferred_addresses(cx: &mut Context, port: &mut Port, binding: &Binding) -> Result<bool> {
    let host = &binding.host;
    if port.ip_allocation != IpAllocation::Deferred || !port.fixed_ips.is_empty() || host.is_empty() {
        return Ok(false);
    }
    let subnets = ipam::subnets_of(cx, port.network);
    if !is_routed(cx, port.network) {
        return ipam::assign_among(cx, port, &subnets).map(|()| !subnets.is_empty());
    }
    let on_offer =
        cx.segments.by_network(port.network).filter(|it| cx.subnets.index.by_segment.contains(it.id));
    let mut segments: Vec<_> = on_offer.filter(|it| reaches(cx, host, &it.segment)).cloned().collect();
    // A host may reach one segment through SR-IOV and another through a bridge.
    segments.sort_by_cached_key(|it| !binding::might_bind(cx, port, binding, &it.segment));
    let mut exhausted = None;
    for segment in segments {
        let on_it: Vec<_> = subnets.iter().filter(|it| it.segment == Some(segment.id)).cloned().collect();
        match ipam::assign_among(cx, port, &on_it) {
            Ok(()) => return Ok(true),
            Err(error) => exhausted = Some(error),
        }
        port.fixed_ips.clear();
    }
    match exhausted {
        Some(error) => Err(error),
        None => refuse!(
            Conflict "HostNotConnectedToAnySegment",
            "Host {host} reaches no segment of network {} that has a subnet.", port.network
        ),
    }
}

/// A guest's addresses are all on one segment, which its host reaches.
pub(crate) fn ensure_in_reach(cx: &Context, port: &Port) -> Result<()> {
    let Some(record) = segment_of(cx, port).filter(|_| port.role == Role::Guest) else { return Ok(()) };
    if port.fixed_ips.iter().any(|fixed| cx.subnets[fixed.subnet].segment != Some(record.id)) {
        refuse!(Invalid "FixedIpsSubnetsNotOnSameSegment", "A port's addresses must all be on one segment.");
    }
    let host = &port.binding.host;
    let is_bound_elsewhere = port.binding.levels().first().is_some_and(|top| top.segment != record.segment);
    // An external driver may know of hosts that have no agent.
    let has_taker = port.binding.bound().is_some() || port.binding.pending().is_some();
    if is_bound_elsewhere || !(host.is_empty() || has_taker || reaches(cx, host, &record.segment)) {
        refuse!(
            Conflict "HostNotCompatibleWithFixedIps",
            "The addresses of port {} are on a segment that it cannot use on its host.", port.id
        );
    }
    Ok(())
}

/// Either all of a network's subnets name one of its segments, or none does.
pub(crate) fn ensure_subnet_fits(cx: &Context, subnet: &Subnet) -> Result<()> {
    let mut others = cx.subnets.by_network(subnet.network).filter(|other| other.id != subnet.id);
    if let Some(id) = subnet.segment {
        let record = cx.find::<NetworkSegment>(id)?;
        if record.network != subnet.network {
            refuse!(Invalid "NetworkIdsDontMatch", "Segment {id} is not on network {}.", subnet.network);
        }
        if record.dynamic {
            refuse!(Invalid "SubnetCantAssociateToDynamicSegment", "Segment {id} is dynamic, so it cannot have subnets.");
        }
    }
    if others.next().is_some_and(|other| other.segment.is_some() != subnet.segment.is_some()) {
        refuse!(
            Invalid "SubnetsNotAllAssociatedWithSegments",
            "Either every subnet of network {} has a segment_id, or none does.", subnet.network
        );
    }
    Ok(())
}

/// The routes by which a subnet's guests reach those of the other segments, even if their default route leads elsewhere.
pub(crate) fn peer_routes(cloud: &Snapshot, subnet: &Subnet) -> Vec<Route> {
    let Some(nexthop) = subnet.segment.and(subnet.gateway).filter(|_| cloud.format >= Format::V2) else {
        return Vec::new();
    };
    let peers = cloud
        .subnets
        .by_version((subnet.network, subnet.ip_version()))
        .filter(|it| it.segment != subnet.segment);
    peers.filter(|it| it.id != subnet.id).map(|peer| Route { destination: peer.cidr, nexthop }).collect()
}

/// Adds those of them that none of its own routes covers.
pub(crate) fn add_peer_routes(cloud: &Snapshot, subnet: &mut Subnet) {
    let mut routes = peer_routes(cloud, subnet);
    let own = BTreeSet::from_iter(subnet.routes.iter().map(|own| own.destination.trunc()));
    routes.retain(|route| {
        !successors(Some(route.destination), IpNet::supernet).any(|prefix| own.contains(&prefix))
    });
    subnet.routes.extend(routes);
}

/// After a subnet has come or gone.
pub(crate) fn sync_peer_routes(cx: &mut Context, network: NetworkId, gone: Option<IpNet>) {
    for id in ids(cx.subnets.by_network(network).take_while(|subnet| subnet.segment.is_some())) {
        let mut subnet = Subnet::clone(&cx.subnets[id]);
        subnet
            .routes
            .retain(|route| (Some(route.destination), Some(route.nexthop)) != (gone, subnet.gateway));
        add_peer_routes(cx, &mut subnet);
        cx.put(subnet);
    }
}

/// Turns a network of one segment and one subnet into a routed one. Nothing else leaves its ports as they are.
pub(crate) fn move_subnet(cx: &Context, subnet: &mut Subnet, segment: Option<SegmentId>) -> Result<()> {
    if subnet.segment.is_some() {
        refuse!(Invalid "SubnetSegmentAssociationChangeNotAllowed", "Subnet {} has a segment, which cannot change.", subnet.id);
    }
    if cx.networks[subnet.network].segments.len() > 1 {
        refuse!(
            Invalid "NoUpdateSubnetWhenMultipleSegmentsOnNetwork",
            "A subnet can only be given a segment while its network has no other."
        );
    }
    subnet.segment = segment;
    ensure_subnet_fits(cx, subnet)
}
