//! What the services know about one guest's port.

use std::net::IpAddr;
use std::sync::Arc;

use baryon_model::{IpVersion, METADATA_IPV4, METADATA_IPV6, Mac, generated_name};
use baryon_protocol::host::{Names, Network, Port, Subnet, Wiring};

use crate::dhcp::Extras;
use crate::zone::Zone;

/// Where the metadata addresses are found on a network that has no service port.
const FALLBACK_MAC: Mac = Mac([0x02, 0, 169, 254, 169, 254]);

/// What all the guests of a network share.
pub struct NetworkServices {
    pub network: Network,
    pub zone: Zone,
}

impl NetworkServices {
    /// The old one itself if nothing has changed, so that a port can tell by the pointer.
    pub fn updated(old: Option<&Arc<Self>>, network: &Network, names: Option<&Names>) -> Arc<Self> {
        match old {
            Some(old) if old.network == *network && old.zone.is_made_of(names) => old.clone(),
            _ => Arc::new(Self { network: network.clone(), zone: Zone::new(names) }),
        }
    }
}

pub struct Client {
    pub port: Port,
    pub services: Arc<NetworkServices>,
    pub extras: Extras,
}

impl Client {
    pub fn new(port: &Port, services: &Arc<NetworkServices>) -> Self {
        Self { port: port.clone(), services: services.clone(), extras: Extras::of(port) }
    }

    /// The same port, after a change to its network.
    pub fn moved_to(&self, services: &Arc<NetworkServices>) -> Self {
        Self { port: self.port.clone(), services: services.clone(), extras: self.extras.clone() }
    }

    pub fn network(&self) -> &Network {
        &self.services.network
    }

    /// The port's addresses of one version, each with its subnet.
    pub fn addresses(&self, version: IpVersion) -> impl Iterator<Item = (IpAddr, &Subnet)> {
        addresses(&self.port, self.network(), version)
    }

    pub fn owns(&self, ip: IpAddr) -> bool {
        self.port.addresses.iter().any(|address| address.ip == ip)
    }

    /// Whether the guest's own host is its router, and has no other neighbour on its link.
    pub fn is_routed(&self) -> bool {
        matches!(self.port.wiring, Wiring::Routed { .. })
    }

    pub fn service_mac(&self) -> Mac {
        service_mac(self.network())
    }

    pub fn service_ip(&self, subnet: &Subnet) -> Option<IpAddr> {
        let addresses = &self.network().service_port.as_ref()?.addresses;
        addresses.iter().find(|address| address.subnet == subnet.id).map(|address| address.ip)
    }

    pub fn is_service_ip(&self, ip: IpAddr) -> bool {
        self.network().service_port.as_ref().is_some_and(|service| {
            ip == service.mac.link_local() || service.addresses.iter().any(|address| address.ip == ip)
        })
    }

    /// The subnet's name servers, or else the built-in one. As in Neutron, `0.0.0.0` or `::` asks for none.
    pub fn name_servers(&self, subnet: &Subnet) -> Vec<IpAddr> {
        if subnet.dns_servers.is_empty() {
            return self.service_ip(subnet).into_iter().collect();
        }
        let usable = |ip: &IpAddr| !ip.is_unspecified() && ip.is_ipv4() == subnet.cidr.addr().is_ipv4();
        subnet.dns_servers.iter().copied().filter(usable).collect()
    }

    /// The name of the guest at one of its addresses.
    pub fn hostname(&self, ip: IpAddr) -> String {
        if self.port.dns_name.is_empty() { generated_name(ip) } else { self.port.dns_name.to_string() }
    }
}

pub fn addresses<'a>(
    port: &'a Port,
    network: &'a Network,
    version: IpVersion,
) -> impl Iterator<Item = (IpAddr, &'a Subnet)> {
    port.addresses.iter().filter(move |address| IpVersion::of(address.ip) == version).filter_map(|address| {
        Some((address.ip, network.subnets.iter().find(|subnet| subnet.id == address.subnet)?))
    })
}

pub fn service_mac(network: &Network) -> Mac {
    network.service_port.as_ref().map_or(FALLBACK_MAC, |service| service.mac)
}

pub fn is_metadata(ip: IpAddr) -> bool {
    ip == METADATA_IPV4 || ip == METADATA_IPV6
}
