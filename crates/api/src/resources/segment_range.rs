//! Ranges of segments. Those of the config file show among them.

use std::sync::LazyLock;

use baryon_model::{Format, NetworkType, SegmentRange};
use baryon_rules::Command;
use baryon_rules::segment::range;

use crate::describe::{Attribute, Datum, Owned, Resource, Shape, attribute};
use crate::http::{Call, Routes, View};

/// A range of VNIs can have 16 million.
const MAX_AVAILABLE: usize = 1 << 16;

static RANGE: LazyLock<Resource<SegmentRange>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    since: Format::V2,
    may_lack_project: true,
    before_list: store_defaults,
    ..Resource::new("network_segment_range", "network_segment_ranges", "/network_segment_ranges")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&RANGE);
}

fn store_defaults(call: &Call) -> Option<Command> {
    let may_see = call.authorize("get_network_segment_range", &Owned("")).is_ok();
    (may_see && !range::has_current_defaults(call, call.settings())).then_some(Command::StoreDefaultRanges)
}

fn attributes() -> Vec<Attribute<SegmentRange>> {
    let bound = |name, read| attribute(name, Shape::Int(1, u32::MAX.into()), read).required().changeable();
    let types = [NetworkType::Vlan, NetworkType::Vxlan, NetworkType::Geneve];
    let own = [
        Attribute::id(),
        Attribute::name(),
        Attribute::description(),
        Attribute::tags(),
        attribute("default", Shape::Bool, |_, it: &SegmentRange| it.is_default.into()),
        attribute("shared", Shape::Bool, |_, it: &SegmentRange| it.meta.project.is_empty().into()).initial(),
        attribute("network_type", Shape::word(&types), |_, it: &SegmentRange| {
            it.network_type.as_str().into()
        })
        .required(),
        attribute("physical_network", Shape::Text(64).clearable(), |_, it: &SegmentRange| {
            it.physnet.as_deref().unwrap_or("").into()
        })
        .initial(),
        bound("minimum", |_, it: &SegmentRange| (*it.ids.start()).into()),
        bound("maximum", |_, it| (*it.ids.end()).into()),
        attribute("used", Shape::Free, |view, it| {
            Datum::Map(
                range::used(view, it).map(|(id, project)| (id.to_string().into(), project.into())).collect(),
            )
        }),
        attribute("available", Shape::COUNT.list(), available),
    ];
    own.into_iter().chain(Attribute::optional_project()).chain(Attribute::history()).collect()
}

fn available<'a>(view: &'a View, range: &'a SegmentRange) -> Datum<'a> {
    let space = range.space();
    let gaps = view.segments.index.taken.gaps(&space, (*range.ids.start()).into(), (*range.ids.end()).into());
    Datum::list(gaps.flat_map(|(first, last)| first as u32..=last as u32).take(MAX_AVAILABLE))
}
