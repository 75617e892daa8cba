//! What holds for every guest of a subnet.

use std::net::IpAddr;

use baryon_model::{IpNet, IpVersion, NetworkId, Route, Snapshot, Subnet, Text};

/// The server's settings that bear on a lease.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// For networks that have none of their own.
    pub dns_domain: Text,
    /// For subnets that list none.
    pub dns_servers: Vec<IpAddr>,
    /// Whether guests are told to reach the metadata address through their network's service port.
    pub metadata: bool,
}

impl Settings {
    /// In lower case, without a final dot. May be empty.
    pub fn domain(&self, cloud: &Snapshot, network: NetworkId) -> String {
        let domain = cloud.networks[network].search_domain().unwrap_or(&self.dns_domain);
        domain.trim_end_matches('.').to_lowercase()
    }
}

#[derive(Debug, Clone)]
pub struct Scope<'a> {
    pub cidr: IpNet,
    pub gateway: Option<IpAddr>,
    pub routes: &'a [Route],
    pub dns_servers: &'a [IpAddr],
    /// For a subnet that lists none.
    pub default_dns_servers: &'a [IpAddr],
    /// The subnets of its network segment, itself too.
    pub on_link: Vec<IpNet>,
    /// Where DNS answers, and with `metadata` that too.
    pub service_ip: Option<IpAddr>,
    pub metadata: bool,
    pub mtu: u32,
    pub domain: String,
}

impl<'a> Scope<'a> {
    pub fn of(cloud: &Snapshot, subnet: &'a Subnet, settings: &'a Settings) -> Self {
        let on_link = cloud.subnets.by_network(subnet.network).filter(|it| it.segment == subnet.segment);
        Self {
            cidr: subnet.cidr,
            gateway: subnet.gateway,
            routes: &subnet.routes,
            dns_servers: &subnet.dns_servers,
            default_dns_servers: &settings.dns_servers,
            on_link: on_link.map(|it| it.cidr).collect(),
            service_ip: cloud.ports.serving_on(subnet.network).find_map(|port| port.ip_on(subnet.id)),
            metadata: settings.metadata,
            mtu: cloud.networks[subnet.network].mtu,
            domain: settings.domain(cloud, subnet.network),
        }
    }

    pub fn version(&self) -> IpVersion {
        IpVersion::of(self.cidr.addr())
    }

    /// The subnet's, the default ones, or else the built-in one. As in Neutron, `0.0.0.0` or `::` asks for none.
    pub fn name_servers(&self) -> Vec<IpAddr> {
        let fits = |ip: &IpAddr| IpVersion::of(*ip) == self.version();
        let choices = [self.dns_servers, self.default_dns_servers, self.service_ip.as_slice()];
        let chosen = choices.into_iter().find(|servers| servers.iter().any(fits)).unwrap_or_default();
        chosen.iter().copied().filter(|ip| fits(ip) && !ip.is_unspecified()).collect()
    }
}
