//! Which keys a change touches. This mirrors what each part of the [plan](crate::plan) reads.

use std::net::IpAddr;

use baryon_model::{
    Agent, Change, Delta, Network, NetworkId, Port, Provider, Role, RouterId, Snapshot, Subnet,
};

use crate::{Key, Settings};

/// The keys whose plans may differ because of `change`. `cloud` is any snapshot that includes it.
pub fn affected(change: &Change, cloud: &Snapshot, settings: &Settings) -> Vec<Key> {
    let mut found = Affected { cloud, settings, keys: Vec::new() };
    match change {
        Change::AddressGroup(delta) => {
            found.keys.extend(delta.alters(|group| &group.addresses).then_some(Key::AddressGroup(delta.id)))
        }
        Change::Agent(delta) => found.agent(delta),
        Change::FloatingIp(delta) => {
            found.keys.push(Key::FloatingIp(delta.id));
            found.keys.extend(delta.sides().filter_map(|it| it.target).map(|target| Key::Port(target.port)));
        }
        Change::Network(delta) => found.network(delta),
        Change::NetworkSegment(delta) => found.keys.extend(delta.sides().map(|it| Key::Network(it.network))),
        Change::Port(delta) => found.port(delta),
        Change::PortForwarding(delta) => {
            found.keys.extend(delta.sides().map(|it| Key::FloatingIp(it.floating_ip)))
        }
        Change::QosRule(delta) => {
            let ports = delta.sides().take(1).flat_map(|rule| cloud.ports_under(rule.policy));
            found.keys.extend(ports.map(|port| Key::Port(port.id)));
            let floating_ips =
                delta.sides().take(1).flat_map(|rule| cloud.floating_ips.by_qos_policy(rule.policy));
            found.keys.extend(floating_ips.map(|it| Key::FloatingIp(it.id)));
        }
        Change::Router(delta) => {
            found.keys.push(Key::Router(delta.id));
            if delta.alters(|router| (router.gateway_placement(), router.ecmp)) {
                found.all_of_router(delta.id);
            }
            if delta.alters(|router| (&router.provider, &router.moving_to)) {
                found.all_of_router(delta.id);
                found.keys.extend(cloud.ports.by_router(delta.id).map(|port| Key::Network(port.network)));
                found.keys.extend(
                    cloud
                        .floating_ips
                        .by_router(delta.id)
                        .filter_map(|it| it.target)
                        .map(|it| Key::Port(it.port)),
                );
            }
            // A gateway's rules follow the routes.
            found.keys.extend(delta.sides().flat_map(|it| it.gateways()).map(|it| Key::Port(it.port)));
        }
        Change::SecurityGroup(delta) => {
            found.keys.push(Key::Group(delta.id));
            if delta.alters(|group| group.stateful) {
                found.keys.extend(cloud.security_rules.by_group(delta.id).map(|rule| Key::Rule(rule.id)));
            }
        }
        Change::SecurityRule(delta) => found.keys.push(Key::Rule(delta.id)),
        Change::Subnet(delta) => found.subnet(delta),
        Change::SubnetPool(delta) if delta.alters(|pool| pool.address_scope) => {
            cloud.router_ports_in(delta.id).for_each(|port| found.port_and_its_router(port))
        }
        Change::Credential(_)
        | Change::Flavor(_)
        | Change::MechanismDriver(_)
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
    found.keys
}

struct Affected<'a> {
    cloud: &'a Snapshot,
    settings: &'a Settings,
    keys: Vec<Key>,
}

impl Affected<'_> {
    fn agent(&mut self, delta: &Delta<Agent>) {
        if delta.alters(|agent| (agent.chassis().map(|it| &it.name), agent.alive)) {
            let here = delta.sides().flat_map(|agent| self.cloud.ports.by_host(agent.host.clone()));
            here.for_each(|port| self.all_served_through(port));
        }
        let is_gateway = delta.sides().filter_map(Agent::chassis).any(|chassis| chassis.gateway);
        if is_gateway && delta.alters(|agent| (&agent.job, agent.admin_up, agent.meta.created_at)) {
            for router in self.cloud.routers.by_provider(Provider::Ovn) {
                self.keys
                    .extend(router.gateways().flat_map(|it| [Key::Router(router.id), Key::Port(it.port)]));
            }
        }
    }

    fn network(&mut self, delta: &Delta<Network>) {
        self.keys.push(Key::Network(delta.id));
        if delta.alters(|it| (it.admin_up, it.mtu, &it.dns_domain, &it.segments, it.qos_policy)) {
            self.all_on_network(delta.id);
        }
    }

    fn subnet(&mut self, delta: &Delta<Subnet>) {
        self.keys.push(Key::Subnet(delta.id));
        // The other subnets' leases have a route to it.
        if delta.alters(|it| (it.cidr, it.segment)) {
            for network in delta.sides().map(|it| it.network) {
                self.keys.extend(self.cloud.subnets.by_network(network).map(|it| Key::Subnet(it.id)));
                let with_own_row =
                    self.cloud.ports.by_network(network).filter(|it| !it.dhcp_options.is_empty());
                self.keys.extend(with_own_row.map(|port| Key::Port(port.id)));
                // A gateway's guard spares it.
                self.keys.extend(self.cloud.ports.routing_on(network).map(|port| Key::Port(port.id)));
            }
        }
        if delta.alters(|it| it.subnet_pool) {
            let routing = delta.sides().take(1).flat_map(|it| self.cloud.ports.routing_on(it.network));
            routing.for_each(|port| self.port_and_its_router(port));
        }
        if delta.alters(|it| {
            (it.cidr, it.gateway, it.dhcp, &it.dns_servers, &it.routes, it.address_mode, it.ra_mode)
        }) {
            for port in self.cloud.ports.by_subnet(delta.id) {
                self.port_and_its_router(port);
            }
        }
    }

    fn port(&mut self, delta: &Delta<Port>) {
        let cloud = self.cloud;
        self.keys.push(Key::Port(delta.id));
        if delta.alters(|port| (port.role, port.mac, &port.fixed_ips)) {
            for port in delta.sides() {
                match port.role {
                    Role::Service => self.all_on_network(port.network),
                    Role::RouterInterface(router) | Role::RouterGateway(router) => self.all_of_router(router),
                    Role::FloatingIp(id) => self.keys.push(Key::FloatingIp(id)),
                    Role::Guest => {}
                }
                // A subnet's other routers advertise only while none is its gateway.
                if port.router().is_some()
                    && port.ips().any(|ip| ip.is_ipv6() && is_gateway(cloud, port.network, ip))
                {
                    self.keys.extend(cloud.ports.routing_on(port.network).map(|it| Key::Port(it.id)));
                }
            }
        }
        if delta.alters(|port| (&port.binding, &port.inactive_bindings)) {
            delta.sides().take(1).for_each(|port| self.all_served_through(port));
        }
        if delta.alters(|port| (port.shore(), port.role, port.mac, &port.fixed_ips)) {
            let networks = cloud.networks.all_of(delta.sides().map(|port| port.network));
            self.keys
                .extend(networks.filter(|it| it.overlay_gateway.is_some()).map(|it| Key::Network(it.id)));
        }
        if self.settings.convert_to_ovn && delta.alters(|port| (&port.fixed_ips, &port.groups)) {
            self.keys.extend(delta.sides().flat_map(|port| &port.groups).copied().map(Key::Group));
        }
        if delta.alters(|port| (&port.allowed_addresses, port.shore())) {
            for port in delta.sides() {
                let shared = port.allowed_ips().flat_map(|ip| cloud.ports.by_ip(ip));
                self.keys.extend(shared.filter(|it| it.network == port.network).map(|it| Key::Port(it.id)));
            }
        }
        if delta.alters(|port| (&port.allowed_addresses, &port.groups)) {
            let with_pairs = delta.sides().filter(|port| !port.allowed_addresses.is_empty());
            self.keys.extend(with_pairs.flat_map(|port| &port.groups).copied().map(Key::Group));
        }
        if delta.alters(|port| (port.binding.bottom(), port.shore())) {
            self.keys.extend(cloud.floating_ips.by_port(delta.id).map(|it| Key::FloatingIp(it.id)));
        }
    }

    fn all_served_through(&mut self, service: &Port) {
        self.keys.extend(self.cloud.served_through(service).map(|port| Key::Port(port.id)));
    }

    fn all_on_network(&mut self, network: NetworkId) {
        self.keys.extend(self.cloud.subnets.by_network(network).map(|subnet| Key::Subnet(subnet.id)));
        for port in self.cloud.ports.by_network(network) {
            self.port_and_its_router(port);
        }
    }

    fn port_and_its_router(&mut self, port: &Port) {
        self.keys.push(Key::Port(port.id));
        if let Some(router) = port.router() {
            self.all_of_router(router);
        }
    }

    fn all_of_router(&mut self, router: RouterId) {
        self.keys.push(Key::Router(router));
        self.keys.extend(self.cloud.ports.by_router(router).map(|port| Key::Port(port.id)));
        self.keys.extend(self.cloud.floating_ips.by_router(router).map(|it| Key::FloatingIp(it.id)));
    }
}

fn is_gateway(cloud: &Snapshot, network: NetworkId, ip: IpAddr) -> bool {
    cloud.subnets.by_network(network).any(|subnet| subnet.gateway == Some(ip))
}
