//! What only some back ends can do.

use std::collections::BTreeSet;

pub type Capabilities = BTreeSet<Capability>;

crate::words!(
/// Its word is stored, and sent by agents and drivers.
Capability {
    RouterPorts = "router_ports",
    UdpLiteDccpPorts = "udplite_dccp_ports",
    AnyDhcpOption = "any_dhcp_option",
    EgressLimit = "egress_limit",
    IngressLimit = "ingress_limit",
    DscpMarking = "dscp_marking",
    MinimumBandwidth = "minimum_bandwidth",
    ExternalPorts = "external_ports",
    Routers = "routers",
    RouterScheduling = "router_scheduling",
    RouterZones = "router_zones",
    DccpForwarding = "dccp_forwarding",
});

impl Capability {
    /// Completes "it cannot" in a refusal.
    pub fn action(self) -> &'static str {
        match self {
            Self::RouterPorts => "bind a router's port",
            Self::UdpLiteDccpPorts => "match UDP-Lite or DCCP ports in a security group rule",
            Self::AnyDhcpOption => "send every DHCP option",
            Self::EgressLimit => "enforce an egress bandwidth_limit rule",
            Self::IngressLimit => "enforce an ingress bandwidth_limit rule",
            Self::DscpMarking => "enforce an egress dscp_marking rule",
            Self::MinimumBandwidth => "schedule a minimum_bandwidth rule",
            Self::ExternalPorts => "give DHCP and metadata to machines that have no tap",
            Self::Routers => "run routers",
            Self::RouterScheduling => "put a router on chosen agents",
            Self::RouterZones => "follow a router's availability_zone_hints",
            Self::DccpForwarding => "forward DCCP ports",
        }
    }
}
