//! A subnet's DHCP options, and a copy of them for each port that has options of its own.

use std::collections::BTreeMap;
use std::net::IpAddr;

use baryon_model::{IpVersion, Ipv6Mode, METADATA_IPV4, Mac, Port, Subnet};
use baryon_ovsdb::Datum;

use super::dhcp_option::{self, list};
use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

/// Values are in the syntax of OVN's actions.
type Options = BTreeMap<&'static str, String>;

impl Planner<'_> {
    pub(super) fn subnet_dhcp(self, subnet: &Subnet) -> Option<Planned> {
        is_served(subnet).then(|| row(subnet, None, self.options(subnet)))
    }

    /// The row that a port's replies come from: its subnet's, or its own, which is then returned too.
    pub(super) fn port_dhcp(self, port: &Port, version: IpVersion) -> Option<(Name, Option<Planned>)> {
        let mut subnets = port.fixed_ips.iter().map(|fixed| &self.cloud.subnets[fixed.subnet]);
        let served = subnets.by_ref().filter(|subnet| subnet.ip_version() == version && is_served(subnet));
        // A subnet that hands out addresses goes before one that only has options to give.
        let subnet = served.min_by_key(|subnet| subnet.is_autoconfigured())?;
        let extras: Vec<_> = port.dhcp_options.iter().filter(|extra| extra.ip_version == version).collect();
        if extras.is_empty() {
            return Some((Name::SubnetDhcp(subnet.id), None));
        }
        let mut options = self.options(subnet);
        for extra in extras {
            if extra.opt_name == "dhcp_disabled" && extra.opt_value.eq_ignore_ascii_case("true") {
                return None;
            }
            options.extend(dhcp_option::translate(version, &extra.opt_name, &extra.opt_value));
        }
        let row = row(subnet, Some(port), options);
        Some((row.name.clone(), Some(row)))
    }

    fn options(self, subnet: &Subnet) -> Options {
        let version = subnet.ip_version();
        let service = self.cloud.ports.serving_on(subnet.network).next();
        let service_ip = service.and_then(|port| port.ip_on(subnet.id));
        let [.., a, b, c] = *subnet.id.0.as_bytes();
        let server_mac = service.map_or(Mac([0x02, 0, 0, a, b, c]), |port| port.mac).to_string();
        let mut options = match version {
            IpVersion::V4 => self.options_v4(subnet, server_mac, service_ip),
            IpVersion::V6 if subnet.is_autoconfigured() => {
                Options::from([("server_id", server_mac), ("dhcpv6_stateless", "true".into())])
            }
            IpVersion::V6 => Options::from([("server_id", server_mac)]),
        };
        // OVN answers for guests' names whichever server is asked, so any address that has a MAC will do.
        let choices = [&subnet.dns_servers[..], &self.settings.dns_servers, service_ip.as_slice()];
        let usable = |servers: &[IpAddr]| list(servers.iter().filter(|&&ip| IpVersion::of(ip) == version));
        options.extend(choices.into_iter().find_map(usable).map(|servers| ("dns_server", servers)));
        let domain_option = if version == IpVersion::V4 { "domain-name" } else { "domain-search" };
        options.extend(dhcp_option::translate(version, domain_option, &self.domain(subnet.network)));
        options
    }

    fn options_v4(self, subnet: &Subnet, server_mac: String, service_ip: Option<IpAddr>) -> Options {
        // The service port's address answers ARP even with no router, so unicast renewals get through.
        let server_ip = service_ip.or(subnet.gateway).unwrap_or(subnet.cidr.network());
        let mut options = Options::from([
            ("server_id", server_ip.to_string()),
            ("server_mac", server_mac),
            ("lease_time", u32::try_from(self.settings.lease_time.as_secs()).unwrap_or(u32::MAX).to_string()),
            ("mtu", self.cloud.networks[subnet.network].mtu.to_string()),
        ]);
        options.extend(subnet.gateway.map(|gateway| ("router", gateway.to_string())));

        let metadata =
            service_ip.filter(|_| self.settings.metadata).map(|ip| format!("{METADATA_IPV4}/32,{ip}"));
        let own =
            subnet.routes.iter().map(|route| format!("{},{}", route.destination.trunc(), route.nexthop));
        let mut routes: Vec<_> = metadata.into_iter().chain(own).collect();
        // A client that gets routes ignores the router option (RFC 3442).
        if !routes.is_empty() && subnet.routes.iter().all(|route| route.destination.prefix_len() > 0) {
            routes.extend(subnet.gateway.map(|gateway| format!("0.0.0.0/0,{gateway}")));
        }
        options.extend(list(routes).map(|routes| ("classless_static_route", routes)));
        options
    }
}

fn is_served(subnet: &Subnet) -> bool {
    subnet.dhcp && subnet.address_mode.or(subnet.ra_mode) != Some(Ipv6Mode::Slaac)
}

fn row(subnet: &Subnet, port: Option<&Port>, options: Options) -> Planned {
    let name = port.map_or(Name::SubnetDhcp(subnet.id), |port| Name::PortDhcp(port.id, subnet.id));
    let labels = [(label::SUBNET, subnet.id.to_string()), ("neutron:network_id", subnet.network.to_string())];
    let labels = labels.into_iter().chain(port.map(|port| (label::PORT, port.id.to_string())));
    Planned::new(name)
        .with("cidr", subnet.cidr.to_string())
        .with("options", Datum::map(options))
        .with("external_ids", Datum::map(labels))
}
