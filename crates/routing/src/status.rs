//! Whether a router's back end carries its traffic, as its ports and floating IPs show it.

use baryon_model::{FloatingIp, Port, PortStatus, Provider, Role, Router, Snapshot};

use crate::lacks_live_chassis;

pub fn port_status(cloud: &Snapshot, port: &Port) -> PortStatus {
    let is_carried = |router: &Router| {
        let is_stranded =
            matches!(port.role, Role::RouterGateway(_)) && lacks_live_chassis(cloud, router, port);
        router.failure.is_none() && !is_stranded
    };
    if port.router().is_none_or(|id| is_carried(&cloud.routers[id])) {
        port.status()
    } else {
        PortStatus::Down
    }
}

/// It is as up as the gateway that it is behind, unless that only stands by.
pub fn floating_ip_status(cloud: &Snapshot, floating: &FloatingIp) -> PortStatus {
    let runs = |router: &Router| {
        router.admin_up && (router.provider != Provider::Linux || router.hosts.active.is_some())
    };
    let gateways = cloud.routers.all_of(floating.router).filter(|it| runs(it)).flat_map(|it| it.gateways());
    let gateway = gateways.map(|it| &cloud.ports[it.port]).find(|port| port.network == floating.network);
    gateway.map_or(PortStatus::Down, |port| port_status(cloud, port))
}
