//! Ports.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::is_unset;
use crate::index::indexes;
use crate::{
    AddressPair, Binding, DhcpOption, FloatingIpId, Host, IpNet, IpRange, LiveMigration, Mac, Meta,
    NetworkId, PortId, QosPolicyId, RouterId, SecurityGroupId, Segment, Snapshot, SubnetId, Subport, Text,
    Timestamp,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Port {
    pub id: PortId,
    pub meta: Meta,
    pub network: NetworkId,
    pub mac: Mac,
    pub admin_up: bool,
    pub fixed_ips: Vec<FixedIp>,
    pub ip_allocation: IpAllocation,
    pub role: Role,
    pub device_id: Text,
    pub device_owner: Text,
    pub port_security: bool,
    pub groups: Vec<SecurityGroupId>,
    pub allowed_addresses: Vec<AllowedAddress>,
    pub dhcp_options: Vec<DhcpOption>,
    pub dns_name: Text,
    /// Takes the place of its network's.
    pub qos_policy: Option<QosPolicyId>,
    /// Where the port is now.
    pub binding: Binding,
    /// Other hosts that are ready for it, such as its router's standbys.
    pub inactive_bindings: Vec<Binding>,
    pub migration: Option<Box<LiveMigration>>,
    /// The last generation that one of its bindings got.
    pub generation: u64,
    #[serde(default, skip_serializing_if = "is_unset")]
    pub subport: Option<Subport>,
    /// Takes the place of its network's, in Designate.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub dns_domain: Text,
    /// For Nova, which asks Cyborg for such a device.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub device_profile: Option<Text>,
    /// For Nova's scheduler.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub numa_affinity: Option<NumaAffinity>,
    /// Whether a virtual function keeps its link when its NIC has lost its own.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub ignores_uplink: bool,
    /// The host that a migration has left or not reached, until its OVN chassis has let the port go.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub vacated: Option<Host>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixedIp {
    pub ip: IpAddr,
    pub subnet: SubnetId,
}

crate::words!(IpAllocation { Immediate = "immediate", Deferred = "deferred", None = "none" });

crate::words!(NumaAffinity { Required = "required", Preferred = "preferred", Legacy = "legacy", Socket = "socket" });
crate::words!(PortStatus { Active = "ACTIVE", Down = "DOWN", NotApplicable = "N/A" });

/// What the port is for. Only rules set this, whereas `device_owner` is any text of the user's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Guest,
    /// Reserves the addresses at which DHCP, DNS and metadata answer.
    Service,
    RouterInterface(RouterId),
    RouterGateway(RouterId),
    /// Reserves a floating address.
    FloatingIp(FloatingIpId),
}

/// One of `allowed_address_pairs`, which may be written with or without a prefix length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AllowedAddress {
    pub mac: Mac,
    pub ip: IpAddr,
    pub prefix_len: Option<u8>,
}

impl AllowedAddress {
    pub fn pair(&self) -> AddressPair {
        let prefix = self.prefix_len.and_then(|len| IpNet::new(self.ip, len).ok());
        AddressPair { mac: self.mac, prefix: prefix.unwrap_or(self.ip.into()) }
    }
}

impl Port {
    pub fn status(&self) -> PortStatus {
        match self.role {
            Role::FloatingIp(_) => PortStatus::NotApplicable,
            Role::Service => PortStatus::Active,
            _ if self.admin_up && self.binding.is_wired() => PortStatus::Active,
            _ => PortStatus::Down,
        }
    }

    pub fn router(&self) -> Option<RouterId> {
        match self.role {
            Role::RouterInterface(router) | Role::RouterGateway(router) => Some(router),
            Role::Guest | Role::Service | Role::FloatingIp(_) => None,
        }
    }

    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.fixed_ips.iter().map(|fixed| fixed.ip)
    }

    pub fn ip_on(&self, subnet: SubnetId) -> Option<IpAddr> {
        self.fixed_ips.iter().find(|fixed| fixed.subnet == subnet).map(|fixed| fixed.ip)
    }

    /// The single addresses among its allowed ones: those that it may share with other ports.
    pub fn allowed_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.allowed_addresses.iter().filter(|it| it.pair().prefix == it.ip.into()).map(|it| it.ip)
    }

    /// The addresses that it may send from.
    pub fn source_prefixes(&self) -> impl Iterator<Item = IpNet> {
        self.ips()
            .map(IpNet::from)
            .chain(self.allowed_addresses.iter().map(|allowed| allowed.pair().prefix.trunc()))
    }

    /// The active binding, then the inactive ones.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        std::iter::once(&self.binding).chain(&self.inactive_bindings)
    }

    /// The first becomes the active one.
    pub fn set_bindings(&mut self, bindings: Vec<Binding>) {
        let mut bindings = bindings.into_iter();
        self.binding = bindings.next().unwrap_or_default();
        self.inactive_bindings = bindings.collect();
    }

    /// Whether an external mechanism driver owes it an answer.
    pub fn is_asking(&self) -> bool {
        self.bindings().any(|binding| binding.pending().is_some())
    }

    pub fn binding_on(&self, host: &str) -> Option<&Binding> {
        self.bindings().find(|binding| binding.host == host)
    }

    pub fn binding_on_mut(&mut self, host: &str) -> Option<&mut Binding> {
        std::iter::once(&mut self.binding)
            .chain(&mut self.inactive_bindings)
            .find(|binding| binding.host == host)
    }

    /// The hosts where a driver has bound the port.
    pub fn bound_hosts(&self) -> impl Iterator<Item = &Host> {
        self.bindings().filter(|binding| binding.bound().is_some()).map(|binding| &binding.host)
    }
}

impl Snapshot {
    /// The addresses that stand for a port as a member of its groups.
    pub fn member_prefixes<'a>(&self, port: &'a Port) -> impl Iterator<Item = IpNet> + use<'a> {
        let pairs = if self.groups_hold_pairs() { port.allowed_addresses.len() } else { 0 };
        port.source_prefixes().take(port.fixed_ips.len() + pairs)
    }

    /// False if the port or its network is administratively down.
    pub fn is_enabled(&self, port: &Port) -> bool {
        port.admin_up && self.networks[port.network].admin_up
    }
}

fn unless_empty(text: &Text) -> Option<Text> {
    (!text.is_empty()).then(|| text.clone())
}

indexes!(PortIndexes for Port as port {
    by_network: NetworkId = [port.network];
    by_mac: Mac = [port.mac];
    by_ip: IpAddr = port.ips();
    by_allowed_ip: (NetworkId, IpAddr) = port.allowed_ips().map(|ip| (port.network, ip));
    by_subnet: SubnetId = port.fixed_ips.iter().map(|fixed| fixed.subnet);
    by_device: Text = unless_empty(&port.device_id);
    by_group: SecurityGroupId = port.groups.iter().copied();
    with_pairs_in: SecurityGroupId = port.groups.iter().copied().filter(|_| !port.allowed_addresses.is_empty());
    by_host: Host = port.bindings().filter_map(|binding| unless_empty(&binding.host));
    by_network_and_host: (NetworkId, Host) = port.bound_hosts().map(|host| (port.network, host.clone()));
    tunnelled_by: (NetworkId, Text) = port.bindings().filter_map(Binding::bottom)
        .filter(|level| matches!(level.segment, Segment::Vxlan { .. })).map(|level| (port.network, level.driver.clone()));
    by_handed_on: (NetworkId, Segment) = port.bindings().flat_map(Binding::handed_on).map(|it| (port.network, it.clone()));
    by_deadline: Timestamp = port.bindings().filter_map(Binding::pending).map(|pending| pending.deadline);
    by_qos_policy: QosPolicyId = port.qos_policy;
    by_router: RouterId = port.router();
    by_parent: PortId = port.subport.map(|it| it.parent);
    routing_on: NetworkId = port.router().map(|_| port.network);
    routing_at: FixedIp = port.fixed_ips.iter().copied().filter(|_| port.router().is_some());
    serving_on: NetworkId = (port.role == Role::Service).then_some(port.network);
    external_on: NetworkId = port.external_subnet().map(|_| port.network);
    external_in: SubnetId = port.external_subnet();
    named_on: NetworkId = (!port.dns_name.is_empty()).then_some(port.network);
} runs {
    addresses: SubnetId = port.fixed_ips.iter().map(|fixed| (fixed.subnet, IpRange::number(fixed.ip)));
});
