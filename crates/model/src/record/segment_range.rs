//! The VLANs and VNIs that projects' networks draw from.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Meta, NetworkType, Physnet, SegmentRangeId, SegmentSpace};

/// One that has a project is kept for that. The others are shared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SegmentRange {
    pub id: SegmentRangeId,
    pub meta: Meta,
    pub network_type: NetworkType,
    pub physnet: Option<Physnet>,
    pub ids: RangeInclusive<u32>,
    /// It only shows a range of the config file.
    pub is_default: bool,
}

impl SegmentRange {
    pub fn space(&self) -> SegmentSpace {
        (self.network_type, self.physnet.clone())
    }
}

indexes!(SegmentRangeIndexes for SegmentRange as range {
    defaults: () = range.is_default.then_some(());
    shared: NetworkType = (!range.is_default && range.meta.project.is_empty()).then_some(range.network_type);
    by_start: (SegmentSpace, u32) = (!range.is_default).then(|| (range.space(), *range.ids.start()));
});
