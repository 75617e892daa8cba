//! The segments that one mechanism driver hands on to the next, such as a network's VLAN within one rack.

use std::collections::BTreeSet;

use baryon_model::{Binding, Meta, NetworkId, NetworkSegment, Port, Record, Segment};

use super::{SegmentRequest, allocation};
use crate::context::ids;
use crate::{Context, Result};

/// The network's segment that meets the request. If it has none, it gets one.
pub(crate) fn take(cx: &mut Context, network: NetworkId, request: &SegmentRequest) -> Result<Segment> {
    if let Some(known) = cx.segments.by_network(network).find(|it| request.is_met_by(&it.segment)) {
        return Ok(known.segment.clone());
    }
    let segment = allocation::choose(cx, &cx.networks[network].meta.project, request)?;
    let (id, meta) = (cx.new_id::<NetworkSegment>(), Meta::of(&cx.networks[network].meta.project));
    cx.put(NetworkSegment { id, meta, network, segment: segment.clone(), dynamic: true });
    Ok(segment)
}

/// Frees those that this transaction has left without a binding.
pub(crate) fn release_unused(cx: &mut Context) {
    let were_bound = cx.changes().filter_map(|change| Port::delta(change)?.old.as_ref());
    let left = were_bound.filter(|old| old.bindings().flat_map(Binding::handed_on).next().is_some());
    let made = cx.changes().filter_map(|change| NetworkSegment::delta(change)?.new.as_ref());
    let made = made.filter(|new| new.dynamic).map(|new| new.network);
    let networks = BTreeSet::from_iter(left.map(|port| port.network).chain(made));
    for network in networks {
        let is_used = |segment: &Segment| cx.ports.index.by_handed_on.contains((network, segment.clone()));
        let unused = ids(cx.segments.by_network(network).filter(|it| it.dynamic && !is_used(&it.segment)));
        unused.into_iter().for_each(|id| cx.remove::<NetworkSegment>(id));
    }
}
