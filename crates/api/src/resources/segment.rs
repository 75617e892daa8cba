//! Segments.

use std::sync::LazyLock;

use baryon_model::{Network, NetworkSegment, NetworkType};

use super::look_up;
use crate::describe::{Attribute, Datum, Parent, Resource, Shape, attribute};
use crate::http::Routes;

static SEGMENT: LazyLock<Resource<NetworkSegment>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    parent: Parent::new::<Network>("network_id"),
    items: |_, _| 0,
    ..Resource::new("segment", "segments", "/segments")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&SEGMENT);
}

fn attributes() -> Vec<Attribute<NetworkSegment>> {
    let number = Shape::Int(0, u32::MAX.into()).nullable();
    let own = [
        Attribute::id(),
        Attribute { shape: Shape::TEXT.clearable(), ..Attribute::name() },
        Attribute::description(),
        attribute("network_id", Shape::Id, |_, it: &NetworkSegment| Datum::id(it.network))
            .required()
            .indexed(|cloud, id| look_up(&cloud.segments.index.by_network, id)),
        attribute("network_type", Shape::word(NetworkType::ALL), |_, it: &NetworkSegment| {
            it.segment.network_type().as_str().into()
        })
        .required(),
        attribute("physical_network", Shape::Text(64).nullable(), |_, it: &NetworkSegment| {
            it.segment.physnet().into()
        })
        .initial(),
        attribute("segmentation_id", number, |_, it: &NetworkSegment| it.segment.segmentation_id().into())
            .initial(),
    ];
    own.into_iter().chain(Attribute::history()).chain(Attribute::project().map(Attribute::unshown)).collect()
}
