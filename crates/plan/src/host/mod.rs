//! A host's plan. Its own items are its ports and routers. All else is shared, and comes with the ports that need it.

mod affected;
mod network;
mod port;
mod router;
mod security;
mod stations;

use baryon_model::{Change, Kind, ProjectId, Segment, Snapshot, Text};
use baryon_protocol::host::{Amendment, Item, Key, Port, Wiring};
pub(crate) use router::forwardings;

use crate::{Planner, Touched};

pub struct Hosts {
    /// For networks that have none of their own.
    pub dns_domain: Text,
}

impl Planner for Hosts {
    type Key = Key;
    type Item = Item;

    fn candidates(&self, cloud: &Snapshot, host: &Text) -> Vec<Key> {
        let ports = || cloud.ports.by_host(host.clone());
        let external = ports().flat_map(|it| cloud.served_through(it)).map(|it| Key::ExternalPort(it.id));
        let routers = cloud.routers.by_host(host.clone()).map(|router| Key::Router(router.id));
        let overlays = cloud.networks.by_overlay_host(host.clone()).map(|network| Key::Overlay(network.id));
        ports().map(|port| Key::Port(port.id)).chain(external).chain(routers).chain(overlays).collect()
    }

    fn own(&self, cloud: &Snapshot, host: &Text, key: Key) -> Option<Item> {
        match key {
            Key::Port(id) => port::plan(cloud, host, id).map(Item::Port),
            Key::ExternalPort(id) => port::external(cloud, host, id).map(Item::ExternalPort),
            Key::Router(id) => router::plan(cloud, host, id).map(Item::Router),
            Key::Overlay(id) => network::overlay(cloud, host, id).map(Item::Overlay),
            _ => None,
        }
    }

    fn shared(&self, cloud: &Snapshot, key: Key) -> Option<Item> {
        match key {
            Key::Network(id) => network::plan(cloud, id, &self.dns_domain).map(Item::Network),
            Key::Peers(id) => Some(Item::Peers(network::peers(cloud, id))),
            Key::Names(id) => Some(Item::Names(network::names(cloud, id))),
            Key::GuestRoutes(id) => Some(Item::GuestRoutes(network::guest_routes(cloud, id))),
            Key::Stations(id) => Some(Item::Stations(stations::plan(cloud, id))),
            Key::Group(id) => security::group(cloud, id).map(Item::Group),
            Key::Addresses(id) => Some(Item::Addresses(security::addresses(cloud, id))),
            Key::Port(_) | Key::ExternalPort(_) | Key::Router(_) | Key::Overlay(_) => None,
        }
    }

    fn needs(item: &Item) -> Vec<Key> {
        match item {
            Item::Port(port) | Item::ExternalPort(port) => needs_of(port),
            Item::Overlay(overlay) => vec![Key::Peers(overlay.id)],
            Item::Group(group) => {
                group.rules.iter().filter_map(|rule| rule.remote.group_id()).map(Key::Addresses).collect()
            }
            Item::Network(_)
            | Item::Peers(_)
            | Item::Names(_)
            | Item::GuestRoutes(_)
            | Item::Stations(_)
            | Item::Addresses(_)
            | Item::Router(_)
            | Item::Amendment(_) => Vec::new(),
        }
    }

    fn may_lag(cloud: &Snapshot, key: Key) -> Option<ProjectId> {
        let owner = match key {
            Key::Addresses(id) => {
                cloud.meta(Kind::SecurityGroup, id).or_else(|| cloud.meta(Kind::AddressGroup, id))
            }
            Key::Names(id) | Key::Stations(id) => cloud.meta(Kind::Network, id.0),
            Key::Port(id) | Key::ExternalPort(id) => cloud.meta(Kind::Port, id.0),
            _ => None,
        };
        owner.map(|meta| meta.project.clone())
    }

    fn amendment(old: &Item, new: &Item) -> Option<Item> {
        Amendment::between(old, new).map(Item::Amendment)
    }

    fn affected(change: &Change, cloud: &Snapshot) -> Vec<Touched<Key>> {
        affected::by(change, cloud)
    }
}

fn needs_of(port: &Port) -> Vec<Key> {
    let mut keys = vec![Key::Network(port.network)];
    if let Wiring::LinuxBridge { segment } = &port.wiring {
        keys.push(Key::Names(port.network));
        keys.extend(matches!(segment, Segment::Vxlan { .. }).then_some(Key::Peers(port.network)));
    }
    if let Wiring::Routed { .. } = port.wiring {
        keys.extend([Key::Names(port.network), Key::GuestRoutes(port.network)]);
    }
    keys.extend(port.knows_stations.then_some(Key::Stations(port.network)));
    keys.extend((port.wiring == Wiring::External).then_some(Key::Names(port.network)));
    keys.extend(port.filter.iter().flat_map(|filter| &filter.groups).copied().map(Key::Group));
    keys
}
