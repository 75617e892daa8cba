//! Floating IPs and the port forwardings on them.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use super::is_unset;
use crate::index::indexes;
use crate::{
    FloatingIpId, Meta, NetworkId, PortForwardingId, PortId, PortRange, QosPolicyId, RouterId, Text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FloatingIp {
    pub id: FloatingIpId,
    pub meta: Meta,
    pub network: NetworkId,
    pub ip: Ipv4Addr,
    /// The port that reserves the address.
    pub floating_port: PortId,
    /// Takes all of its traffic. A floating IP with port forwardings has none.
    pub target: Option<Target>,
    /// Set while it has a target or port forwardings.
    pub router: Option<RouterId>,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub qos_policy: Option<QosPolicyId>,
    /// With `dns_domain`, its name in Designate. Without them it has its target's.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub dns_name: Text,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub dns_domain: Text,
}

/// One of a port's fixed addresses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub port: PortId,
    pub ip: Ipv4Addr,
}

indexes!(FloatingIpIndexes for FloatingIp as floating {
    by_network: NetworkId = [floating.network];
    by_ip: Ipv4Addr = [floating.ip];
    by_port: PortId = floating.target.map(|target| target.port);
    by_router: RouterId = floating.router;
    by_qos_policy: QosPolicyId = floating.qos_policy;
    with_qos_on: RouterId = floating.qos_policy.and(floating.router);
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PortForwarding {
    pub id: PortForwardingId,
    pub meta: Meta,
    pub floating_ip: FloatingIpId,
    pub protocol: Transport,
    pub external_ports: PortRange,
    pub target: Target,
    /// One port, or as many as `external_ports`.
    pub internal_ports: PortRange,
}

crate::words!(Transport { Tcp = "tcp", Udp = "udp", Sctp = "sctp", Dccp = "dccp" });

impl Transport {
    pub fn number(self) -> u8 {
        match self {
            Self::Tcp => 6,
            Self::Udp => 17,
            Self::Dccp => 33,
            Self::Sctp => 132,
        }
    }
}

indexes!(PortForwardingIndexes for PortForwarding as forwarding {
    by_floating_ip: FloatingIpId = [forwarding.floating_ip];
    by_port: PortId = [forwarding.target.port];
});
