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
    Trunks = "trunks",
    GuestVlans = "guest_vlans",
    QinQ = "qinq",
    IgnoreUplink = "ignore_uplink",
    PacketRateLimit = "packet_rate_limit",
    MinimumPacketRate = "minimum_packet_rate",
    NetworkZones = "network_zones",
    Routers = "routers",
    RouterScheduling = "router_scheduling",
    RouterZones = "router_zones",
    DccpForwarding = "dccp_forwarding",
    AddressScopes = "address_scopes",
    FloatingIpQos = "floating_ip_qos",
    SeveralGateways = "several_gateways",
    ChassisPriority = "chassis_priority",
    FullHandover = "full_handover",
    ArpResponder = "arp_responder",
    Draining = "draining",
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
            Self::Trunks => "carry a trunk's subports",
            Self::GuestVlans => "carry guests' own VLAN tags",
            Self::QinQ => "tag a network with 802.1ad",
            Self::IgnoreUplink => "keep a virtual function's link up without its NIC's",
            Self::PacketRateLimit => "enforce a packet_rate_limit rule",
            Self::MinimumPacketRate => "schedule a minimum_packet_rate rule",
            Self::NetworkZones => "follow a network's availability_zone_hints",
            Self::Routers => "run routers",
            Self::RouterScheduling => "put a router on chosen agents",
            Self::RouterZones => "follow a router's availability_zone_hints",
            Self::DccpForwarding => "forward DCCP ports",
            Self::AddressScopes => "route within an address scope without translating",
            Self::FloatingIpQos => "enforce the QoS policy of a floating IP or a gateway",
            Self::SeveralGateways => "have several gateways, ECMP or BFD",
            Self::ChassisPriority => "give each of a router's agents a priority",
            Self::FullHandover => "hand a migrating guest's connections over",
            Self::ArpResponder => "answer ARP for other hosts' guests on the asker's host",
            Self::Draining => "move a host's routers with their connections",
        }
    }
}
