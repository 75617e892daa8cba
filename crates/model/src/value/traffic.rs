//! The packets that a security group rule allows.

use std::fmt;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::{AddressGroupId, Capability, IpVersion, SecurityGroupId};

crate::words! {
    /// As the guest sees it.
    Direction { Ingress = "ingress", Egress = "egress" }
}

/// Transport ports, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PortRange {
    pub first: u16,
    pub last: u16,
}

impl PortRange {
    pub fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    pub fn count(self) -> u32 {
        u32::from(self.last - self.first) + 1
    }
}

/// `22`, or `80-89`.
impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Protocol {
    Any,
    /// ICMP or ICMPv6, by the rule's IP version. A code comes only with a type.
    Icmp {
        r#type: Option<u8>,
        code: Option<u8>,
    },
    /// Any other IP protocol. Only TCP, UDP, UDP-Lite, SCTP and DCCP come with destination ports.
    Number {
        number: u8,
        ports: Option<PortRange>,
    },
}

/// The other end of the traffic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remote {
    Any,
    /// Host bits may be set: users get back what they wrote. Match on `trunc()`.
    Prefix(IpNet),
    Group(SecurityGroupId),
    AddressGroup(AddressGroupId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traffic {
    pub direction: Direction,
    pub ip_version: IpVersion,
    pub protocol: Protocol,
    pub remote: Remote,
}

impl Traffic {
    /// What a back end needs for this rule, beyond what every one has.
    pub fn need(self) -> Option<Capability> {
        let is_rare = matches!(self.protocol, Protocol::Number { number: 33 | 136, ports: Some(_) });
        is_rare.then_some(Capability::UdpLiteDccpPorts)
    }
}
