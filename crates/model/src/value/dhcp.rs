//! What guests are told about themselves and their network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use compact_str::ToCompactString;
use serde::{Deserialize, Serialize};

use super::{IpVersion, Text};

pub const METADATA_IPV4: Ipv4Addr = Ipv4Addr::new(169, 254, 169, 254);
pub const METADATA_IPV6: Ipv6Addr = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0xa9fe, 0xa9fe);

crate::words!(Ipv6Mode { Slaac = "slaac", Stateless = "dhcpv6-stateless", Stateful = "dhcpv6-stateful" });

impl Ipv6Mode {
    /// Whether guests derive their own address from the prefix.
    pub fn is_autoconfigured(self) -> bool {
        self != Self::Stateful
    }
}

/// One of a port's `extra_dhcp_opts`. Name and value are the user's text, in dnsmasq's or OVN's spelling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DhcpOption {
    pub opt_name: Text,
    pub opt_value: Text,
    pub ip_version: IpVersion,
}

/// What Neutron calls a port that has no `dns_name`.
pub fn generated_name(ip: IpAddr) -> String {
    let address = ip.to_compact_string();
    let mut name = String::with_capacity("host-".len() + address.len());
    name += "host-";
    name.extend(address.chars().map(|letter| if letter.is_ascii_hexdigit() { letter } else { '-' }));
    name
}
