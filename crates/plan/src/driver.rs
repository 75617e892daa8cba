//! An external driver's plan: its routers, with their ports and floating IPs, and its part in [binding](mechanism).

use baryon_model::{self as model, Change, Provider, Role, RouterId, Snapshot, Text};
use baryon_protocol::driver::{Address, FloatingIp, Gateway, Item, Key, Network, Port, Router};
use baryon_routing::RouterPort;

use crate::host::forwardings;
use crate::{Planner, Touched, mechanism};

pub struct Drivers;

/// A key, with the router that it belongs to.
type Part = (RouterId, Key);

impl Planner for Drivers {
    type Key = Key;
    type Item = Item;

    fn candidates(&self, cloud: &Snapshot, driver: &Text) -> Vec<Key> {
        let routers = cloud.routers.by_provider(Provider::External(driver.clone()));
        let parts = routers.flat_map(|router| {
            let ports =
                cloud.ports.by_router(router.id).filter_map(|port| port_part(port)).map(|(_, key)| key);
            let floating_ips = cloud.floating_ips.by_router(router.id).map(|it| Key::FloatingIp(it.id));
            ports.chain(floating_ips).chain([Key::Router(router.id)])
        });
        parts.chain(mechanism::candidates(cloud, driver)).collect()
    }

    fn own(&self, cloud: &Snapshot, driver: &Text, key: Key) -> Option<Item> {
        let served = |id| cloud.routers.get(id).filter(|router| driver_of(router) == Some(driver));
        match key {
            Key::Router(id) => Some(Item::Router(router(served(id)?))),
            Key::Interface(id) | Key::Gateway(id) => {
                let stored = cloud.ports.get(id)?;
                let router = served(port_part(stored).filter(|part| part.1 == key)?.0)?;
                let port = port(cloud, stored, router.id);
                Some(match key {
                    Key::Gateway(_) => Item::Gateway(Gateway {
                        port,
                        snat: router.gateways().find(|it| it.port == id)?.snat,
                    }),
                    _ => Item::Interface(port),
                })
            }
            Key::Question(id) => mechanism::question(cloud, driver, id).map(Item::Question),
            Key::Port(id) => mechanism::bound(cloud, driver, id).map(Item::Port),
            Key::FloatingIp(id) => {
                let floating = cloud.floating_ips.get(id)?;
                Some(Item::FloatingIp(FloatingIp {
                    id,
                    router_id: served(floating.router?)?.id,
                    ip: floating.ip,
                    fixed_ip: floating.target.map(|target| target.ip),
                    port_id: floating.target.map(|target| target.port),
                    forwardings: forwardings(cloud, id),
                }))
            }
        }
    }

    fn affected(change: &Change, cloud: &Snapshot) -> Vec<Touched<Key>> {
        let on_network = |id| cloud.ports.routing_on(id).filter_map(|port| port_part(port));
        let parts: Vec<Part> = match change {
            Change::Router(delta) => {
                let touched = delta.sides().flat_map(|router| {
                    let keys = router.gateways().map(|it| Key::Gateway(it.port));
                    let keys = keys.chain([Key::Router(router.id)]);
                    keys.filter_map(|key| Some(Touched::Own(driver_of(router)?.clone(), key)))
                });
                return touched.collect();
            }
            Change::Port(delta) => delta.sides().filter_map(port_part).collect(),
            Change::Network(delta) if delta.alters(|it| (it.admin_up, it.mtu, &it.segments)) => {
                on_network(delta.id).collect()
            }
            Change::Subnet(delta) => delta.sides().flat_map(|subnet| on_network(subnet.network)).collect(),
            Change::SubnetPool(delta) if delta.alters(|pool| pool.address_scope) => {
                cloud.router_ports_in(delta.id).filter_map(port_part).collect()
            }
            Change::FloatingIp(delta) => delta.sides().filter_map(floating_part).collect(),
            Change::PortForwarding(delta) => {
                let floating_ips = cloud.floating_ips.all_of(delta.sides().map(|it| it.floating_ip));
                floating_ips.filter_map(|it| floating_part(it)).collect()
            }
            Change::AddressGroup(_)
            | Change::Agent(_)
            | Change::Network(_)
            | Change::QosRule(_)
            | Change::SecurityGroup(_)
            | Change::SecurityRule(_)
            | Change::Credential(_)
            | Change::Flavor(_)
            | Change::MechanismDriver(_)
            | Change::NetworkSegment(_)
            | Change::NovaEvent(_)
            | Change::QosPolicy(_)
            | Change::Quota(_)
            | Change::RbacPolicy(_)
            | Change::ServiceProfile(_)
            | Change::SubnetPool(_)
            | Change::Topology(_)
            | Change::Import(_)
            | Change::AddressScope(_)
            | Change::DefaultRule(_)
            | Change::DefaultStatefulness(_)
            | Change::DnsName(_)
            | Change::SegmentRange(_)
            | Change::Trunk(_) => Vec::new(),
        };
        let touched = parts.into_iter().filter_map(|(router, key)| match cloud.routers.get(router) {
            Some(router) => Some(Touched::Own(driver_of(router)?.clone(), key)),
            None => Some(Touched::Anyones(key)),
        });
        touched.chain(mechanism::affected(change, cloud)).collect()
    }
}

fn driver_of(router: &model::Router) -> Option<&Text> {
    if let Provider::External(driver) = &router.provider { Some(driver) } else { None }
}

fn port_part(port: &model::Port) -> Option<Part> {
    match port.role {
        Role::RouterInterface(router) => Some((router, Key::Interface(port.id))),
        Role::RouterGateway(router) => Some((router, Key::Gateway(port.id))),
        _ => None,
    }
}

fn floating_part(floating: &model::FloatingIp) -> Option<Part> {
    Some((floating.router?, Key::FloatingIp(floating.id)))
}

fn router(router: &model::Router) -> Router {
    Router {
        id: router.id,
        name: router.meta.name.clone(),
        project_id: router.meta.project.clone(),
        flavor_id: router.flavor,
        metainfo: router.metainfo.clone(),
        enabled: router.admin_up,
        routes: router.routes.clone(),
        standalone: router.standalone,
    }
}

pub(crate) fn addresses(cloud: &Snapshot, port: &model::Port) -> Vec<Address> {
    let addresses = RouterPort::of(cloud, port).addresses.into_iter();
    addresses
        .map(|it| Address {
            ip: it.ip,
            subnet_id: it.subnet,
            cidr: it.cidr,
            gateway: it.gateway,
            address_scope_id: it.scope,
        })
        .collect()
}

fn port(cloud: &Snapshot, port: &model::Port, router_id: RouterId) -> Port {
    let network = &cloud.networks[port.network];
    Port {
        id: port.id,
        router_id,
        enabled: cloud.is_enabled(port),
        mac: port.mac,
        addresses: addresses(cloud, port),
        network: Network { id: network.id, mtu: network.mtu, segments: network.segments.clone() },
    }
}
