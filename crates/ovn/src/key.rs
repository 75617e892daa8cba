//! The units in which the northbound database is planned and compared.

use baryon_model::{
    AddressGroupId, FloatingIpId, NetworkId, PortId, RouterId, SecurityGroupId, SecurityRuleId, Snapshot,
    SubnetId,
};

/// A key's rows refer only to its own and to those of earlier keys, so keys are written in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// What holds for every port that has port security.
    PortSecurity,
    AddressGroup(AddressGroupId),
    Group(SecurityGroupId),
    Rule(SecurityRuleId),
    Network(NetworkId),
    Subnet(SubnetId),
    Router(RouterId),
    Port(PortId),
    FloatingIp(FloatingIpId),
    /// Neutron's one row for all of a network's names, which goes once each port has its own.
    NetworkDns(NetworkId),
}

impl Key {
    /// Every key that may have rows.
    pub fn all(cloud: &Snapshot) -> impl Iterator<Item = Self> {
        std::iter::once(Self::PortSecurity)
            .chain(cloud.address_groups.iter().map(|it| Self::AddressGroup(it.id)))
            .chain(cloud.security_groups.iter().map(|it| Self::Group(it.id)))
            .chain(cloud.security_rules.iter().map(|it| Self::Rule(it.id)))
            .chain(cloud.networks.iter().map(|it| Self::Network(it.id)))
            .chain(cloud.subnets.iter().map(|it| Self::Subnet(it.id)))
            .chain(cloud.routers.iter().map(|it| Self::Router(it.id)))
            .chain(cloud.ports.iter().map(|it| Self::Port(it.id)))
            .chain(cloud.floating_ips.iter().map(|it| Self::FloatingIp(it.id)))
    }
}
