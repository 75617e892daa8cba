//! A guest's port, and the routes that DHCP and router advertisements have given the guest.

use std::net::IpAddr;
use std::sync::Arc;

use baryon_dhcp::{Lease, Scope, Settings};
use baryon_model::driver::OVN;
use baryon_model::{
    Connectivity, Direction, METADATA_IPV4, METADATA_IPV6, Port, PortStatus, Provider, Role, Subport,
};

use super::{End, Next, Place, Stopped, Walk};
use crate::label;

impl<'a> Walk<'a> {
    pub(super) fn send(&mut self, port: &'a Port) -> Next<'a> {
        let (packet, destination) = (self.packet, self.packet.destination.ip());
        self.pass(port, format!("The guest on {} sends {packet}.", label(port)));
        self.ensure_up(port)?;
        let is_service = |it: &Arc<Port>| it.role == Role::Service && it.network == port.network;
        if destination == METADATA_IPV4
            || destination == METADATA_IPV6
            || self.cloud.ports.by_ip(destination).any(is_service)
        {
            return self.serve_on_host(port);
        }
        let next_hop = self.guests_next_hop(port)?;
        self.check_source(port)?;
        self.filter(port, Direction::Egress)?;
        Ok(Place::Crossing { network: port.network, from: Some(port), next_hop })
    }

    pub(super) fn receive(&mut self, port: &'a Port) -> Next<'a> {
        self.ensure_up(port)?;
        self.translate_back(|router| router.provider == Provider::Ovn);
        self.filter(port, Direction::Ingress)?;
        let rest = if self.is_for(port) { "" } else { ", and has to route it further" };
        self.pass(port, format!("The guest on {} gets {}{rest}.", label(port), self.packet));
        Ok(Place::Ended(End::Guest(port)))
    }

    /// With OVN alone, the guest's groups have a say in this.
    fn serve_on_host(&mut self, port: &'a Port) -> Next<'a> {
        if is_on_ovn(port) {
            self.filter(port, Direction::Egress)?;
        }
        self.pass(
            port,
            "The agent on the guest's own host takes it, and answers if it is DHCP, DNS or metadata.",
        );
        Ok(Place::Ended(End::Unknown))
    }

    /// Whether the packet has one of the port's own addresses as its destination.
    pub(super) fn is_for(&self, port: &Port) -> bool {
        port.ips().chain(port.allowed_ips()).any(|ip| ip == self.packet.destination.ip())
    }

    pub(super) fn ensure_up(&mut self, port: &Port) -> Result<(), Stopped> {
        let (name, id, network) = (label(port), port.id, port.network);
        if !port.admin_up {
            let text = format!("It meets {name}, which is administratively down.");
            return Err(self.stop(port, text, format!("openstack port set --enable {id}")));
        }
        if !self.cloud.networks[network].admin_up {
            let text = format!("The network of {name} is administratively down.");
            return Err(self.stop(port, text, format!("openstack network set --enable {network}")));
        }
        if let Some(Subport { parent, tag }) = port.subport
            && let parent = &*self.cloud.ports[parent]
            && self.sight.port(parent)
        {
            self.pass(parent, format!("The trunk of {} carries it, with the VLAN tag {tag}.", label(parent)));
            self.ensure_up(parent)?;
        }
        let needs_host = port.router().is_none_or(|id| self.cloud.routers[id].provider == Provider::Linux);
        if needs_host && port.status() != PortStatus::Active {
            let text = format!("It meets {name}, which is DOWN.");
            return Err(self.stop(port, text, format!("An admin learns why from: baryon doctor port {id}")));
        }
        Ok(())
    }

    fn guests_next_hop(&mut self, port: &Port) -> Result<IpAddr, Stopped> {
        let destination = self.packet.destination.ip();
        let (version, settings) = (self.packet.version(), Settings::default());
        let own = port.fixed_ips.iter().map(|fixed| &self.cloud.subnets[fixed.subnet]);
        let own = own.filter(|subnet| subnet.ip_version() == version);
        let leases = own
            .clone()
            .map(|it| Lease::new(&Scope::of(self.cloud, it, &settings), "", &port.dhcp_options, false));
        let told = leases.rev().flat_map(|lease| lease.routes).map(|route| {
            (route.destination, if route.nexthop.is_unspecified() { destination } else { route.nexthop })
        });
        // Of two for the same prefix, the later one counts.
        let routes = told.chain(own.map(|subnet| (subnet.cidr, destination)));
        match routes.filter(|(prefix, _)| prefix.contains(&destination)).max_by_key(|(it, _)| it.prefix_len())
        {
            _ if is_routed(port) => Ok(destination),
            Some((_, next_hop)) => Ok(next_hop),
            None => Err(self.stop(
                port,
                format!("The guest has no route to {destination}: its subnet has no gateway."),
                "Give the subnet a gateway_ip or a host route, and renew the guest's lease.",
            )),
        }
    }
}

fn is_on_ovn(port: &Port) -> bool {
    port.binding.bottom().is_some_and(|level| level.driver == OVN)
}

/// Whether its host routes its packets, with no switch between.
pub(super) fn is_routed(port: &Port) -> bool {
    port.binding.bound().is_some_and(|bound| bound.connectivity == Connectivity::L3)
}
