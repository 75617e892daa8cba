//! Networks, their segments, and the ranges that those come from.

use baryon_model::{Meta, Network, NetworkId, NetworkSegment, NetworkType, Physnet, Segment, SegmentRange};
use baryon_rules::segment::range::is_configured;

use crate::draft::Draft;
use crate::raw::{Obstacle, Raw, Result};

pub fn network(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let mut segments = raw.take_each("segments", |it| take_segment(it, "provider:"))?;
    if raw.has("provider:network_type") {
        segments.push(take_segment(raw, "provider:")?);
    }
    raw.skip(&["status", "subnets", "shared", "router:external", "availability_zones", "l2_adjacency"]);
    raw.skip(&["ipv4_address_scope", "ipv6_address_scope"]);
    draft.put(Network {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        admin_up: raw.take("admin_state_up")?,
        segments,
        mtu: raw.take("mtu")?,
        port_security: raw.take_or("port_security_enabled", true)?,
        is_default: raw.take_any("is_default")?,
        dns_domain: raw.take_any("dns_domain")?,
        zone_hints: raw.take_any("availability_zone_hints")?,
        qos_policy: raw.take("qos_policy_id")?,
        vlan_transparent: raw.take_any("vlan_transparent")?,
        qinq: raw.take_any("qinq")?,
        dhcp_hosts: Vec::new(),
        overlay_gateway: None,
    });
    Ok(())
}

pub fn segment(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let (id, segment): (NetworkId, _) = (raw.take("network_id")?, take_segment(raw, "")?);
    let network = draft.cloud.networks.get(id);
    let project = network.map(|network| network.meta.project.clone()).unwrap_or_default();
    let dynamic = network.is_some_and(|network| !network.segments.contains(&segment));
    let meta = Meta { project, ..raw.take_meta(draft.began)? };
    draft.put(NetworkSegment { id: raw.take("id")?, meta, network: id, segment, dynamic });
    Ok(())
}

fn take_segment(raw: &mut Raw, prefix: &str) -> Result<Segment> {
    let [kind, physnet, number] =
        ["network_type", "physical_network", "segmentation_id"].map(|it| format!("{prefix}{it}"));
    let advice = "Move its guests to a network of another type.";
    let kind = raw
        .take::<String>(&kind)?
        .parse()
        .map_err(|cause| Obstacle::new(format!("Its type {cause}."), advice))?;
    let physnet: Physnet = raw.take_any(&physnet)?;
    let segment = match kind {
        NetworkType::Local => Segment::Local,
        NetworkType::Flat => Segment::Flat { physnet },
        NetworkType::Vlan => Segment::Vlan { physnet, tag: raw.take(&number)? },
        NetworkType::Vxlan => Segment::Vxlan { vni: raw.take(&number)? },
        NetworkType::Geneve => Segment::Geneve { vni: raw.take(&number)? },
    };
    raw.skip(&[&number]);
    Ok(segment)
}

/// Those of Neutron's config file are left to Baryon's.
pub fn range(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    raw.skip(&["used", "available"]);
    let mut range = SegmentRange {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        network_type: raw.take("network_type")?,
        physnet: raw.take::<Option<Physnet>>("physical_network")?.filter(|it| !it.is_empty()),
        ids: raw.take("minimum")?..=raw.take("maximum")?,
        is_default: raw.take_any("default")?,
    };
    if raw.take_any("shared")? {
        range.meta.project.clear();
    }
    if !range.is_default {
        draft.put(range);
    } else if !is_configured(draft.settings, &range) {
        let (kind, first, last) = (range.network_type, range.ids.start(), range.ids.end());
        let text = format!(
            "Neutron's config has this range of {kind} ids, {first} to {last}, and Baryon's does not."
        );
        draft.warn(
            &format!("network_segment_range {}", range.id),
            text,
            format!("Copy it to [ml2_type_{kind}]."),
        );
    }
    Ok(())
}
