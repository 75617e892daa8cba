//! The addresses of a network whose MAC is beyond doubt. ARP for any other must reach whoever has it now.

use std::net::IpAddr;

use baryon_model::driver::{LINUX_BRIDGE, OVN};
use baryon_model::{IpNet, NetworkId, Port, Provider, Role, Snapshot};
use baryon_protocol::host::{Station, Stations};

pub fn plan(cloud: &Snapshot, id: NetworkId) -> Stations {
    // Guests may use the same address for another purpose under a tag of their own.
    let is_plain = cloud.networks.get(id).is_some_and(|network| !network.carries_tags());
    let ports = || cloud.ports.by_network(id).filter(|_| is_plain);
    let pairs = ports().flat_map(|port| &port.allowed_addresses).map(|allowed| allowed.pair().prefix.trunc());
    let movable = IpNet::aggregate(&pairs.collect());
    let can_move = |ip: &IpAddr| {
        let before = movable.partition_point(|prefix| prefix.addr() <= *ip);
        movable[..before].last().is_some_and(|prefix| prefix.contains(ip))
    };
    let gateway = cloud.overlay_gateway_ip(id);
    let stations = ports().filter_map(|port| Some((port, place_of(cloud, port, gateway)?))).flat_map(
        |(port, tunnel_ip)| {
            let mac = port.mac;
            port.ips().filter(|ip| !can_move(ip)).filter_map(move |ip| match ip {
                IpAddr::V4(ip) => Some(Station { ip, mac, tunnel_ip }),
                IpAddr::V6(_) => None,
            })
        },
    );
    Stations { id, stations: stations.collect() }
}

/// Whether it must keep to its MAC, and is on no way to another host.
fn is_settled(port: &Port) -> bool {
    port.role == Role::Guest && port.port_security && port.inactive_bindings.is_empty()
        || port.router().is_some()
}

/// The tunnel end behind which a port is, if that is known. Absent if it is no station.
fn place_of(cloud: &Snapshot, port: &Port, gateway: Option<IpAddr>) -> Option<Option<IpAddr>> {
    let router = port.router().and_then(|id| cloud.routers.get(id));
    if !is_settled(port) || router.is_some_and(|it| it.moving_to.is_some()) {
        None
    } else if port.binding.is_carried_by(LINUX_BRIDGE) {
        let host = cloud.agents.linux_bridge_on(&port.binding.host).filter(|_| router.is_none());
        Some(host.and_then(|(_, job)| job.local_ip))
    } else {
        let is_on_ovn =
            port.binding.is_carried_by(OVN) || router.is_some_and(|it| it.provider == Provider::Ovn);
        gateway.filter(|_| is_on_ovn).map(Some)
    }
}

/// All that [`plan`] reads of a port.
pub fn input(port: &Port) -> impl PartialEq {
    (
        is_settled(port).then_some((
            port.mac,
            &port.fixed_ips,
            &port.binding.host,
            port.binding.bottom(),
            port.role,
        )),
        &port.allowed_addresses,
    )
}
