//! The ranges that projects' networks draw from: those of the config file, and those that an operator adds.

use std::ops::RangeInclusive;

use baryon_config::ServerSettings;
use baryon_model::{
    Meta, NetworkType, Physnet, Segment, SegmentRange, SegmentRangeId, SegmentSpace, Snapshot, Text, Uuid,
    VlanTag, Vni,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::{Context, Error, Managed, Result};

type Ids = RangeInclusive<u32>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub shared: Option<bool>,
    pub network_type: NetworkType,
    pub physical_network: Option<Physnet>,
    pub minimum: u32,
    pub maximum: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub minimum: Option<u32>,
    pub maximum: Option<u32>,
}

impl Managed for SegmentRange {
    type New = New;
    type Changes = Changes;

    const IS_GLOBAL: bool = true;

    fn create(cx: &mut Context, mut meta: Meta, new: New) -> Result<SegmentRangeId> {
        let network_type = new.network_type;
        if !cx.settings.ml2.type_drivers.contains(&network_type) {
            refuse!(Invalid "NetworkSegmentRangeNetTypeNotSupported", "The type {network_type} is not in [ml2] type_drivers.");
        }
        let physnet = new.physical_network.filter(|it| network_type == NetworkType::Vlan && !it.is_empty());
        if network_type == NetworkType::Vlan && physnet.is_none() {
            invalid!("a range of VLANs needs a physical_network");
        }
        if new.shared.unwrap_or(true) {
            meta.project = Text::default();
        }
        let id = cx.new_id::<Self>();
        store(
            cx,
            Self { id, meta, network_type, physnet, ids: new.minimum..=new.maximum, is_default: false },
        )?;
        Ok(id)
    }

    fn update(cx: &mut Context, range: Self, Changes { minimum, maximum }: Changes) -> Result<()> {
        let ids = minimum.unwrap_or(*range.ids.start())..=maximum.unwrap_or(*range.ids.end());
        ensure_can_shrink(cx, &range, |id| ids.contains(&id))?;
        store(cx, Self { ids, ..range })
    }

    fn delete(cx: &mut Context, range: &Self) -> Result<()> {
        ensure_can_shrink(cx, range, |_| false)?;
        cx.remove::<Self>(range.id);
        Ok(())
    }
}

fn ensure_can_shrink(cx: &Context, range: &SegmentRange, stays: impl Fn(u32) -> bool) -> Result<()> {
    if range.is_default {
        refuse!(Invalid "NetworkSegmentRangeDefaultReadOnly", "Range {} comes from the config file: change it there.", range.id);
    }
    if let Some((id, project)) = used(cx, range).find(|(id, _)| !stays(*id)) {
        refuse!(Conflict "NetworkSegmentRangeReferencedByProject", "A network of project {project} has the id {id} of range {}.", range.id);
    }
    Ok(())
}

fn store(cx: &mut Context, range: SegmentRange) -> Result<()> {
    let (first, last) = (*range.ids.start(), *range.ids.end());
    let fits = if range.physnet.is_some() {
        VlanTag::try_from(last).map(drop)
    } else {
        Vni::try_from(last).map(drop)
    };
    fits.map_err(Error::invalid)?;
    if first > last {
        invalid!("the minimum {first} is above the maximum {last}");
    }
    let earlier = cx.segment_ranges.index.by_start.ids_within((range.space(), 0), (range.space(), last));
    if let Some(other) =
        cx.segment_ranges.all_of(earlier).find(|it| it.id != range.id && *it.ids.end() >= first)
    {
        refuse!(Conflict "NetworkSegmentRangeOverlaps", "It overlaps with range {}.", other.id);
    }
    cx.put(range);
    Ok(())
}

/// Each id of the range that a network has, with that network's project.
pub fn used<'a>(
    cloud: &'a Snapshot,
    range: &SegmentRange,
) -> impl Iterator<Item = (u32, &'a Text)> + use<'a> {
    let [first, last] = [range.ids.start(), range.ids.end()].map(|&id| (range.space(), id.into()));
    let records = cloud.segments.all_of(cloud.segments.index.by_claim.ids_within(first, last));
    records.filter_map(|record| Some((record.segment.segmentation_id()?, &record.meta.project)))
}

fn configured(settings: &ServerSettings) -> impl Iterator<Item = (SegmentSpace, Ids)> {
    let ml2 = &settings.ml2;
    let vlans = ml2.network_vlan_ranges.iter().filter_map(|range| {
        let tags = range.tags.as_ref()?;
        Some((
            (NetworkType::Vlan, Some(range.physnet.clone())),
            tags.start().get().into()..=tags.end().get().into(),
        ))
    });
    let tunnels =
        [(NetworkType::Vxlan, &ml2.vxlan_vni_ranges), (NetworkType::Geneve, &ml2.geneve_vni_ranges)];
    let tunnels = tunnels
        .into_iter()
        .flat_map(|(kind, all)| all.iter().map(move |it| ((kind, None), it.start().get()..=it.end().get())));
    vlans.chain(tunnels).filter(|((kind, _), _)| ml2.type_drivers.contains(kind))
}

/// The config file's ranges as records. An id follows from its range, so it stays for as long as that does.
fn defaults(settings: &ServerSettings) -> impl Iterator<Item = SegmentRange> {
    configured(settings).map(|((network_type, physnet), ids)| {
        let name =
            format!("{network_type}:{}:{}:{}", physnet.as_deref().unwrap_or(""), ids.start(), ids.end());
        let id = Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).into();
        SegmentRange { id, meta: Meta::default(), network_type, physnet, ids, is_default: true }
    })
}

pub fn is_configured(settings: &ServerSettings, range: &SegmentRange) -> bool {
    configured(settings).any(|(space, ids)| space == range.space() && ids == range.ids)
}

pub fn has_current_defaults(cloud: &Snapshot, settings: &ServerSettings) -> bool {
    let stored = cloud.segment_ranges.defaults(()).map(|range| range.id);
    std::collections::BTreeSet::from_iter(defaults(settings).map(|range| range.id)).into_iter().eq(stored)
}

pub(crate) fn store_defaults(cx: &mut Context) {
    let mut wanted = Vec::from_iter(defaults(cx.settings));
    for stored in ids(cx.segment_ranges.defaults(())) {
        if wanted.extract_if(.., |range| range.id == stored).count() == 0 {
            cx.remove::<SegmentRange>(stored);
        }
    }
    wanted.into_iter().for_each(|range| cx.put(range));
}

/// The operator's range that holds this id.
fn around<'a>(cloud: &'a Snapshot, space: &SegmentSpace, id: u32) -> Option<&'a SegmentRange> {
    let (_, found) = cloud.segment_ranges.index.by_start.last_up_to((space.clone(), id))?;
    Some(&*cloud.segment_ranges[(*found).into()])
        .filter(|range| range.space() == *space && range.ids.contains(&id))
}

/// Whether the physical network may have VLAN networks.
pub(super) fn knows(cx: &Context, physnet: &Physnet) -> bool {
    let space = (NetworkType::Vlan, Some(physnet.clone()));
    cx.settings.ml2.network_vlan_ranges.iter().any(|range| range.physnet == physnet)
        || cx.segment_ranges.index.by_start.ids_within((space.clone(), 0), (space, u32::MAX)).next().is_some()
}

/// Whether a project could have drawn the segment, so that nothing outside the cloud knows it.
pub(crate) fn is_for_projects(cx: &Context, segment: &Segment) -> bool {
    let Some(((space, _), id)) = segment.claim().zip(segment.segmentation_id()) else {
        return *segment == Segment::Local;
    };
    configured(cx.settings).any(|(of, ids)| of == space && ids.contains(&id))
        || around(cx, &space, id).is_some()
}

/// From the project's own ranges if it can, and never from another project's.
pub(super) fn free_id(
    cx: &Context,
    project: &str,
    kind: NetworkType,
    physnet: Option<&Physnet>,
) -> Option<(Option<Physnet>, u32)> {
    let own = cx.segment_ranges.by_project(project.into()).filter(|_| !project.is_empty());
    let of = |range: &std::sync::Arc<SegmentRange>| (range.space(), range.ids.clone());
    let all = own.map(of).chain(configured(cx.settings)).chain(cx.segment_ranges.shared(kind).map(of));
    let mut fitting =
        all.filter(|((of, on), _)| *of == kind && physnet.is_none_or(|it| on.as_ref() == Some(it)));
    fitting.find_map(|(space, ids)| {
        let mut from = *ids.start();
        loop {
            let id = cx
                .segments
                .index
                .taken
                .first_free(&space, from.into(), (*ids.end()).into())?
                .try_into()
                .ok()?;
            match around(cx, &space, id).filter(|range| !["", project].contains(&&*range.meta.project)) {
                Some(reserved) => from = reserved.ids.end() + 1,
                None => return Some((space.1, id)),
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_project_draws_from_its_own_range_first_and_nobody_else_does() {
        let mut cloud = Cloud::new("linuxbridge");
        let own = json!({"network_type": "vlan", "physical_network": "rack1", "minimum": 100, "maximum": 101, "shared": false});
        let range = cloud.create("SegmentRange", own.clone());
        cloud.assert_refused(create("SegmentRange", own), "Conflict NetworkSegmentRangeOverlaps");
        let tags = ["other", "p", "p", "p"].map(|project| {
            cloud.caller.project = project.into();
            let network = cloud.provider_network("vlan", Some("rack1"));
            cloud.snapshot.networks[network.into()].segments[0].segmentation_id().unwrap()
        });
        assert_eq!(tags, [102, 100, 101, 103]);
        let shrink = update("SegmentRange", range, json!({"maximum": 100}));
        cloud.assert_refused(shrink, "Conflict NetworkSegmentRangeReferencedByProject: 101");
    }
}
