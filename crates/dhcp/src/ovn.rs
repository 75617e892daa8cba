//! A lease in the terms of OVN's `DHCP_Options`, and what those cannot express.
//!
//! `ovn-northd` pastes a value into a logical flow as it is. So each is written anew from what was parsed, and
//! users' text is only ever inside quotes.

use std::collections::BTreeMap;

use baryon_model::{DhcpOption, IpVersion, Route};

use crate::extra::{self, Extra};
use crate::options::name_in_ovn;
use crate::value::classless_route;
use crate::{Lease, Scope, Value, v4, v6};

/// OVN does not split a long option, and its length is one byte.
const MAX_BYTES: usize = 255;

pub const BOOT_FILES: [&str; 2] = ["bootfile_name", "bootfile_name_alt"];

/// Values are in the syntax of OVN's actions.
pub type Options = BTreeMap<&'static str, String>;

pub fn options(scope: &Scope, hostname: &str, extras: &[DhcpOption]) -> Options {
    let render = |is_ipxe| {
        let options = Lease::new(scope, hostname, extras, is_ipxe).options.into_iter();
        Options::from_iter(options.filter_map(|(code, value)| option(scope.version(), code, &value).ok()?))
    };
    let mut options = render(false);
    if extras.is_empty() {
        return options;
    }
    // iPXE gets the first, and every other client the second. Over IPv4, the first stands in for the second.
    let [ipxe, others] = BOOT_FILES;
    let (script, loader) = (render(true).remove(ipxe), options.remove(ipxe));
    if scope.version() == IpVersion::V6 || script.is_some() && loader.is_some() && script != loader {
        options.extend(script.map(|it| (ipxe, it)).into_iter().chain(loader.map(|it| (others, it))));
    } else {
        options.extend(script.or(loader).map(|it| (ipxe, it)));
    }
    options
}

/// The options that the agent would send and OVN cannot send as asked, and why.
pub fn unsupported(extras: &[DhcpOption]) -> impl Iterator<Item = (&DhcpOption, &'static str)> {
    let has_boot_file = |is_ipxe| {
        let own = BTreeMap::from_iter(extra::for_client(extras, IpVersion::V4, is_ipxe));
        own.get(&v4::BOOT_FILE).is_some_and(|file| !file.is_empty())
    };
    extra::parsed(extras).filter_map(move |(asked, extra)| {
        let Extra { code, value, for_ipxe } = extra.ok()?;
        let why = match (asked.ip_version, code, for_ipxe) {
            (IpVersion::V4, v4::NETMASK, _) => "OVN sends the subnet's netmask in any case",
            (IpVersion::V4, v4::BOOT_FILE, Some(_)) if has_boot_file(true) != has_boot_file(false) => {
                "OVN gives a boot file to all clients or to none"
            }
            (IpVersion::V4, v4::BOOT_FILE, _) | (IpVersion::V6, v6::BOOT_FILE, _) | (.., None) => {
                option(asked.ip_version, code, &value).err()?
            }
            (.., Some(_)) => "OVN tells iPXE from other clients only for the boot file",
        };
        Some((asked, why))
    })
}

/// OVN's strings are JSON's.
pub fn quoted(text: &str) -> Option<String> {
    let fits = text.len() <= MAX_BYTES && !text.contains(char::is_control);
    fits.then(|| serde_json::Value::from(text).to_string())
}

/// OVN's name for an option, with the value in its syntax. Absent if there is nothing to send.
fn option(
    version: IpVersion,
    code: u16,
    value: &Value,
) -> Result<Option<(&'static str, String)>, &'static str> {
    if value.is_empty() {
        return Ok(None);
    }
    let name = name_in_ovn(code, version).ok_or("OVN does not know it")?;
    let text = match value {
        Value::Routes(routes) => {
            Some(list(fitting(routes).map(|it| format!("{},{}", it.destination, it.nexthop))))
        }
        _ if value.bytes().len() > MAX_BYTES => return Err("OVN sends at most 255 bytes of an option"),
        Value::Addresses(ips) if ips.len() == 1 && [v4::ROUTER, v4::NEXT_SERVER].contains(&code) => {
            Some(ips[0].to_string())
        }
        Value::Addresses(ips) => Some(list(ips.iter().map(ToString::to_string))),
        // It writes the whole text as one label.
        Value::Domains(names) if version == IpVersion::V6 && (names.len() > 1 || names[0].len() > 63) => {
            return Err("over DHCPv6, OVN sends one domain of at most 63 bytes");
        }
        Value::Domains(names) => quoted(&names.join(",")),
        Value::Number { value, .. } => Some(value.to_string()),
        Value::Text(text) => quoted(text),
        Value::Bytes(_) => None,
    };
    Ok(Some((name, text.ok_or("OVN takes only printable text")?)))
}

/// The routes that fit one option. The first and the last ones stay: the metadata route, users' routes and the
/// default route. The other subnets, which come between, can be reached through a router.
fn fitting(routes: &[Route]) -> impl Iterator<Item = &Route> {
    let (first, rest) = routes.split_at(1);
    let mut size = classless_route(&first[0]).len();
    let kept = rest.iter().rev().take_while(|route| {
        size += classless_route(route).len();
        size <= MAX_BYTES
    });
    first.iter().chain(&rest[rest.len() - kept.count()..])
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("{{{}}}", Vec::from_iter(items).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{extras, scope};

    fn rendered(asked: &[(&str, &str)]) -> Options {
        options(&scope(), "", &extras(asked))
    }

    #[test]
    fn each_spelling_of_an_option_is_understood() {
        for name in ["ntp-server", "ntp_server", "option:ntp-server", "42"] {
            assert_eq!(rendered(&[(name, "10.0.0.1,10.0.0.2")])["ntp_server"], "{10.0.0.1, 10.0.0.2}");
        }
    }

    #[test]
    fn users_text_stays_a_value() {
        assert_eq!(rendered(&[("67", r#"a"); drop; /*\"#)])["bootfile_name"], r#""a\"); drop; /*\\""#);
        assert_eq!(rendered(&[("domain-search", "a\"); drop")])["domain_search_list"], r#""a,),drop""#);
        for (name, value) in [
            ("mtu", "1400); drop;"),
            ("mtu", "70000"),
            ("router", "10.0.0.1}, mtu = {9"),
            ("121", "10.1.0.0/16"),
            ("wpad", "two\nlines"),
            ("wpad", &"x".repeat(256)),
            ("mtu = 1, wpad", "1"),
        ] {
            assert_eq!(rendered(&[(name, value)]), rendered(&[]), "{name} = {value}");
        }
    }

    #[test]
    fn too_many_subnets_cost_neither_the_metadata_route_nor_the_ports_nor_the_default() {
        let on_link = (0..100).map(|n| format!("10.0.{n}.0/24").parse().unwrap()).collect();
        let options = options(&Scope { on_link, ..scope() }, "", &extras(&[("121", "10.7.0.0/16,10.0.0.7")]));
        let routes = &options["classless_static_route"];
        assert!(routes.starts_with("{169.254.169.254/32,10.0.0.2, "), "{routes}");
        assert!(routes.ends_with(", 10.7.0.0/16,10.0.0.7, 0.0.0.0/0,10.0.0.1}"), "{routes}");
        assert_eq!(routes.matches("/24").count(), (255 - 9 - 7 - 5) / 8);
    }

    #[test]
    fn over_dhcpv6_each_kind_of_client_needs_its_own_boot_file() {
        let scope = Scope { cidr: "fd00::/64".parse().unwrap(), gateway: None, service_ip: None, ..scope() };
        let files = |name| {
            let mut asked = extras(&[(name, "tftp://[fd00::9]/a")]);
            asked[0].ip_version = IpVersion::V6;
            assert_eq!(unsupported(&asked).count(), 0);
            BOOT_FILES.map(|key| options(&scope, "", &asked).contains_key(key))
        };
        assert_eq!(
            ["59", "tag:ipxe6,59", "tag:!ipxe6,59"].map(files),
            [[true, true], [true, false], [false, true]]
        );
    }

    #[test]
    fn what_ovn_cannot_send_is_named() {
        let count = |asked: &[(&str, &str)]| unsupported(&extras(asked)).count();
        for asked in [("224", "1"), ("netmask", "255.0.0.0"), ("tag:ipxe,67", "a"), ("tag:ipxe,mtu", "1300")]
        {
            assert_eq!(count(&[asked]), 1, "{asked:?}");
        }
        assert_eq!(count(&[("tag:ipxe,67", "a"), ("tag:!ipxe,67", "b"), ("42", "10.0.0.1"), ("224", "")]), 0);
    }
}
