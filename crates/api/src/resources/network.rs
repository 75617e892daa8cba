//! Networks.

use std::sync::LazyLock;

use baryon_model::{Format, IpVersion, Network, NetworkType, Segment};
use baryon_rules::segment::routed;

use super::zone;
use crate::describe::{Attribute, Datum, Resource, Shape, attribute, optional};
use crate::http::Routes;

const TYPE: &str = "provider:network_type";
const PHYSNET: &str = "provider:physical_network";
const NUMBER: &str = "provider:segmentation_id";

pub static NETWORK: LazyLock<Resource<Network>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    prepare: |view, input| zone::ensure_hints_exist(view, input),
    items: |view, it| {
        view.subnets.index.by_network.ids(it.id).count() + it.segments.len() + it.zone_hints.len()
    },
    ..Resource::new("network", "networks", "/networks")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&NETWORK);
}

fn attributes() -> Vec<Attribute<Network>> {
    let (network_type, physnet, number) = (
        Shape::word(NetworkType::ALL),
        Shape::Text(64).nullable(),
        Shape::Int(0, u32::MAX.into()).nullable(),
    );
    let segment = vec![
        optional(TYPE, network_type.clone()),
        optional(PHYSNET, physnet.clone()),
        optional(NUMBER, number.clone()),
    ];
    Attribute::<Network>::standard([
        Attribute::name(),
        attribute("admin_state_up", Shape::Bool, |_, it: &Network| it.admin_up.into()).writable(),
        attribute("status", Shape::TEXT, |_, _| "ACTIVE".into()),
        attribute("subnets", Shape::Id.list(), |view, it| {
            Datum::ids(view.subnets.index.by_network.ids(it.id))
        }),
        Attribute::shared().writable().off_by_default(),
        attribute("router:external", Shape::Bool, |view, it: &Network| {
            view.rbac_policies.is_external(it.id).into()
        })
        .writable()
        .off_by_default(),
        attribute("is_default", Shape::Bool, |_, it: &Network| it.is_default.into())
            .writable()
            .off_by_default(),
        attribute("mtu", Shape::Int(0, 65535), |_, it: &Network| it.mtu.into()).writable(),
        attribute("port_security_enabled", Shape::Bool, |_, it: &Network| it.port_security.into()).writable(),
        attribute("dns_domain", Shape::Dns { is_domain: true }, |_, it: &Network| (&it.dns_domain).into())
            .writable(),
        attribute("availability_zone_hints", Shape::TEXT.set(), |_, it: &Network| {
            Datum::list(&it.zone_hints)
        })
        .initial(),
        attribute("availability_zones", Shape::TEXT.list(), |_, it| Datum::list(&it.zone_hints)),
        attribute("ipv4_address_scope", Shape::Id.nullable(), |view, it: &Network| {
            Datum::id_or_null(view.scope_of_network(it.id, IpVersion::V4))
        })
        .since(Format::V2),
        attribute("ipv6_address_scope", Shape::Id.nullable(), |view, it: &Network| {
            Datum::id_or_null(view.scope_of_network(it.id, IpVersion::V6))
        })
        .since(Format::V2),
        attribute("vlan_transparent", Shape::Bool, |_, it: &Network| it.vlan_transparent.into())
            .initial()
            .since(Format::V2),
        attribute("qinq", Shape::Bool, |_, it: &Network| it.qinq.into()).initial().since(Format::V2),
        attribute("qos_policy_id", Shape::Id.nullable(), |_, it: &Network| Datum::id_or_null(it.qos_policy))
            .writable(),
        attribute("l2_adjacency", Shape::Bool, |view, it| (!routed::is_routed(view, it.id)).into()),
        attribute(TYPE, network_type, |_, it| only_segment(it, 0))
            .writable()
            .refused_as("InvalidInput")
            .filtered_by(|_, it| any_segment(it, 0)),
        attribute(PHYSNET, physnet, |_, it| only_segment(it, 1))
            .writable()
            .filtered_by(|_, it| any_segment(it, 1)),
        attribute(NUMBER, number, |_, it| only_segment(it, 2))
            .writable()
            .filtered_by(|_, it| any_segment(it, 2)),
        attribute("segments", Shape::Object(segment).list(), |_, it: &Network| match &it.segments[..] {
            [] | [_] => Datum::Absent,
            several => Datum::list(several.iter().map(describe)),
        })
        .writable(),
    ])
}

fn describe(segment: &Segment) -> [(&'static str, Datum<'_>); 3] {
    [
        (TYPE, segment.network_type().as_str().into()),
        (PHYSNET, segment.physnet().into()),
        (NUMBER, segment.segmentation_id().into()),
    ]
}

fn any_segment(network: &Network, part: usize) -> Datum<'_> {
    Datum::list(network.segments.iter().map(|segment| describe(segment)[part].1.clone()))
}

/// A network with several segments shows them in `segments` instead.
fn only_segment(network: &Network, part: usize) -> Datum<'_> {
    match &network.segments[..] {
        [] => Datum::Null,
        [segment] => describe(segment)[part].1.clone(),
        _ => Datum::Absent,
    }
}
