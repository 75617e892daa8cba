//! A port's `extra_dhcp_opts`.

use baryon_model::{DhcpOption, IpVersion};
use baryon_protocol::host::Port;

use super::names::look_up;

/// OVN's switch, which is no option.
const DISABLED: &str = "dhcp_disabled";

#[derive(Clone)]
pub struct Extras(Vec<Extra>);

#[derive(Clone)]
struct Extra {
    version: IpVersion,
    code: u16,
    /// Empty to leave out an option that would be sent.
    value: Vec<u8>,
    /// Set if it is only for iPXE, or only for all others. That is how firmware is made to load iPXE just once.
    for_ipxe: Option<bool>,
}

impl Extras {
    /// An option that makes no sense is left out with a warning: the guest still needs its address.
    pub fn of(port: &Port) -> Self {
        let parse = |option: &DhcpOption| {
            Extra::parse(option)
                .inspect_err(|why| tracing::warn!(port = %port.id, "ignoring the DHCP option {:?}: {why}", option.opt_name))
                .ok()
        };
        let options = port.dhcp_options.iter().filter(|option| option.opt_name != DISABLED);
        let mut extras: Vec<Extra> = options.filter_map(parse).collect();
        extras.sort_by_key(|extra| extra.for_ipxe.is_some());
        Self(extras)
    }

    /// The options for one client. Of two with the same code, the later is the more specific.
    pub fn for_client(&self, version: IpVersion, is_ipxe: bool) -> impl Iterator<Item = (u16, &[u8])> {
        let applies = move |extra: &&Extra| {
            extra.version == version && extra.for_ipxe.is_none_or(|wanted| wanted == is_ipxe)
        };
        self.0.iter().filter(applies).map(|extra| (extra.code, &extra.value[..]))
    }
}

impl Extra {
    fn parse(option: &DhcpOption) -> Result<Self, String> {
        let spelling = option.opt_name.trim().to_lowercase().replace('_', "-");
        let (for_ipxe, name) = match spelling.split_once(',') {
            Some(("tag:ipxe" | "tag:ipxe6", name)) => (Some(true), name),
            Some(("tag:!ipxe" | "tag:!ipxe6", name)) => (Some(false), name),
            Some(_) => return Err("the only tags are ipxe and ipxe6".into()),
            None if spelling == "bootfile-name-alt" => (Some(false), "bootfile-name"),
            None => (None, &*spelling),
        };
        let name = name.trim_start_matches("option:").trim_start_matches("option6:");
        let (version, text) = (option.ip_version, option.opt_value.trim());
        let (code, format) = look_up(name, version)?;
        let value = if text.is_empty() { Vec::new() } else { format.encode(text, version)? };
        Ok(Self { version, code, value, for_ipxe })
    }
}

pub fn disable_dhcp(port: &Port, version: IpVersion) -> bool {
    port.dhcp_options.iter().any(|option| {
        option.ip_version == version
            && option.opt_name == DISABLED
            && option.opt_value.eq_ignore_ascii_case("true")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, value: &str, ip_version: IpVersion) -> Result<(u16, Vec<u8>), String> {
        Extra::parse(&DhcpOption { opt_name: name.into(), opt_value: value.into(), ip_version })
            .map(|extra| (extra.code, extra.value))
    }

    #[test]
    fn dnsmasq_and_ovn_spellings_give_the_same_bytes() {
        let cases: &[(&str, &str, u16, &[u8])] = &[
            ("ntp-server", "10.0.0.1,10.0.0.2", 42, &[10, 0, 0, 1, 10, 0, 0, 2]),
            ("ntp_server", "{10.0.0.1, 10.0.0.2}", 42, &[10, 0, 0, 1, 10, 0, 0, 2]),
            ("option:mtu", "1400", 26, &[5, 120]),
            ("26", "9", 26, &[0, 9]),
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
        for &(name, value, code, bytes) in cases {
            assert_eq!(parse(name, value, IpVersion::V4), Ok((code, bytes.into())), "{name}={value}");
        }
        let loopback = std::net::Ipv6Addr::LOCALHOST.octets().into();
        assert_eq!(parse("option6:dns-server", "[::1]", IpVersion::V6), Ok((23, loopback)));
    }

    #[test]
    fn an_option_that_would_break_the_answer_is_refused() {
        for (name, value) in [
            ("53", "6"),
            ("256", "x"),
            ("nonsense", "x"),
            ("mtu", "70000"),
            ("router", "::1"),
            ("121", "10.0.0.0/8"),
        ] {
            assert!(parse(name, value, IpVersion::V4).is_err(), "{name}={value}");
        }
    }
}
