//! A port's `extra_dhcp_opts`.

use baryon_model::{DhcpOption, IpVersion};

use crate::options::look_up;
use crate::{Value, v4, v6};

/// OVN's switch, which is no option.
const DISABLED: &str = "dhcp_disabled";

pub(crate) struct Extra {
    pub code: u16,
    pub value: Value,
    /// Set if it is only for iPXE, or only for all others. That is how firmware is made to load iPXE just once.
    pub for_ipxe: Option<bool>,
}

/// Whether the port's requests are left for a server on the network.
pub fn is_disabled(extras: &[DhcpOption], version: IpVersion) -> bool {
    let mut switches = extras.iter().filter(|it| it.ip_version == version && it.opt_name == DISABLED);
    switches.any(|it| it.opt_value.eq_ignore_ascii_case("true"))
}

/// The options that make no sense, and why. No lease has them: the guest still needs its address.
pub fn ignored(extras: &[DhcpOption]) -> impl Iterator<Item = (&DhcpOption, String)> {
    parsed(extras).filter_map(|(option, extra)| Some((option, extra.err()?)))
}

pub(crate) fn parsed(extras: &[DhcpOption]) -> impl Iterator<Item = (&DhcpOption, Result<Extra, String>)> {
    extras.iter().filter(|option| option.opt_name != DISABLED).map(|option| (option, parse(option)))
}

/// Of two with the same code, the later is the more specific.
pub(crate) fn for_client(extras: &[DhcpOption], version: IpVersion, is_ipxe: bool) -> Vec<(u16, Value)> {
    let all =
        parsed(extras).filter_map(|(option, extra)| extra.ok().filter(|_| option.ip_version == version));
    let mut own = Vec::from_iter(all.filter(|extra| extra.for_ipxe.is_none_or(|wanted| wanted == is_ipxe)));
    own.sort_by_key(|extra| extra.for_ipxe.is_some());
    own.into_iter().map(|extra| (extra.code, extra.value)).collect()
}

fn parse(option: &DhcpOption) -> Result<Extra, String> {
    let spelling = option.opt_name.trim().to_lowercase().replace('_', "-");
    let (for_ipxe, name) = match spelling.split_once(',') {
        // Option 175 is what iPXE is known by. Ironic writes its absence without `tag:`.
        Some(("tag:ipxe" | "tag:ipxe6" | "tag:175", name)) => (Some(true), name),
        Some(("tag:!ipxe" | "tag:!ipxe6" | "tag:!175" | "!175", name)) => (Some(false), name),
        Some(_) => return Err("the only tags are ipxe, ipxe6 and 175".into()),
        None if spelling == "bootfile-name-alt" => (Some(false), "bootfile-name"),
        None => (None, &*spelling),
    };
    let name = name.trim_start_matches("option:").trim_start_matches("option6:");
    let (code, format) = look_up(name, option.ip_version)?;
    let mut value = format.parse(option.opt_value.trim(), option.ip_version)?;
    match (option.ip_version, code, &mut value) {
        (IpVersion::V4, v4::LEASE_TIME, Value::Bytes(_)) => return Err("a lease needs its time".into()),
        (IpVersion::V4, v4::NAME_SERVERS, Value::Addresses(servers))
        | (IpVersion::V6, v6::NAME_SERVERS, Value::Addresses(servers)) => {
            servers.retain(|ip| !ip.is_unspecified());
        }
        _ => {}
    }
    Ok(Extra { code, value, for_ipxe })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(name: &str, value: &str, ip_version: IpVersion) -> Result<(u16, Vec<u8>), String> {
        parse(&DhcpOption { opt_name: name.into(), opt_value: value.into(), ip_version })
            .map(|extra| (extra.code, extra.value.bytes()))
    }

    #[test]
    fn dnsmasq_and_ovn_spellings_give_the_same_bytes() {
        let cases: &[(&str, &str, u16, &[u8])] = &[
            ("ntp-server", "10.0.0.1,10.0.0.2", 42, &[10, 0, 0, 1, 10, 0, 0, 2]),
            ("ntp_server", "{10.0.0.1, 10.0.0.2}", 42, &[10, 0, 0, 1, 10, 0, 0, 2]),
            ("option:mtu", "1400", 26, &[5, 120]),
            ("26", "9", 26, &[0, 9]),
            ("tag:!175,67", "undionly.kpxe", 67, b"undionly.kpxe"),
            ("!175,67", "undionly.kpxe", 67, b"undionly.kpxe"),
            ("T1", "60", 58, &[0, 0, 0, 60]),
            ("ip_forward_enable", "True", 19, &[1]),
            ("time-offset", "-1", 2, &[255; 4]),
            ("tftp_server", "\"10.0.0.9\"", 66, b"10.0.0.9"),
            ("domain-search", "a.b,c", 119, b"\x01a\x01b\0\x01c\0"),
            ("classless_static_route", "{10.1.0.0/16,10.0.0.9}", 121, &[16, 10, 1, 10, 0, 0, 9]),
            ("224", "10.0.0.1", 224, &[10, 0, 0, 1]),
            ("224", "300", 224, &[1, 44]),
            ("224", "01:ff", 224, &[1, 255]),
            ("224", "\"300\"", 224, b"300"),
            ("224", "a, b\nc", 224, b"a, b\nc"),
        ];
        for &(name, value, code, expected) in cases {
            assert_eq!(bytes(name, value, IpVersion::V4), Ok((code, expected.into())), "{name}={value}");
        }
        let loopback = std::net::Ipv6Addr::LOCALHOST.octets().into();
        assert_eq!(bytes("option6:dns-server", "[::1]", IpVersion::V6), Ok((23, loopback)));
    }

    #[test]
    fn an_option_that_would_break_the_answer_is_refused() {
        for (name, value) in [
            ("53", "6"),
            ("256", "x"),
            ("nonsense", "x"),
            ("", "x"),
            ("mtu", "70000"),
            ("router", "::1"),
            ("121", "10.0.0.0/8"),
            ("lease-time", ""),
        ] {
            assert!(bytes(name, value, IpVersion::V4).is_err(), "{name}={value}");
        }
    }
}
