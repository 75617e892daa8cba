//! Refusals. Clients switch on Neutron's name for each, so that name is written where the rule refuses.

use std::borrow::Cow;
use std::fmt::Display;

use baryon_model::Kind;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub class: Class,
    /// `NeutronError.type`.
    pub name: Cow<'static, str>,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    Invalid,
    Forbidden,
    NotFound,
    Conflict,
    /// The record is not at the revision that the caller expected.
    Stale,
}

/// Returns an error: `refuse!(Conflict "PortInUse", "Port {id} belongs to {device}.")`.
macro_rules! refuse {
    ($class:ident $name:literal, $($message:tt)+) => {
        return Err($crate::Error::new($crate::Class::$class, $name, format!($($message)+)))
    };
}
pub(crate) use refuse;

/// Returns `InvalidInput`, with the cause.
macro_rules! invalid {
    ($($cause:tt)+) => {
        return Err($crate::Error::invalid(format_args!($($cause)+)))
    };
}
pub(crate) use invalid;

impl Error {
    pub fn new(class: Class, name: impl Into<Cow<'static, str>>, message: String) -> Self {
        Self { class, name: name.into(), message }
    }

    pub fn invalid(cause: impl Display) -> Self {
        Self::new(Class::Invalid, "InvalidInput", format!("Invalid input for operation: {cause}."))
    }

    /// Also the answer for a record that the caller may not see.
    pub fn not_found(kind: Kind, id: impl Display) -> Self {
        let name = match kind {
            Kind::AddressGroup => "AddressGroup",
            Kind::AddressScope => "AddressScope",
            Kind::DefaultRule => "DefaultSecurityGroupRule",
            Kind::DefaultStatefulness => "SecurityGroupDefaultStatefulness",
            Kind::SegmentRange => "NetworkSegmentRange",
            Kind::Trunk => "Trunk",
            Kind::Agent => "Agent",
            Kind::Credential => "Credential",
            Kind::Flavor => "Flavor",
            Kind::FloatingIp => "FloatingIP",
            Kind::Network => "Network",
            Kind::NetworkSegment => "Segment",
            Kind::Port => "Port",
            Kind::PortForwarding => "PortForwarding",
            Kind::QosPolicy => "QosPolicy",
            Kind::QosRule => "QosRule",
            Kind::RbacPolicy => "RbacPolicy",
            Kind::Router => "Router",
            Kind::SecurityGroup => "SecurityGroup",
            Kind::SecurityRule => "SecurityGroupRule",
            Kind::ServiceProfile => "ServiceProfile",
            Kind::Subnet => "Subnet",
            Kind::SubnetPool => "SubnetPool",
            // No request names one of these.
            Kind::DnsName
            | Kind::Import
            | Kind::MechanismDriver
            | Kind::NovaEvent
            | Kind::Quota
            | Kind::Topology => "Resource",
        };
        Self::new(Class::NotFound, format!("{name}NotFound"), format!("{name} {id} could not be found."))
    }
}
