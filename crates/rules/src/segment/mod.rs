//! A network's segments.

mod allocation;
pub(crate) mod dynamic;
pub mod range;
pub mod routed;
#[cfg(test)]
mod tests;

pub use allocation::{SegmentRequest, VXLAN_OVERHEAD, ip_header_size, max_mtu};
use baryon_model::{Meta, Network, NetworkId, NetworkSegment, NetworkType, Physnet, Segment, SegmentId};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::{Context, Managed, NoChanges, Result, network};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub network_id: NetworkId,
    pub network_type: NetworkType,
    pub physical_network: Option<Physnet>,
    pub segmentation_id: Option<u32>,
}

impl Managed for NetworkSegment {
    type New = New;
    type Changes = NoChanges;

    const IS_GLOBAL: bool = true;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<SegmentId> {
        let mut network = Network::clone(&*cx.find(new.network_id)?);
        let request = SegmentRequest {
            network_type: Some(new.network_type),
            physnet: new.physical_network,
            id: new.segmentation_id,
        };
        let meta = Meta { project: network.meta.project.clone(), ..meta };
        let id = add(cx, &mut network, meta, &request)?;
        let max = max_mtu(cx.settings, &network.segments);
        if network.mtu > max {
            invalid!("the segment carries an MTU of {max}: first lower the network's from {}", network.mtu);
        }
        network::ensure_tags_can_pass(cx, &network)?;
        cx.put(network);
        Ok(id)
    }

    fn delete(cx: &mut Context, record: &Self) -> Result<()> {
        if let Some(reason) = use_of(cx, record) {
            refuse!(Conflict "SegmentInUse", "Segment {} cannot be deleted: {reason}.", record.id);
        }
        cx.edit::<Network>(record.network, |network| network.segments.retain(|it| *it != record.segment));
        cx.remove::<Self>(record.id);
        Ok(())
    }
}

/// Takes a segment for a network, which the caller goes on to store.
pub(crate) fn add(
    cx: &mut Context,
    network: &mut Network,
    meta: Meta,
    request: &SegmentRequest,
) -> Result<SegmentId> {
    let segment = allocation::choose(cx, &network.meta.project, request)?;
    if network.segments.contains(&segment) {
        invalid!("the network has such a {} segment already", segment.network_type());
    }
    network.segments.push(segment.clone());
    let id = cx.new_id::<NetworkSegment>();
    cx.put(NetworkSegment { id, meta, network: network.id, segment, dynamic: false });
    Ok(id)
}

fn use_of(cx: &Context, record: &NetworkSegment) -> Option<String> {
    if let Some(subnet) = cx.subnets.by_segment(record.id).next() {
        return Some(format!("subnet {} is on it", subnet.id));
    }
    let is_on_it = |binding: &baryon_model::Binding| {
        let bound = binding.levels().iter().map(|level| &level.segment);
        bound.chain(binding.handed_on()).any(|segment| *segment == record.segment)
    };
    let port = cx.ports.by_network(record.network).find(|port| port.bindings().any(is_on_it))?;
    Some(format!("port {} is bound to it", port.id))
}

/// Gives a VLAN network the tag that the request names, if that is all that it would change.
pub(crate) fn retag(cx: &mut Context, network: &mut Network, request: &SegmentRequest) -> Result<()> {
    let [old @ Segment::Vlan { physnet, .. }] = &network.segments[..] else { return Ok(()) };
    if request.is_met_by(old) || !(SegmentRequest { id: None, ..request.clone() }).is_met_by(old) {
        return Ok(());
    }
    if let Some(port) = cx.ports.by_network(network.id).find(|port| port.bound_hosts().next().is_some()) {
        invalid!("a network's VLAN can change only while none of its ports is bound, and {} is", port.id);
    }
    let wanted = SegmentRequest {
        network_type: Some(NetworkType::Vlan),
        physnet: Some(physnet.clone()),
        id: request.id,
    };
    let new = allocation::choose(cx, &network.meta.project, &wanted)?;
    for id in ids(cx.segments.by_network(network.id).filter(|record| record.segment == *old)) {
        cx.edit::<NetworkSegment>(id, |record| record.segment = new.clone());
    }
    network.segments = vec![new];
    Ok(())
}
