//! The names that OVN answers for a port. Each port has its own row, so that a new one rewrites no other.

use std::net::IpAddr;

use baryon_model::Port;
use baryon_ovsdb::Datum;
use itertools::join;

use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

impl Planner<'_> {
    pub(super) fn dns(self, port: &Port) -> Option<Planned> {
        if port.dns_name.is_empty() || port.fixed_ips.is_empty() {
            return None;
        }
        let domain = self.settings.dhcp.domain(self.cloud, port.network);
        // OVN answers for a name whichever server is asked, so a port must not claim one outside the domain.
        let name = port.dns_name.to_lowercase();
        let short = name.split('.').next().unwrap_or_default();
        let full = if domain.is_empty() { short.into() } else { format!("{short}.{domain}") };
        let forward = [short, &full].map(|name| (name.to_owned(), join(port.ips(), " ")));
        let reverse = port.ips().map(|ip| (reverse_name(ip), full.clone()));
        let switch = Name::Switch(port.network);
        let row = Planned::new(Name::PortDns(port.id))
            .with("records", Datum::map(reverse.chain(forward)))
            .labelled([(label::SWITCH, &*switch.text()), (label::PORT, &port.id.to_string())]);
        Some(row.within([switch]))
    }
}

fn reverse_name(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => join(ip.octets().iter().rev(), ".") + ".in-addr.arpa",
        IpAddr::V6(ip) => join(format!("{:032x}", ip.to_bits()).chars().rev(), ".") + ".ip6.arpa",
    }
}
