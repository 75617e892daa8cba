//! A network is a logical switch, with a `localnet` port for each physical segment.

use baryon_model::{Format, Network, Segment, Snapshot};
use baryon_ovsdb::Datum;
use itertools::join;

use super::{Planned, Settings};
use crate::Name;
use crate::name::label;

/// OVN 23.03 knows 802.1ad only by this misspelling, and would tag with 802.1Q. Later releases take both.
const QINQ_ETHERTYPE: &str = "802.11ad";

pub fn switch(cloud: &Snapshot, settings: &Settings, network: &Network) -> Vec<Planned> {
    let is_physical = network.segments.iter().any(|it| it.physnet().is_some());
    let ageing = is_physical.then(|| ("fdb_age_threshold", settings.fdb_age_threshold.as_secs().to_string()));
    let config = [("mcast_snoop", "false".into()), ("vlan-passthru", network.carries_tags().to_string())]
        .into_iter()
        .chain(ageing);
    let first = network.segments.first();
    // Octavia's provider keeps its load balancers off a switch that has this.
    let physnet = first.and_then(Segment::physnet).map(|it| (label::PHYSNET, it.as_str()));
    let (mtu, zones) = (network.mtu.to_string(), join(&network.zone_hints, ","));
    let labels = [
        (label::NETWORK, &*network.meta.name),
        ("neutron:mtu", &mtu),
        ("neutron:availability_zone_hints", &zones),
        ("neutron:provnet-network-type", first.map_or("", |it| it.network_type().as_str())),
    ];
    let switch = Planned::new(Name::Switch(network.id))
        .with("other_config", Datum::map(config))
        .labelled(labels.into_iter().chain(physnet));
    let segments = cloud.segments.by_network(network.id).filter(|it| !it.dynamic);
    let localnets = segments.filter_map(|it| Some((it, it.segment.physnet()?))).map(|(record, physnet)| {
        // While release 0.1 may lead, the usual port needs the name by which that knows it.
        let is_named_as_of_old = cloud.format < Format::V2 && network.segments.len() == 1;
        let vlan = record.segment.segmentation_id().map(i64::from);
        let (tag, ethertype) = (Datum::set(vlan), network.qinq.then_some(("ethtype", QINQ_ETHERTYPE)));
        Planned::new(Name::Localnet(network.id, physnet.as_str().into(), vlan))
            .with("name", format!("provnet-{}", if is_named_as_of_old { network.id.0 } else { record.id.0 }))
            .with("type", "localnet")
            .with("addresses", "unknown")
            .with("options", Datum::map([("network_name", physnet.as_str())].into_iter().chain(ethertype)))
            .with("tag_request", tag.clone())
            .with("tag", tag)
            .within([Name::Switch(network.id)])
    });
    std::iter::once(switch).chain(localnets).collect()
}
