//! Finds free segments, and says how large a frame each carries.

use baryon_config::ServerSettings;
use baryon_model::{IpVersion, NetworkType, Physnet, Segment};
use serde::{Deserialize, Serialize};

use super::range;
use crate::error::{invalid, refuse};
use crate::{Context, Error, Result};

/// The outer Ethernet, UDP and VXLAN headers.
pub const VXLAN_OVERHEAD: u32 = 30;

pub fn ip_header_size(version: IpVersion) -> u32 {
    if version == IpVersion::V4 { 20 } else { 40 }
}

/// An operator's choice of segment. What it leaves open comes from the configured ranges.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SegmentRequest {
    #[serde(rename = "provider:network_type")]
    pub network_type: Option<NetworkType>,
    #[serde(rename = "provider:physical_network")]
    pub physnet: Option<Physnet>,
    #[serde(rename = "provider:segmentation_id")]
    pub id: Option<u32>,
}

impl SegmentRequest {
    pub(crate) fn is_empty(&self) -> bool {
        self.network_type.is_none() && self.physnet.is_none() && self.id.is_none()
    }

    pub(crate) fn is_met_by(&self, segment: &Segment) -> bool {
        self.network_type.is_none_or(|wanted| wanted == segment.network_type())
            && self.physnet.as_ref().is_none_or(|wanted| Some(wanted) == segment.physnet())
            && self.id.is_none_or(|wanted| wanted == segment.segmentation_id().unwrap_or(0))
    }
}

/// A free segment that meets the request. It is taken once it is stored.
pub(super) fn choose(cx: &Context, project: &str, request: &SegmentRequest) -> Result<Segment> {
    let ml2 = &cx.settings.ml2;
    let network_type = match request.network_type {
        Some(network_type) => network_type,
        None if request.is_empty() => return first_free(cx, project, &ml2.project_network_types, None),
        None => invalid!("provider:network_type is needed with the other provider attributes"),
    };
    if !ml2.type_drivers.contains(&network_type) {
        invalid!("the network type {network_type} is not in [ml2] type_drivers");
    }
    let physnet = request.physnet.clone().filter(|physnet| !physnet.is_empty());
    let id = request.id.filter(|&id| id != 0 || network_type != NetworkType::Flat);
    let segment = match (network_type, physnet, id) {
        (NetworkType::Local, None, None) => Segment::Local,
        (NetworkType::Flat, Some(physnet), None) if ml2.flat_networks.allows(&physnet) => {
            Segment::Flat { physnet }
        }
        (NetworkType::Flat, Some(physnet), None) => {
            invalid!("'{physnet}' is not in [ml2_type_flat] flat_networks")
        }
        (NetworkType::Vlan, Some(physnet), _) if !range::knows(cx, &physnet) => {
            invalid!("'{physnet}' is not in [ml2_type_vlan] network_vlan_ranges")
        }
        (NetworkType::Vlan, Some(physnet), Some(tag)) => {
            Segment::Vlan { physnet, tag: tag.try_into().map_err(Error::invalid)? }
        }
        (NetworkType::Vlan, physnet, None) => first_free(cx, project, &[network_type], physnet.as_ref())?,
        (NetworkType::Vxlan, None, Some(vni)) => {
            Segment::Vxlan { vni: vni.try_into().map_err(Error::invalid)? }
        }
        (NetworkType::Geneve, None, Some(vni)) => {
            Segment::Geneve { vni: vni.try_into().map_err(Error::invalid)? }
        }
        (NetworkType::Vxlan | NetworkType::Geneve, None, None) => {
            first_free(cx, project, &[network_type], None)?
        }
        (NetworkType::Flat | NetworkType::Vlan, None, _) => {
            invalid!("this {network_type} network needs provider:physical_network")
        }
        (NetworkType::Local | NetworkType::Flat, _, Some(_)) => {
            invalid!("a {network_type} network has no provider:segmentation_id")
        }
        (_, Some(_), _) => invalid!("a {network_type} network has no provider:physical_network"),
    };
    ensure_free(cx, &segment)?;
    Ok(segment)
}

fn ensure_free(cx: &Context, segment: &Segment) -> Result<()> {
    if segment.claim().is_none_or(|(space, id)| !cx.segments.index.taken.contains(&space, id)) {
        return Ok(());
    }
    match segment {
        Segment::Local => Ok(()),
        Segment::Flat { physnet } => {
            refuse!(Conflict "FlatNetworkInUse", "{physnet} already has a flat network.")
        }
        Segment::Vlan { physnet, tag } => {
            refuse!(Conflict "VlanIdInUse", "VLAN {tag} on {physnet} is in use.")
        }
        Segment::Vxlan { vni } | Segment::Geneve { vni } => {
            refuse!(Conflict "TunnelIdInUse", "VNI {vni} is in use.")
        }
    }
}

fn first_free(
    cx: &Context,
    project: &str,
    types: &[NetworkType],
    physnet: Option<&Physnet>,
) -> Result<Segment> {
    if let Some(segment) =
        types.iter().find_map(|&network_type| from_ranges(cx, project, network_type, physnet))
    {
        return Ok(segment);
    }
    let types: Vec<_> = types.iter().map(|network_type| network_type.as_str()).collect();
    refuse!(
        Conflict "NoNetworkAvailable",
        "No {} segment is left in the configured ranges. An operator can widen them.", types.join(" or ")
    )
}

fn from_ranges(
    cx: &Context,
    project: &str,
    network_type: NetworkType,
    physnet: Option<&Physnet>,
) -> Option<Segment> {
    let free = || range::free_id(cx, project, network_type, physnet);
    Some(match network_type {
        NetworkType::Local => Segment::Local,
        NetworkType::Flat => return None,
        NetworkType::Vxlan => Segment::Vxlan { vni: free()?.1.try_into().ok()? },
        NetworkType::Geneve => Segment::Geneve { vni: free()?.1.try_into().ok()? },
        NetworkType::Vlan => {
            let (physnet, tag) = free()?;
            Segment::Vlan { physnet: physnet?, tag: tag.try_into().ok()? }
        }
    })
}

/// The largest packet that all of these segments carry.
pub fn max_mtu(settings: &ServerSettings, segments: &[Segment]) -> u32 {
    let (ml2, global) = (&settings.ml2, settings.networking.global_physnet_mtu);
    let path = if ml2.path_mtu == 0 { global } else { ml2.path_mtu.min(global) };
    let tunnel = path.saturating_sub(ip_header_size(ml2.overlay_ip_version));
    let mtu = |segment: &Segment| match segment {
        Segment::Local => global,
        Segment::Flat { physnet } | Segment::Vlan { physnet, .. } => {
            ml2.physical_network_mtus.get(physnet).map_or(global, |&mtu| mtu.min(global))
        }
        Segment::Vxlan { .. } if ml2.convert_to_ovn => {
            tunnel.saturating_sub(VXLAN_OVERHEAD.max(ml2.geneve_header_size))
        }
        Segment::Vxlan { .. } => tunnel.saturating_sub(VXLAN_OVERHEAD),
        Segment::Geneve { .. } => tunnel.saturating_sub(ml2.geneve_header_size),
    };
    segments.iter().map(mtu).min().unwrap_or(global)
}
