//! A network is a logical switch, with a `localnet` port for each physical segment.

use baryon_model::Network;
use baryon_ovsdb::Datum;
use itertools::join;

use super::Planned;
use crate::Name;
use crate::name::label;

pub fn switch(network: &Network) -> Vec<Planned> {
    let switch = Planned::new(Name::Switch(network.id))
        .with("other_config", Datum::map([("mcast_snoop", "false"), ("vlan-passthru", "false")]))
        .labelled([
            (label::NETWORK, &*network.meta.name),
            ("neutron:mtu", &network.mtu.to_string()),
            ("neutron:availability_zone_hints", &join(&network.zone_hints, ",")),
            ("neutron:provnet-network-type", network.segments[0].network_type().as_str()),
        ]);
    let physical = network.segments.iter().filter_map(|it| Some((it.physnet()?, it.segmentation_id())));
    let localnets = physical.enumerate().map(|(place, (physnet, tag))| {
        let tag = Datum::set(tag.map(i64::from));
        Planned::new(Name::Localnet(network.id, place))
            .with("type", "localnet")
            .with("addresses", "unknown")
            .with("options", Datum::map([("network_name", physnet.as_str())]))
            .with("tag_request", tag.clone())
            .with("tag", tag)
            .within([Name::Switch(network.id)])
    });
    std::iter::once(switch).chain(localnets).collect()
}
