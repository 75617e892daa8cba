//! Which items of which hosts a change touches. This mirrors what each item's plan reads.

use std::collections::BTreeSet;

use baryon_model::{
    Agent, Binding, Change, Delta, Host, Level, Network, NetworkId, Port, Role, Router, RouterId, Snapshot,
    Uuid,
};
use baryon_protocol::host::Key;

use super::port::is_routed;
use super::stations;
use crate::Touched;

pub fn by(change: &Change, cloud: &Snapshot) -> Vec<Touched<Key>> {
    let mut found = Affected { cloud, touched: Vec::new() };
    match change {
        Change::AddressGroup(delta) => found.shared(Key::Addresses(delta.id.into())),
        Change::Agent(delta) => found.agent(delta),
        Change::FloatingIp(delta) => delta.sides().for_each(|it| found.on_candidates(it.router)),
        Change::Network(delta) => found.network(delta),
        Change::Port(delta) => found.port(delta),
        Change::PortForwarding(delta) => {
            let floating_ips = cloud.floating_ips.all_of(delta.sides().map(|it| it.floating_ip));
            floating_ips.for_each(|it| found.on_candidates(it.router));
        }
        Change::QosRule(delta) => {
            for rule in delta.sides().take(1) {
                cloud.ports_under(rule.policy).for_each(|it| found.dependent(it));
                cloud.floating_ips.by_qos_policy(rule.policy).for_each(|it| found.on_candidates(it.router));
            }
        }
        Change::Router(delta) => found.router(delta),
        Change::SecurityGroup(delta) => found.shared(Key::Group(delta.id)),
        Change::SecurityRule(delta) => delta.sides().for_each(|rule| found.shared(Key::Group(rule.group))),
        Change::Subnet(delta) => delta.sides().for_each(|subnet| found.shared(Key::Network(subnet.network))),
        Change::SubnetPool(delta) if delta.alters(|pool| pool.address_scope) => {
            cloud
                .subnets
                .by_subnet_pool(delta.id)
                .for_each(|subnet| found.shared(Key::Network(subnet.network)));
        }
        // No item reads these, or they change only together with one of the above.
        Change::Credential(_)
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
        | Change::Trunk(_) => {}
    }
    found.touched
}

struct Affected<'a> {
    cloud: &'a Snapshot,
    touched: Vec<Touched<Key>>,
}

impl Affected<'_> {
    fn agent(&mut self, delta: &Delta<Agent>) {
        let cloud = self.cloud;
        if delta.alters(|agent| &agent.software) {
            let here = delta.sides().take(1).flat_map(|agent| cloud.ports.by_host(agent.host.clone()));
            for service in here.filter(|port| port.role == Role::Service) {
                self.on_hosts(service);
                service.bound_hosts().for_each(|host| self.external_ports_on(host));
                self.all_served_through(service);
            }
        }
        if !delta.alters(|agent| (&agent.job, &agent.software, agent.draining)) {
            return;
        }
        for host in delta.sides().map(|agent| &agent.host).collect::<BTreeSet<_>>() {
            for port in cloud.ports.by_host(host.clone()) {
                self.tunnels(port.network);
                self.shared(Key::GuestRoutes(port.network));
                self.dependent(port);
            }
            for network in cloud.networks.by_overlay_host(host.clone()) {
                self.tunnels(network.id);
            }
            cloud.routers.by_host(host.clone()).for_each(|router| self.on_candidates(Some(router.id)));
        }
    }

    fn network(&mut self, delta: &Delta<Network>) {
        self.shared(Key::Network(delta.id));
        if delta.alters(|network| (network.carries_tags(), &network.overlay_gateway)) {
            self.tunnels(delta.id);
        }
        let gateways = delta.sides().filter_map(|network| network.overlay_gateway.as_ref());
        self.touched.extend(gateways.map(|it| Touched::Own(it.host.clone(), Key::Overlay(delta.id))));
        if delta.alters(|network| (network.admin_up, network.qos_policy)) {
            self.cloud.ports.by_network(delta.id).for_each(|port| self.dependent(port));
            self.cloud.ports.serving_on(delta.id).for_each(|service| self.all_served_through(service));
        }
    }

    fn port(&mut self, delta: &Delta<Port>) {
        let has_moved = delta.alters(|port| port.bound_hosts().collect::<BTreeSet<_>>());
        let is_readdressed = delta.alters(|port| (port.role, port.mac, &port.fixed_ips));
        let is_renamed = delta.alters(|port| &port.dns_name);
        let is_regrouped = delta.alters(|port| (&port.groups, &port.allowed_addresses));
        if delta.alters(|port| &port.device_id) {
            self.cloud.ports.by_parent(delta.id).for_each(|subport| self.dependent(subport));
        }
        for port in delta.sides() {
            self.on_hosts(port);
            self.on_candidates(port.router());
            if port.role == Role::Service && delta.alters(|it| Vec::from_iter(it.bindings().map(place))) {
                let stays = |host: &Host| {
                    delta.new.as_ref().is_some_and(|new| new.bound_hosts().any(|it| it == host))
                };
                port.bound_hosts().filter(|host| !stays(host)).for_each(|host| self.external_ports_on(host));
                self.all_served_through(port);
            }
            if port.external_subnet().is_some() {
                self.on_serving_hosts(port);
            }
            if has_moved && port.bound_hosts().next().is_some() {
                self.shared(Key::Peers(port.network));
            }
            if is_routed(&port.binding)
                && delta.alters(|it| (&it.fixed_ips, &it.binding.host, it.binding.bottom()))
            {
                self.shared(Key::GuestRoutes(port.network));
            }
            if delta.alters(stations::input) {
                self.shared(Key::Stations(port.network));
            }
            if is_readdressed && matches!(port.role, Role::Service | Role::RouterInterface(_)) {
                self.shared(Key::Network(port.network));
            }
            if (is_readdressed || is_renamed) && !port.dns_name.is_empty() {
                self.shared(Key::Names(port.network));
            }
            if is_readdressed || is_regrouped {
                port.groups.iter().for_each(|group| self.shared(Key::Addresses(group.0)));
            }
        }
    }

    fn router(&mut self, delta: &Delta<Router>) {
        let hosts = delta.sides().flat_map(|router| &router.hosts.candidates);
        self.touched.extend(hosts.map(|host| Touched::Own(host.clone(), Key::Router(delta.id))));
        if delta.alters(|router| (router.admin_up, &router.provider, &router.moving_to)) {
            for port in self.cloud.ports.by_router(delta.id) {
                self.shared(Key::Network(port.network));
                self.shared(Key::Stations(port.network));
            }
        }
    }

    fn tunnels(&mut self, network: NetworkId) {
        self.shared(Key::Peers(network));
        self.shared(Key::Stations(network));
    }

    fn on_hosts(&mut self, port: &Port) {
        self.touched.extend(port.bound_hosts().map(|host| Touched::Own(host.clone(), Key::Port(port.id))));
    }

    fn dependent(&mut self, port: &Port) {
        self.touched
            .extend(port.bound_hosts().map(|host| Touched::Dependent(host.clone(), Key::Port(port.id))));
    }

    fn all_served_through(&mut self, service: &Port) {
        for port in self.cloud.served_through(service) {
            let key = Key::ExternalPort(port.id);
            self.touched.extend(service.bound_hosts().map(|host| Touched::Dependent(host.clone(), key)));
        }
    }

    fn external_ports_on(&mut self, host: &Host) {
        let [first, last] = [Uuid::nil(), Uuid::max()].map(|id| Key::ExternalPort(id.into()));
        self.touched.push(Touched::Held(host.clone(), first, last));
    }

    fn on_serving_hosts(&mut self, port: &Port) {
        let hosts = self.cloud.ports.serving_on(port.network).flat_map(|service| service.bound_hosts());
        self.touched.extend(hosts.map(|host| Touched::Own(host.clone(), Key::ExternalPort(port.id))));
    }

    fn on_candidates(&mut self, router: Option<RouterId>) {
        for router in self.cloud.routers.all_of(router) {
            let hosts = router.hosts.candidates.iter();
            self.touched.extend(hosts.map(|host| Touched::Own(host.clone(), Key::Router(router.id))));
        }
    }

    fn shared(&mut self, key: Key) {
        self.touched.push(Touched::Shared(key));
    }
}

fn place(binding: &Binding) -> (&Host, &[Level]) {
    (&binding.host, binding.levels())
}
