//! Fills in what follows from several records. It looks at all of them each time, whichever were fetched again.

use std::sync::Arc;

use baryon_model::{
    Agent, Binding, Host, Job, Kind, Level, Meta, NetworkSegment, Outcome, Port, Provider, Role, Router,
    RouterId, RouterTakeover, Snapshot, Topology, WiringState,
};
use baryon_rules::takeover::is_dhcp_port;

use crate::convert::segment_for;
use crate::draft::{Draft, derived_id};

pub const GATEWAY_PORT: &str = "network:router_gateway";
pub const FLOATING_IP_PORT: &str = "network:floatingip";
pub const INTERFACE_PORTS: [&str; 3] = [
    "network:router_interface",
    "network:ha_router_replicated_interface",
    "network:router_interface_distributed",
];

pub fn all(draft: &mut Draft) {
    chassis(draft);
    segments(draft);
    topologies(draft);
    draft.remove_absent(|kind| !matches!(kind, Kind::Credential | Kind::MechanismDriver | Kind::Import));
    roles(draft);
    subports(draft);
    for router in Vec::from_iter(draft.cloud.routers.iter().cloned()) {
        if router.provider == Provider::Linux {
            linux_router(draft, &router)
        } else {
            other_router(draft, &router)
        }
    }
}

/// Without them the first plan would leave every gateway with no place to run.
fn chassis(draft: &mut Draft) {
    for seen in draft.round.ovn.chassis.clone() {
        draft.put(Agent {
            id: seen.id,
            meta: own_meta(draft, ""),
            host: seen.host,
            job: Job::Chassis(seen.chassis),
            software: None,
            admin_up: true,
            alive: seen.alive,
            stopped: false,
            draining: false,
            started_at: draft.began,
        });
    }
}

fn own_meta(draft: &Draft, project: &str) -> Meta {
    Meta { created_at: draft.began, updated_at: draft.began, revision: 1, ..Meta::of(project) }
}

/// A Neutron without the `segments` plug-in shows no ids for them.
fn segments(draft: &mut Draft) {
    for network in Vec::from_iter(draft.cloud.networks.iter().cloned()) {
        for segment in &network.segments {
            let mut records = draft.cloud.segments.by_network(network.id);
            let is_listed = records.any(|record| record.segment == *segment && draft.is_present(record.id));
            drop(records);
            if !is_listed {
                draft.put(NetworkSegment {
                    id: derived_id(
                        Kind::NetworkSegment,
                        &format!("{}:{}", network.id, serde_json::json!(segment)),
                    ),
                    meta: own_meta(draft, &network.meta.project),
                    network: network.id,
                    segment: segment.clone(),
                    dynamic: false,
                });
            }
        }
    }
}

/// Asking Neutron for one would make it, so they are known by their names.
fn topologies(draft: &mut Draft) {
    let automatic =
        draft.cloud.networks.iter().filter(|network| network.meta.name == "auto_allocated_network");
    for network in Vec::from_iter(automatic.cloned()) {
        let project = &network.meta.project;
        let router = draft
            .cloud
            .routers
            .by_project(project.clone())
            .find(|it| it.meta.name == "auto_allocated_router");
        let (id, router) = (derived_id(Kind::Topology, project), router.map(|router| router.id));
        draft.put(Topology { id, meta: own_meta(draft, project), network: network.id, router });
    }
}

fn roles(draft: &mut Draft) {
    let has_old_hosts =
        draft.cloud.agents.of_neutron(()).any(|agent| matches!(agent.job, Job::LinuxBridge(_)));
    let own = draft.cloud.ports.iter().filter(|port| port.device_owner.starts_with("network:"));
    for port in Vec::from_iter(own.cloned()) {
        let role = role_of(&draft.cloud, &port, has_old_hosts);
        draft.edit::<Port>(port.id, |port| {
            port.role = role;
            // Neutron's Linux bridge agent filters no port with such an owner.
            if role != Role::Guest || has_old_hosts {
                (port.port_security, port.groups, port.allowed_addresses) = Default::default();
            }
            if matches!(role, Role::Service | Role::FloatingIp(_)) {
                port.set_bindings(Vec::new());
            }
        });
    }
}

/// A port whose router or floating IP has gone is an ordinary one. So is that of a dnsmasq, until its hosts have switched.
fn role_of(cloud: &Snapshot, port: &Port, has_old_hosts: bool) -> Role {
    let router = port.device_id.parse().ok().and_then(|id| cloud.routers.get(id));
    let role = match port.device_owner.as_str() {
        GATEWAY_PORT => router
            .filter(|it| it.gateways().any(|it| it.port == port.id))
            .map(|it| Role::RouterGateway(it.id)),
        FLOATING_IP_PORT => {
            let ipv4 =
                port.ips().filter_map(|ip| if let std::net::IpAddr::V4(ip) = ip { Some(ip) } else { None });
            let mut floating = ipv4.flat_map(|ip| cloud.floating_ips.by_ip(ip));
            floating.find(|it| it.floating_port == port.id).map(|it| Role::FloatingIp(it.id))
        }
        owner if INTERFACE_PORTS.contains(&owner) => router.map(|router| Role::RouterInterface(router.id)),
        _ => (port.device_id == format!("ovnmeta-{}", port.network) || is_dhcp_port(port) && !has_old_hosts)
            .then_some(Role::Service),
    };
    role.unwrap_or(Role::Guest)
}

/// A subport is bound wherever its parent is, which not every release of Neutron shows.
fn subports(draft: &mut Draft) {
    let former = draft.cloud.ports.iter().filter(|port| port.subport.is_some()).map(|port| port.id);
    for id in Vec::from_iter(former.chain(draft.round.subports.keys().copied())) {
        let Some(mut port) = draft.cloud.ports.get(id).map(|port| Port::clone(port)) else { continue };
        port.subport = draft.round.subports.get(&id).copied();
        if let Some(parent) = port.subport.and_then(|it| draft.cloud.ports.get(it.parent)) {
            let models = Vec::from_iter(parent.bindings().filter(|it| it.bound().is_some()).cloned());
            bind_like(&draft.cloud, &mut port, models);
        }
        draft.put(port);
    }
}

/// Leaves the port with a binding on each model's host, the first being the active one.
fn bind_like(cloud: &Snapshot, port: &mut Port, models: Vec<Binding>) {
    let mut bindings = Vec::new();
    for mut model in models {
        if let Some(own) = port.binding_on(&model.host).filter(|own| own.vif_type() == model.vif_type()) {
            bindings.push(own.clone());
            continue;
        }
        if let (Outcome::Bound(bound), Some(segment)) =
            (&mut model.outcome, segment_for(cloud, port, &model.host))
        {
            bound.levels = vec![Level { segment, ..bound.levels[0].clone() }];
        }
        port.generation += 1;
        bindings.push(Binding {
            generation: port.generation,
            profile: port.binding.profile.clone(),
            ..model
        });
    }
    port.set_bindings(bindings);
}

fn ports_of(draft: &Draft, router: RouterId) -> Vec<Arc<Port>> {
    draft.cloud.ports.by_router(router).cloned().collect()
}

fn linux_router(draft: &mut Draft, router: &Router) {
    let mut hosts = draft.round.router_hosts.get(&router.id).cloned().unwrap_or_default();
    // Neutron binds an HA router's ports to the host whose keepalived has last said that it is the master.
    let ports = ports_of(draft, router.id);
    let master = ports.iter().map(|port| &port.binding.host).find(|host| hosts.contains(host));
    hosts.sort_by_key(|host| Some(host) != master);
    for port in &ports {
        let outcome =
            port.binding.bound().map_or(Outcome::Failed(Vec::new()), |_| port.binding.outcome.clone());
        let on = |host: &Host| Binding { host: host.clone(), outcome: outcome.clone(), ..Binding::default() };
        let mut port = Port::clone(port);
        bind_like(&draft.cloud, &mut port, hosts.iter().map(on).collect());
        draft.put(port);
    }
    let is_neutrons =
        |host: &&Host| draft.cloud.agents.routing_on(host).is_some_and(|(agent, _)| agent.is_neutrons());
    let remaining = Vec::from_iter(hosts.iter().filter(is_neutrons).cloned());
    draft.edit::<Router>(router.id, |router| {
        router.hosts.takeover =
            (!remaining.is_empty()).then_some(RouterTakeover { remaining, has_begun: false });
        router.hosts.active = hosts.first().filter(|_| router.admin_up).cloned();
        router.hosts.candidates = hosts;
    });
}

/// OVN and external drivers plug a router's ports themselves.
fn other_router(draft: &mut Draft, router: &Router) {
    for port in ports_of(draft, router.id)
        .iter()
        .filter(|it| router.provider == Provider::Ovn || it.binding.host.is_empty())
    {
        let binding = Binding { wiring: WiringState::Wired, ..Binding::default() };
        draft.edit::<Port>(port.id, |port| port.set_bindings(vec![binding]));
    }
    let inherited = |port| Some((port, draft.round.ovn.gateways.get(&port)?.clone()));
    let chassis = router.gateways().filter_map(|gateway| inherited(gateway.port)).collect();
    draft.edit::<Router>(router.id, |router| router.inherited_chassis = chassis);
}
