//! Who answers for an address on a network, and the ways into and out of the cloud.

use std::net::IpAddr;
use std::sync::Arc;

use baryon_model::driver::LINUX_BRIDGE;
use baryon_model::{Network, NetworkId, Port, PortStatus, Role, Router, Segment, Subnet};
use baryon_routing::Gateway;

use super::port::is_routed;
use super::{End, Next, Place, Step, Walk};
use crate::label;

impl<'a> Walk<'a> {
    pub(super) fn cross(&mut self, network: NetworkId, from: Option<&'a Port>, next_hop: IpAddr) -> Next<'a> {
        let (cloud, network) = (self.cloud, &*self.cloud.networks[network]);
        let Some(port) = self.holder(network, from, next_hop) else {
            return self.find_nobody(network, from, next_hop);
        };
        if network.segments == [Segment::Local] && from.is_some_and(|it| it.binding.host != port.binding.host)
        {
            let step =
                self.on(network, |name| format!("It cannot cross {name}, which is local to each host."));
            return Err(step.stop("Use a network of another type."));
        }
        let is_bridged = |port: &Port| port.binding.is_carried_by(LINUX_BRIDGE);
        if network.overlay_vni().is_some()
            && from.is_some_and(|it| is_bridged(it) != is_bridged(port))
            && port.role != Role::Service
        {
            if cloud.is_split(network) {
                let step =
                    self.on(network, |name| format!("No host joins the Linux bridges of {name} to OVN."));
                return Err(step.stop("An admin learns why from: baryon convert status"));
            }
            if network.overlay_gateway.is_some() {
                self.on(network, |name| {
                    format!("A gateway passes it between the Linux bridges of {name} and OVN.")
                });
            }
        }
        self.on(network, |name| format!("It crosses {name} to {next_hop}."));
        match port.role {
            Role::Guest => self.receive(port),
            Role::Service => {
                let text =
                    format!("{next_hop} serves DHCP, DNS and metadata, to its own network's guests alone.");
                Err(self.stop(port, text, "Send to another address."))
            }
            Role::RouterInterface(router) | Role::RouterGateway(router) => {
                self.approach(&cloud.routers[router], port)
            }
            Role::FloatingIp(id) => {
                let floating = &*cloud.floating_ips[id];
                let Some(router) = floating.router.map(|id| &*cloud.routers[id]) else {
                    let advice = format!("openstack floating ip set --port PORT {id}");
                    return Err(self.stop(
                        floating,
                        format!("The floating IP {next_hop} leads nowhere."),
                        advice,
                    ));
                };
                let gateway = Gateway::on(cloud, router, floating.network);
                self.approach(router, gateway.map_or(port, |it| &cloud.ports[it.port.id]))
            }
        }
    }

    fn approach(&mut self, router: &'a Router, port: &'a Port) -> Next<'a> {
        if self.sight.router(router) {
            return Ok(Place::Entering(router, port));
        }
        self.note(None, "It goes to a router that you may not see.");
        Ok(Place::Ended(End::Unknown))
    }

    /// A shared address is reserved by a port that stays down, and used by one that has it as a pair.
    fn holder(&self, network: &Network, from: Option<&Port>, address: IpAddr) -> Option<&'a Port> {
        let reaches =
            |port: &Port| port.network == network.id || from.is_some_and(is_routed) && is_routed(port);
        let fixed = self.cloud.ports.by_ip(address).filter(|port| reaches(port));
        let all = fixed.chain(self.cloud.ports.by_allowed_ip((network.id, address)));
        let best = |ports: Vec<&'a Arc<Port>>| {
            ports
                .into_iter()
                .filter(|port| self.sees(port))
                .min_by_key(|port| port.status() == PortStatus::Down)
        };
        // A pair of everything is for a guest that routes, and not for one that answers ARP for everything.
        let covers =
            |port: &Port| port.source_prefixes().any(|it| it.prefix_len() > 0 && it.contains(&address));
        let by_prefix =
            || best(self.cloud.ports.by_network(network.id).filter(|port| covers(port)).collect());
        best(all.collect()).or_else(by_prefix).map(Arc::as_ref)
    }

    /// A router's gateway and a floating IP's port belong to no project.
    pub(super) fn sees(&self, port: &Port) -> bool {
        match port.role {
            Role::RouterInterface(id) | Role::RouterGateway(id) => {
                self.sight.router(&self.cloud.routers[id]) || self.sight.port(port)
            }
            Role::FloatingIp(id) => self.sight.floating_ip(&self.cloud.floating_ips[id]),
            Role::Guest | Role::Service => self.sight.port(port),
        }
    }

    fn find_nobody(&mut self, network: &Network, from: Option<&'a Port>, address: IpAddr) -> Next<'a> {
        let subnet = self.subnet_with(network.id, address);
        let is_pooled =
            subnet.is_some_and(|it| it.allocation_pools.iter().any(|pool| pool.contains(address)));
        let is_open = self.cloud.rbac_policies.is_external(network.id) || is_physical(network) && !is_pooled;
        if is_open || !self.sight.all_ports_on(network) {
            let beyond = if self.sight.all_ports_on(network) { "the cloud" } else { "what you may see" };
            let packet = self.packet;
            self.on(network, |name| format!("It leaves {beyond} by {name}, through {address}, as {packet}."));
            return Ok(Place::Ended(from.map_or(End::Unknown, |port| End::Beyond(network.id, port))));
        }
        let step = self.on(network, |name| format!("No port on {name} has the address {address}."));
        Err(match subnet.filter(|subnet| subnet.gateway == Some(address)) {
            Some(subnet) => {
                step.text += " That is the subnet's gateway, so it lacks a router.";
                step.stop(format!("openstack router add subnet ROUTER {}", subnet.id))
            }
            None => step.stop("Check the address, and any route that names it."),
        })
    }

    /// Where a packet from outside comes in: where its destination is, or else at the gateway before that.
    pub(super) fn come_in(&mut self, receiver: Option<&Port>) -> Next<'a> {
        let (cloud, destination) = (self.cloud, self.packet.destination.ip());
        self.note(None, format!("A machine outside sends {}.", self.packet));
        let ports = cloud.ports.by_ip(destination).filter(|port| self.sees(port));
        let ports = Vec::from_iter(ports.filter(|port| receiver.is_none_or(|it| it.id == port.id)));

        if let Some(port) = ports.iter().find(|port| self.is_exposed(port.network)) {
            return Ok(Place::Crossing { network: port.network, from: None, next_hop: destination });
        }
        let interfaces = ports.iter().flat_map(|port| cloud.ports.routing_on(port.network));
        let attached = interfaces.filter_map(|it| Some(&cloud.routers[it.router()?]));
        let has_route = |router: &Router| {
            let mut prefixes = router.routes.iter().map(|route| route.destination);
            ports.iter().any(|port| port.meta.project == router.meta.project)
                && prefixes.any(|prefix| prefix.prefix_len() > 0 && prefix.contains(&destination))
        };
        let routers = attached.chain(cloud.routers.iter().filter(|router| has_route(router)));
        let mut gateways = routers.filter(|it| self.sight.router(it)).flat_map(|it| it.gateways());
        match gateways.next().map(|gateway| &*cloud.ports[gateway.port]) {
            Some(gateway) => Ok(self.come_through(gateway)),
            None => Err(self.stop_outside(
                format!("Nothing that you may see makes {destination} reachable from outside."),
                "Put its subnet on a router with an external gateway, and give its port a floating IP.",
            )),
        }
    }

    /// Whether what leaves by it has left the cloud, and not just the caller's sight.
    pub(super) fn is_plain(&self, network: NetworkId) -> bool {
        self.cloud.rbac_policies.is_external(network)
            || self.sight.all_ports_on(&self.cloud.networks[network])
    }

    /// Whether routers outside the cloud lead to it.
    pub(super) fn is_exposed(&self, network: NetworkId) -> bool {
        let is_routed_inside = self.cloud.ports.routing_on(network).any(|port| self.sees(port));
        self.cloud.rbac_policies.is_external(network)
            || is_physical(&self.cloud.networks[network]) && !is_routed_inside
    }

    pub(super) fn come_back(&mut self, network: NetworkId, through: &'a Port) -> Place<'a> {
        let destination = self.packet.destination.ip();
        self.note(None, format!("Suppose that the receiver answers with {}.", self.packet));
        if self.subnet_with(network, destination).is_some() {
            return Place::Crossing { network, from: None, next_hop: destination };
        }
        self.come_through(through)
    }

    fn come_through(&mut self, port: &Port) -> Place<'a> {
        let destination = self.packet.destination.ip();
        let next_hop = port.ips().find(|ip| ip.is_ipv4() == destination.is_ipv4()).unwrap_or(destination);
        self.note(None, format!("The network outside needs a route to {destination} through {next_hop}."));
        Place::Crossing { network: port.network, from: None, next_hop }
    }

    fn subnet_with(&self, network: NetworkId, address: IpAddr) -> Option<&'a Subnet> {
        self.cloud.subnets.by_network(network).map(Arc::as_ref).find(|subnet| subnet.cidr.contains(&address))
    }

    fn on(&mut self, network: &Network, text: impl FnOnce(&str) -> String) -> &mut Step {
        let name =
            if self.sight.network(network) { label(network) } else { "another project's network".into() };
        self.pass(network, text(&name))
    }
}

fn is_physical(network: &Network) -> bool {
    network.segments.iter().any(|segment| segment.physnet().is_some())
}
