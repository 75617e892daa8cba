//! A router of the provider `linux`, as one of its candidates sees it.

use baryon_model::driver::OVN;
use baryon_model::{self as model, Capability, FloatingIpId, Host, PortId, RouterId, Segment, Snapshot};
use baryon_protocol::host::{Candidate, Election, FloatingIp, Forwarding, Gateway, Router};
use baryon_routing::{RouterPort, RouterView};

use super::port;

pub fn plan(cloud: &Snapshot, host: &Host, id: RouterId) -> Option<Router> {
    let router = cloud.routers.get(id)?;
    let hosts = &router.hosts;
    if !router.has_hosts() || !hosts.candidates.contains(host) || hosts.is_neutrons_on(host) {
        return None;
    }
    // Neutron's router takes no part in elections, so each host keeps its role until the last has taken over.
    let is_settled = hosts.takeover.is_none();
    // A port that this host cannot carry must not keep the router from serving its other networks.
    let is_here = |it: &RouterPort| {
        let port = &cloud.ports[it.id];
        port.binding_on(host).and_then(|binding| port::wiring(cloud, port, binding)).is_some()
    };
    let view = RouterView::of(cloud, router);
    // The protocol has room for one.
    let gateway = view.gateways.iter().find(|gateway| is_here(&gateway.port));
    let floating_ips = cloud.floating_ips.by_router(id).map(|floating| FloatingIp {
        ip: floating.ip,
        fixed_ip: floating.target.map(|target| target.ip),
        forwardings: forwardings(cloud, floating.id),
        qos: cloud.qos_of_floating_ip(floating),
    });
    Some(Router {
        id,
        enabled: router.admin_up && (is_settled || hosts.active.as_ref() == Some(host)),
        election: election(cloud, router, host).filter(|_| router.admin_up && is_settled),
        // After a split, the host that gives way is the last to speak.
        is_unclaimed: hosts.active.is_none() && cloud.agents.has_feature_on(host, Capability::Draining),
        interfaces: view.interfaces.iter().filter(|it| is_here(it)).map(|port| port.id).collect(),
        gateway: gateway.map(|gateway| Gateway {
            port: gateway.port.id,
            snat: gateway.snat,
            segment: ovn_segment(cloud, gateway.port.id, host),
        }),
        routes: view.extra_routes,
        floating_ips: floating_ips.collect(),
    })
}

/// By which the agent finds the link to watch.
fn ovn_segment(cloud: &Snapshot, port: PortId, host: &Host) -> Option<Segment> {
    let binding = cloud.ports[port].binding_on(host).filter(|binding| binding.is_carried_by(OVN))?;
    let level = binding.bottom().filter(|_| cloud.agents.has_feature_on(host, Capability::Draining))?;
    Some(level.segment.clone())
}

/// Whether a draining host may hand the router over. Release 0.1 would take it without its connections.
fn has_heir(cloud: &Snapshot, router: &model::Router, leaver: &Host) -> bool {
    let mut staying = router.hosts.candidates.iter().filter(|host| !cloud.agents.is_draining(host));
    // OVN plugs the ports of the active host alone.
    let has = |host, port: &model::Port| {
        port.binding_on(host).is_some_and(|it| it.is_plugged() || it.is_carried_by(OVN))
    };
    staying.clone().all(|host| cloud.agents.has_feature_on(host, Capability::Draining))
        && staying
            .any(|host| cloud.ports.by_router(router.id).all(|port| has(host, port) || !has(leaver, port)))
}

fn election(cloud: &Snapshot, router: &model::Router, host: &Host) -> Option<Election> {
    let hosts = &router.hosts;
    let candidate = |host: &Host| {
        Some(Candidate { host: host.clone(), ip: cloud.agents.routing_on(host)?.1.election_ip? })
    };
    candidate(host).map(|_| Election {
        token: hosts.election_token,
        candidates: hosts.candidates.iter().filter_map(candidate).collect(),
        is_leaving: cloud.agents.is_draining(host) && has_heir(cloud, router, host),
    })
}

pub fn forwardings(cloud: &Snapshot, id: FloatingIpId) -> Vec<Forwarding> {
    let forwardings = cloud.port_forwardings.by_floating_ip(id).map(|forwarding| Forwarding {
        protocol: forwarding.protocol.number(),
        external_ports: forwarding.external_ports,
        internal_ip: forwarding.target.ip,
        internal_ports: forwarding.internal_ports,
    });
    forwardings.collect()
}
