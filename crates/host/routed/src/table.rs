//! The routes that a plan calls for.

use std::collections::BTreeMap;
use std::net::IpAddr;

use baryon_host_kernel::Hop;
use baryon_model::PortId;
use baryon_protocol::host::{Plan, Port, Side, Wiring};
use ipnet::IpNet;

/// `taps` has the index of each tap that is in service. Of two claims on an address, the later one here counts.
pub fn wanted(plan: &Plan, taps: &BTreeMap<PortId, u32>, local_ips: &[IpAddr]) -> BTreeMap<IpNet, Hop> {
    let mut routes = BTreeMap::new();
    for network in plan.guest_routes.keys().filter_map(|id| plan.networks.get(id)) {
        // The kernel answers ARP only for an address that it has a route to, and a gateway is no guest.
        let subnets = network.subnets.iter().filter(|subnet| subnet.cidr.addr().is_ipv4());
        routes.extend(subnets.map(|subnet| (subnet.cidr, Hop::LastResort)));
        // For these the agent answers, with another MAC.
        let services = network.service_port.iter().flat_map(|port| &port.addresses);
        routes.extend(services.map(|address| (address.ip.into(), Hop::Blackhole)));
    }
    for &(guest, host) in plan.guest_routes.values().flat_map(|guest_routes| &guest_routes.guests) {
        // Other hosts send a guest's packets here, and a default route would send them back.
        routes.insert(guest.into(), if local_ips.contains(&host) { Hop::Blackhole } else { Hop::Via(host) });
    }
    for (port, &index) in taps {
        routes.extend(destinations(&plan.ports[port]).map(|destination| (destination, Hop::Link(index))));
    }
    for (port, &index) in taps {
        routes.extend(moves(&plan.ports[port], index).map(|(destination, usual, _)| (destination, usual)));
    }
    routes
}

/// For each address of a guest that is handed over: its route if it has none, and the other one that it may have. The
/// handover's own thread turns it from one to the other, whichever binding is active.
pub fn moves(port: &Port, tap: u32) -> impl Iterator<Item = (IpNet, Hop, Hop)> {
    let is_source = port.handover.is_some_and(|handover| handover.side == Side::Source);
    let is_here = is_source || matches!(port.wiring, Wiring::Routed { active: true, .. });
    port.routes_to_other_host().map(move |(ip, host)| {
        let (here, there) = (Hop::Link(tap), Hop::Via(host));
        if is_here { (ip.into(), here, there) } else { (ip.into(), there, here) }
    })
}

/// Why a port whose tap is in service does not get its packets.
pub fn route_error(
    port: &Port,
    tap: u32,
    wanted: &BTreeMap<IpNet, Hop>,
    failures: &BTreeMap<IpNet, String>,
) -> Option<String> {
    let is_moving = port.routes_to_other_host().next().is_some();
    destinations(port).find_map(|destination| match wanted.get(&destination) {
        Some(hop) if *hop == Hop::Link(tap) || is_moving => failures.get(&destination).cloned(),
        _ => Some(format!(
            "a port of another network has {} too: routed networks must not overlap",
            destination.addr()
        )),
    })
}

/// A guest that is on its way here is still routed to where it runs.
fn destinations(port: &Port) -> impl Iterator<Item = IpNet> {
    let is_active = matches!(port.wiring, Wiring::Routed { active: true, .. });
    port.addresses.iter().filter(move |_| is_active).map(|address| address.ip.into())
}
