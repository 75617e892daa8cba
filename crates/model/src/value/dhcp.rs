//! How guests learn their addresses.

use serde::{Deserialize, Serialize};

use super::{IpVersion, Text};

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
