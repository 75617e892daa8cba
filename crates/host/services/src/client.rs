//! What the services know about one guest's port.

use std::net::IpAddr;
use std::sync::Arc;

use baryon_dhcp::Scope;
use baryon_model::{IpVersion, METADATA_IPV4, METADATA_IPV6, Mac};
use baryon_protocol::host::{Names, Network, Port, Subnet, Wiring};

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
}

impl Client {
    pub fn new(port: &Port, services: &Arc<NetworkServices>) -> Self {
        for (option, why) in baryon_dhcp::ignored(&port.dhcp_options) {
            tracing::warn!(port = %port.id, "ignoring the DHCP option {:?}: {why}", option.opt_name);
        }
        Self { port: port.clone(), services: services.clone() }
    }

    /// The same port, after a change to its network.
    pub fn moved_to(&self, services: &Arc<NetworkServices>) -> Self {
        Self { port: self.port.clone(), services: services.clone() }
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

    /// OVN sends its own, but not for a `linux` router that a guest has kept from its time on a Linux bridge.
    pub fn needs_advertisements(&self) -> bool {
        self.port.wiring != Wiring::Ovn || self.port.agent_plugs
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
            service_macs(self.network()).any(|mac| ip == mac.link_local())
                || service.addresses.iter().any(|address| address.ip == ip)
        })
    }

    pub fn scope<'a>(&self, subnet: &'a Subnet) -> Scope<'a> {
        let network = self.network();
        let on_link = network.subnets.iter().filter(|it| it.segment == subnet.segment);
        Scope {
            cidr: subnet.cidr,
            gateway: subnet.gateway,
            routes: &subnet.routes,
            dns_servers: &subnet.dns_servers,
            default_dns_servers: &[],
            on_link: on_link.map(|it| it.cidr).collect(),
            service_ip: self.service_ip(subnet),
            metadata: true,
            mtu: network.mtu,
            domain: network.domain.to_lowercase().into(),
        }
    }

    /// The name of the guest at one of its addresses.
    pub fn hostname(&self, ip: IpAddr) -> String {
        baryon_dhcp::hostname(&self.port.dns_name, ip)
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

fn service_mac(network: &Network) -> Mac {
    network.service_port.as_ref().map_or(FALLBACK_MAC, |service| service.mac)
}

/// All that guests may send to.
pub fn service_macs(network: &Network) -> impl Iterator<Item = Mac> {
    let others = network.service_port.iter().flat_map(|service| &service.other_macs).copied();
    std::iter::once(service_mac(network)).chain(others)
}

pub fn is_metadata(ip: IpAddr) -> bool {
    ip == METADATA_IPV4 || ip == METADATA_IPV6
}
