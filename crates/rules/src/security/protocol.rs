//! Reads a rule's `protocol`, `port_range_min` and `port_range_max`, which mean different things together.

use baryon_model::{IpVersion, PortRange, Protocol, Text};

use crate::Result;
use crate::error::refuse;

const ICMP: u8 = 1;
const ICMPV6: u8 = 58;
const WITH_PORTS: [u8; 5] = [6, 17, 33, 132, 136];
const IPV6_ONLY: [u8; 6] = [41, 43, 44, ICMPV6, 59, 60];

const NAMES: [(&str, u8); 25] = [
    ("ah", 51),
    ("dccp", 33),
    ("egp", 8),
    ("esp", 50),
    ("gre", 47),
    ("hopopt", 0),
    ("icmp", ICMP),
    ("icmpv6", ICMPV6),
    ("igmp", 2),
    ("ip", 0),
    ("ipip", 4),
    ("ipv6-encap", 41),
    ("ipv6-frag", 44),
    ("ipv6-icmp", ICMPV6),
    ("ipv6-nonxt", 59),
    ("ipv6-opts", 60),
    ("ipv6-route", 43),
    ("ospf", 89),
    ("pgm", 113),
    ("rsvp", 46),
    ("sctp", 132),
    ("tcp", 6),
    ("udp", 17),
    ("udplite", 136),
    ("vrrp", 112),
];

/// The protocol, and the name that users get back for it.
pub fn parse(
    name: Option<&str>,
    version: IpVersion,
    min: Option<i64>,
    max: Option<i64>,
) -> Result<(Protocol, Option<Text>)> {
    let (min, max) = (min.map(port).transpose()?, max.map(port).transpose()?);
    let (min, max) = if (min, max) == (Some(1), Some(u16::MAX)) { (None, None) } else { (min, max) };
    let Some(name) = name.map(str::to_ascii_lowercase).filter(|name| !matches!(name.as_str(), "" | "any"))
    else {
        if min.or(max).is_some() {
            refuse!(Invalid "SecurityGroupProtocolRequiredWithPorts", "Must also specify protocol if port range is given.");
        }
        return Ok((Protocol::Any, None));
    };
    let named = NAMES.iter().find(|(known, _)| *known == name).map(|(_, number)| *number);
    let Some(number) = named.or_else(|| name.parse().ok()) else {
        refuse!(
            Invalid "SecurityGroupRuleInvalidProtocol",
            "Security group rule protocol {name} not supported. Use a name such as tcp, or a number up to 255."
        );
    };
    let protocol = match number {
        ICMP | ICMPV6 => icmp(min, max)?,
        _ if WITH_PORTS.contains(&number) => Protocol::Number { number, ports: ports(min, max)? },
        _ if min.or(max).is_some() => refuse!(
            Invalid "SecurityGroupInvalidProtocolForPort",
            "Ports cannot be specified for protocol {name}: only TCP, UDP, UDP-Lite, SCTP and DCCP have them."
        ),
        // To iptables, and so to those who come from Neutron, protocol 0 is every protocol.
        0 => Protocol::Any,
        _ => Protocol::Number { number, ports: None },
    };
    if version == IpVersion::V4 && IPV6_ONLY.contains(&number) {
        refuse!(Invalid "SecurityGroupEthertypeConflictWithProtocol", "Invalid ethertype IPv4 for protocol {name}.");
    }
    let name = match (protocol, version, named) {
        (Protocol::Icmp { .. }, IpVersion::V6, Some(_)) => "ipv6-icmp".into(),
        (Protocol::Icmp { .. }, IpVersion::V6, None) => ICMPV6.to_string(),
        (_, _, Some(_)) => name,
        (_, _, None) => number.to_string(),
    };
    Ok((protocol, Some(name.into())))
}

fn port(number: i64) -> Result<u16> {
    match number.try_into() {
        Ok(port) => Ok(port),
        Err(_) => {
            refuse!(Invalid "SecurityGroupInvalidPortValue", "Invalid value for port {number}: use 0 to 65535.")
        }
    }
}

fn icmp(r#type: Option<u16>, code: Option<u16>) -> Result<Protocol> {
    let byte = |what: &str, value: u16| match u8::try_from(value) {
        Ok(byte) => Ok(byte),
        Err(_) => {
            refuse!(Invalid "SecurityGroupInvalidIcmpValue", "Invalid value for ICMP {what}: {value} is above 255.")
        }
    };
    let r#type = r#type.map(|value| byte("type", value)).transpose()?;
    let code = code.map(|value| byte("code", value)).transpose()?;
    if r#type.is_none() && code.is_some() {
        refuse!(
            Invalid "SecurityGroupMissingIcmpType",
            "An ICMP code (port-range-max) is given, but the ICMP type (port-range-min) is missing."
        );
    }
    Ok(Protocol::Icmp { r#type, code })
}

fn ports(min: Option<u16>, max: Option<u16>) -> Result<Option<PortRange>> {
    match (min, max) {
        (None, None) => Ok(None),
        (Some(0), _) | (_, Some(0)) => {
            refuse!(Invalid "SecurityGroupInvalidPortValue", "Invalid value for port 0.")
        }
        (Some(first), Some(last)) if first <= last => Ok(Some(PortRange { first, last })),
        _ => {
            refuse!(Invalid "SecurityGroupInvalidPortRange", "Both ports are needed, and port_range_min must be <= port_range_max.")
        }
    }
}

#[cfg(test)]
mod tests {
    use baryon_model::IpVersion::{V4, V6};

    use super::*;

    #[test]
    fn each_spelling_gives_its_protocol_and_the_name_that_neutron_shows() {
        let ssh = Protocol::Number { number: 6, ports: Some(PortRange { first: 22, last: 22 }) };
        for (name, version, min, max, protocol, shown) in [
            ("TCP", V4, Some(22), Some(22), ssh, Some("tcp")),
            ("6", V4, Some(22), Some(22), ssh, Some("6")),
            ("udp", V4, Some(1), Some(65535), Protocol::Number { number: 17, ports: None }, Some("udp")),
            (
                "icmp",
                V6,
                Some(128),
                None,
                Protocol::Icmp { r#type: Some(128), code: None },
                Some("ipv6-icmp"),
            ),
            ("0", V4, None, None, Protocol::Any, Some("0")),
            ("any", V4, None, None, Protocol::Any, None),
        ] {
            assert_eq!(parse(Some(name), version, min, max), Ok((protocol, shown.map(Text::from))), "{name}");
        }
    }

    #[test]
    fn each_mistake_has_neutrons_error_type() {
        for (name, min, max, error) in [
            (None, Some(22), Some(22), "SecurityGroupProtocolRequiredWithPorts"),
            (Some("256"), None, None, "SecurityGroupRuleInvalidProtocol"),
            (Some("gre"), Some(1), Some(2), "SecurityGroupInvalidProtocolForPort"),
            (Some("ipv6-frag"), None, None, "SecurityGroupEthertypeConflictWithProtocol"),
            (Some("tcp"), Some(0), Some(9), "SecurityGroupInvalidPortValue"),
            (Some("tcp"), Some(9), Some(8), "SecurityGroupInvalidPortRange"),
            (Some("icmp"), Some(256), None, "SecurityGroupInvalidIcmpValue"),
            (Some("icmp"), None, Some(0), "SecurityGroupMissingIcmpType"),
        ] {
            assert_eq!(parse(name, V4, min, max).unwrap_err().name, error);
        }
    }
}
