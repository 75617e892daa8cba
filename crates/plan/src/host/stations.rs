//! The addresses of a network whose MAC is beyond doubt. ARP for any other must reach whoever has it now.

use std::net::IpAddr;

use baryon_model::driver::LINUX_BRIDGE;
use baryon_model::{IpNet, NetworkId, Port, Role, Snapshot};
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
    let stations = ports().filter(|port| is_settled(port)).flat_map(|port| {
        let host = cloud.agents.linux_bridge_on(&port.binding.host).filter(|_| port.role == Role::Guest);
        let (mac, tunnel_ip) = (port.mac, host.and_then(|(_, job)| job.local_ip));
        port.ips().filter(|ip| !can_move(ip)).filter_map(move |ip| match ip {
            IpAddr::V4(ip) => Some(Station { ip, mac, tunnel_ip }),
            IpAddr::V6(_) => None,
        })
    });
    Stations { id, stations: stations.collect() }
}

/// Whether it must keep to its MAC, and is on no way to another host.
fn is_settled(port: &Port) -> bool {
    let is_held = port.role == Role::Guest && port.port_security && port.inactive_bindings.is_empty();
    (is_held || port.router().is_some()) && port.binding.is_carried_by(LINUX_BRIDGE)
}

/// All that [`plan`] reads of a port.
pub fn input(port: &Port) -> impl PartialEq {
    (is_settled(port).then_some((port.mac, &port.fixed_ips, &port.binding.host)), &port.allowed_addresses)
}
