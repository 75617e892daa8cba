//! Users' DHCP options in OVN's terms.
//!
//! `ovn-northd` pastes an option's value into a logical flow as it is. So each value is parsed as its option's
//! type and written anew, and one that does not parse is left out.

use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use baryon_model::{IpNet, IpVersion};

use super::joined;

/// An option's length is one byte.
const MAX_LENGTH: usize = 255;

#[derive(Clone, Copy)]
enum Type {
    Flag,
    Number { max: u32 },
    Ipv4,
    Ipv4List,
    Ipv6List,
    Routes,
    Text,
    Domains,
}

const U8: Type = Type::Number { max: 0xff };
const U16: Type = Type::Number { max: 0xffff };
const U32: Type = Type::Number { max: u32::MAX };

/// OVN's name, dnsmasq's name, the code and the type.
type Known = (&'static str, &'static str, &'static str, Type);

const V4: &[Known] = &[
    ("netmask", "netmask", "1", Type::Ipv4),
    ("router", "router", "3", Type::Ipv4List),
    ("dns_server", "dns-server", "6", Type::Ipv4List),
    ("log_server", "log-server", "7", Type::Ipv4List),
    ("lpr_server", "lpr-server", "9", Type::Ipv4List),
    ("hostname", "hostname", "12", Type::Text),
    ("domain_name", "domain-name", "15", Type::Text),
    ("swap_server", "swap-server", "16", Type::Ipv4),
    ("ip_forward_enable", "ip-forward-enable", "19", Type::Flag),
    ("policy_filter", "policy-filter", "21", Type::Ipv4List),
    ("default_ttl", "default-ttl", "23", U8),
    ("mtu", "mtu", "26", U16),
    ("broadcast_address", "broadcast", "28", Type::Ipv4),
    ("router_discovery", "router-discovery", "31", Type::Flag),
    ("router_solicitation", "router-solicitation", "32", Type::Ipv4),
    ("arp_cache_timeout", "arp-timeout", "35", U32),
    ("ethernet_encap", "ethernet-encap", "36", Type::Flag),
    ("tcp_ttl", "tcp-ttl", "37", U8),
    ("tcp_keepalive_interval", "tcp-keepalive", "38", U32),
    ("nis_server", "nis-server", "41", Type::Ipv4List),
    ("ntp_server", "ntp-server", "42", Type::Ipv4List),
    ("netbios_name_server", "netbios-ns", "44", Type::Ipv4List),
    ("netbios_node_type", "netbios-nodetype", "46", U8),
    ("lease_time", "lease-time", "51", U32),
    ("T1", "T1", "58", U32),
    ("T2", "T2", "59", U32),
    ("tftp_server", "tftp-server", "66", Type::Text),
    ("bootfile_name", "bootfile-name", "67", Type::Text),
    // OVN gives the first to iPXE, and this one, if it is set, to every other client.
    ("bootfile_name_alt", "tag:!ipxe,bootfile-name", "tag:!ipxe,67", Type::Text),
    ("bootfile_name", "tag:ipxe,bootfile-name", "tag:ipxe,67", Type::Text),
    ("domain_search_list", "domain-search", "119", Type::Domains),
    ("classless_static_route", "classless-static-route", "121", Type::Routes),
    ("tftp_server_address", "tftp-server-address", "150", Type::Ipv4List),
    ("path_prefix", "path-prefix", "210", Type::Text),
    ("ms_classless_static_route", "ms-classless-static-route", "249", Type::Routes),
    ("wpad", "wpad", "252", Type::Text),
    ("next_server", "server-ip-address", "255", Type::Ipv4),
];

const V6: &[Known] = &[
    ("dns_server", "dns-server", "23", Type::Ipv6List),
    ("domain_search", "domain-search", "24", Type::Domains),
];

/// OVN's name for an option, and the value in its syntax.
pub fn translate(version: IpVersion, name: &str, value: &str) -> Option<(&'static str, String)> {
    let known = if version == IpVersion::V4 { V4 } else { V6 };
    let &(option, .., kind) =
        known.iter().find(|(ovn, dnsmasq, code, _)| [ovn, dnsmasq, code].contains(&&name))?;
    let value = value.trim();
    let value = match kind {
        Type::Flag => match &*value.to_lowercase() {
            "1" | "true" => "1".into(),
            "0" | "false" => "0".into(),
            _ => return None,
        },
        Type::Number { max } => value.parse::<u32>().ok().filter(|&number| number <= max)?.to_string(),
        Type::Ipv4 => value.parse::<Ipv4Addr>().ok()?.to_string(),
        Type::Ipv4List => list(parse_all::<Ipv4Addr>(value, MAX_LENGTH / 4)?)?,
        Type::Ipv6List => list(parse_all::<Ipv6Addr>(value, MAX_LENGTH / 16)?)?,
        Type::Routes => list(routes(value)?)?,
        Type::Text => {
            quoted(value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value))?
        }
        Type::Domains => quoted(&domains(value)?)?,
    };
    Some((option, value))
}

/// `{a, b}`, unless there are none.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let items = joined(items, ", ");
    (!items.is_empty()).then(|| format!("{{{items}}}"))
}

fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split([',', ';', ' ', '{', '}', '[', ']']).filter(|item| !item.is_empty())
}

fn parse_all<T: FromStr>(value: &str, most: usize) -> Option<Vec<T>> {
    items(value).map(|item| item.parse().ok()).collect::<Option<Vec<T>>>().filter(|all| all.len() <= most)
}

fn routes(value: &str) -> Option<Vec<String>> {
    const LONGEST_ROUTE: usize = 9;
    let route = |pair: &[String]| match (pair[0].parse().ok()?, pair.get(1)?.parse().ok()?) {
        (IpNet::V4(destination), IpAddr::V4(nexthop)) => Some(format!("{},{nexthop}", destination.trunc())),
        _ => None,
    };
    parse_all::<String>(value, MAX_LENGTH / LONGEST_ROUTE * 2)?.chunks(2).map(route).collect()
}

fn domains(value: &str) -> Option<String> {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let domains: Vec<_> = items(value).map(|domain| domain.trim_end_matches('.')).collect();
    // On the wire each name is two bytes longer.
    let fits = domains.iter().map(|domain| domain.len() + 2).sum::<usize>() <= MAX_LENGTH;
    (fits && domains.iter().flat_map(|domain| domain.split('.')).all(is_label)).then(|| domains.join(","))
}

/// OVN's strings are JSON's.
fn quoted(text: &str) -> Option<String> {
    let fits = (1..=MAX_LENGTH).contains(&text.len()) && !text.contains(char::is_control);
    fits.then(|| serde_json::Value::from(text).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn v4(name: &str, value: &str) -> Option<String> {
        translate(IpVersion::V4, name, value).map(|(name, value)| format!("{name} = {value}"))
    }

    #[test]
    fn each_spelling_of_an_option_is_understood() {
        for name in ["ntp-server", "ntp_server", "42"] {
            assert_eq!(v4(name, "10.0.0.1,10.0.0.2").unwrap(), "ntp_server = {10.0.0.1, 10.0.0.2}");
        }
        assert_eq!(
            v4("121", "10.1.0.0/16,10.0.0.9").unwrap(),
            "classless_static_route = {10.1.0.0/16,10.0.0.9}"
        );
        assert_eq!(translate(IpVersion::V6, "dns-server", "[fd00::53]").unwrap().1, "{fd00::53}");
    }

    #[test]
    fn users_text_stays_a_value() {
        assert_eq!(
            v4("bootfile-name", r#"a"); drop; /*\"#).unwrap(),
            r#"bootfile_name = "a\"); drop; /*\\""#
        );
        for (name, value) in [
            ("mtu", "1400); drop;"),
            ("mtu", "70000"),
            ("router", "10.0.0.1}, mtu = {9"),
            ("121", "10.1.0.0/16"),
            ("domain-search", "a\".org"),
            ("wpad", "two\nlines"),
            ("wpad", &"x".repeat(256)),
            ("mtu = 1, wpad", "1"),
        ] {
            assert_eq!(v4(name, value), None, "{name} = {value}");
        }
    }
}
