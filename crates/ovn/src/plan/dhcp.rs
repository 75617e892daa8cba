//! A subnet's DHCP options, and a copy of them for each port that has options of its own.

use baryon_dhcp::ovn::{self, Options};
use baryon_dhcp::{Scope, hostname, is_disabled};
use baryon_model::{IpVersion, Mac, Port, Subnet};
use baryon_ovsdb::Datum;

use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

impl Planner<'_> {
    pub(super) fn subnet_dhcp(self, subnet: &Subnet) -> Option<Planned> {
        let scope = subnet.dhcp.then(|| Scope::of(self.cloud, subnet, &self.settings.dhcp))?;
        Some(self.dhcp_row(subnet, None, ovn::options(&scope, "", &[])))
    }

    /// Points the switch port at the row that its replies come from: its subnet's, or its own, which is returned.
    pub(super) fn port_dhcp(
        self,
        port: &Port,
        version: IpVersion,
        switch_port: &mut Planned,
    ) -> Option<Planned> {
        let extras = &port.dhcp_options;
        let addresses = port.fixed_ips.iter().map(|fixed| (fixed.ip, &self.cloud.subnets[fixed.subnet]));
        let served = addresses
            .filter(|(_, it)| it.ip_version() == version && it.dhcp && !is_disabled(extras, version));
        // A subnet that hands out addresses goes before one that only has options to give.
        let (ip, subnet) = served.min_by_key(|(_, subnet)| subnet.is_autoconfigured())?;
        let hostname = hostname(&port.dns_name, ip);
        let (quoted_hostname, own_row) = if extras.iter().any(|extra| extra.ip_version == version) {
            let mut options =
                ovn::options(&Scope::of(self.cloud, subnet, &self.settings.dhcp), &hostname, extras);
            (options.remove("hostname"), Some(self.dhcp_row(subnet, Some(port), options)))
        } else {
            (ovn::quoted(&hostname).filter(|_| version == IpVersion::V4), None)
        };
        // The switch port carries it, so that ports can share their subnet's row.
        if let Some(hostname) = quoted_hostname {
            switch_port.add_option("hostname", &hostname);
        }
        let column = if version == IpVersion::V4 { "dhcpv4_options" } else { "dhcpv6_options" };
        let name = own_row.as_ref().map_or(Name::SubnetDhcp(subnet.id), |row| row.name.clone());
        switch_port.references.push((column, name));
        own_row
    }

    fn dhcp_row(self, subnet: &Subnet, port: Option<&Port>, lease: Options) -> Planned {
        let name = port.map_or(Name::SubnetDhcp(subnet.id), |port| Name::PortDhcp(port.id, subnet.id));
        let labels =
            [(label::SUBNET, subnet.id.to_string()), ("neutron:network_id", subnet.network.to_string())];
        let labels = labels.into_iter().chain(port.map(|port| (label::PORT, port.id.to_string())));
        let mut options = self.server_options(subnet);
        options.extend(lease);
        Planned::new(name)
            .with("cidr", subnet.cidr.to_string())
            .with("options", Datum::map(options))
            .with("external_ids", Datum::map(labels))
    }

    /// Who answers, and for how long.
    fn server_options(self, subnet: &Subnet) -> Options {
        let service = self.cloud.ports.serving_on(subnet.network).next();
        let [.., a, b, c] = *subnet.id.0.as_bytes();
        let mac = service.map_or(Mac([0x02, 0, 0, a, b, c]), |port| port.mac).to_string();
        // The service port's address answers ARP even with no router, so unicast renewals get through.
        let own_ip = service.and_then(|port| port.ip_on(subnet.id));
        let ip = own_ip.or(subnet.gateway).unwrap_or(subnet.cidr.network()).to_string();
        let seconds = u32::try_from(self.settings.lease_time.as_secs()).unwrap_or(u32::MAX).to_string();
        match subnet.ip_version() {
            IpVersion::V4 => [("server_id", ip), ("server_mac", mac), ("lease_time", seconds)].into(),
            IpVersion::V6 if subnet.is_autoconfigured() => {
                [("server_id", mac), ("dhcpv6_stateless", "true".into())].into()
            }
            IpVersion::V6 => [("server_id", mac)].into(),
        }
    }
}
