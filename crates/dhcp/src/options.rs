//! The options that users can name.

use baryon_model::IpVersion;

use crate::value::Format::{self, *};

/// The codes of DHCPv4 options.
pub mod v4 {
    pub const NETMASK: u16 = 1;
    pub const ROUTER: u16 = 3;
    pub const NAME_SERVERS: u16 = 6;
    pub const HOSTNAME: u16 = 12;
    pub const DOMAIN: u16 = 15;
    pub const MTU: u16 = 26;
    pub const LEASE_TIME: u16 = 51;
    pub const TFTP_SERVER: u16 = 66;
    pub const BOOT_FILE: u16 = 67;
    pub const ROUTES: u16 = 121;
    pub const MICROSOFT_ROUTES: u16 = 249;
    /// Not an option but the `siaddr` field. Neutron gives it the number of the end marker.
    pub const NEXT_SERVER: u16 = 255;
}

/// The codes of DHCPv6 options.
pub mod v6 {
    pub const NAME_SERVERS: u16 = 23;
    pub const SEARCH_LIST: u16 = 24;
    pub const BOOT_FILE: u16 = 59;
}

/// The code, the format, dnsmasq's name, and OVN's if it knows the option.
type Known = (u16, Format, &'static str, Option<&'static str>);

const V4: &[Known] = &[
    (1, Addresses, "netmask", Some("netmask")),
    (2, Number(4), "time-offset", None),
    (3, Addresses, "router", Some("router")),
    (6, Addresses, "dns-server", Some("dns_server")),
    (7, Addresses, "log-server", Some("log_server")),
    (9, Addresses, "lpr-server", Some("lpr_server")),
    (12, Text, "hostname", Some("hostname")),
    (13, Number(2), "boot-file-size", None),
    (15, Text, "domain-name", Some("domain_name")),
    (16, Addresses, "swap-server", Some("swap_server")),
    (17, Text, "root-path", None),
    (18, Text, "extension-path", None),
    (19, Number(1), "ip-forward-enable", Some("ip_forward_enable")),
    (20, Number(1), "non-local-source-routing", None),
    (21, Addresses, "policy-filter", Some("policy_filter")),
    (22, Number(2), "max-datagram-reassembly", None),
    (23, Number(1), "default-ttl", Some("default_ttl")),
    (26, Number(2), "mtu", Some("mtu")),
    (27, Number(1), "all-subnets-local", None),
    (28, Addresses, "broadcast", Some("broadcast_address")),
    (31, Number(1), "router-discovery", Some("router_discovery")),
    (32, Addresses, "router-solicitation", Some("router_solicitation")),
    (33, Addresses, "static-route", None),
    (34, Number(1), "trailer-encapsulation", None),
    (35, Number(4), "arp-timeout", Some("arp_cache_timeout")),
    (36, Number(1), "ethernet-encap", Some("ethernet_encap")),
    (37, Number(1), "tcp-ttl", Some("tcp_ttl")),
    (38, Number(4), "tcp-keepalive", Some("tcp_keepalive_interval")),
    (40, Text, "nis-domain", None),
    (41, Addresses, "nis-server", Some("nis_server")),
    (42, Addresses, "ntp-server", Some("ntp_server")),
    (43, Guess, "vendor-encap", None),
    (44, Addresses, "netbios-ns", Some("netbios_name_server")),
    (45, Addresses, "netbios-dd", None),
    (46, Number(1), "netbios-nodetype", Some("netbios_node_type")),
    (47, Text, "netbios-scope", None),
    (51, Number(4), "lease-time", Some("lease_time")),
    (58, Number(4), "t1", Some("T1")),
    (59, Number(4), "t2", Some("T2")),
    (60, Text, "vendor-class", None),
    (64, Text, "nis+-domain", None),
    (65, Addresses, "nis+-server", None),
    (66, Text, "tftp-server", Some("tftp_server")),
    (67, Text, "bootfile-name", Some("bootfile_name")),
    (69, Addresses, "smtp-server", None),
    (70, Addresses, "pop3-server", None),
    (100, Text, "posix-timezone", None),
    (101, Text, "tzdb-timezone", None),
    (108, Number(4), "ipv6-only", None),
    (119, Domains, "domain-search", Some("domain_search_list")),
    (121, Routes, "classless-static-route", Some("classless_static_route")),
    (150, Addresses, "tftp-server-address", Some("tftp_server_address")),
    (210, Text, "path-prefix", Some("path_prefix")),
    (249, Routes, "ms-classless-static-route", Some("ms_classless_static_route")),
    (252, Text, "wpad", Some("wpad")),
    (255, Addresses, "server-ip-address", Some("next_server")),
];

const V6: &[Known] = &[
    (21, Domains, "sip-server-domain", None),
    (22, Addresses, "sip-server", None),
    (23, Addresses, "dns-server", Some("dns_server")),
    (24, Domains, "domain-search", Some("domain_search")),
    (27, Addresses, "nis-server", None),
    (28, Addresses, "nis+-server", None),
    (29, Domains, "nis-domain", None),
    (30, Domains, "nis+-domain", None),
    (31, Addresses, "sntp-server", None),
    (32, Number(4), "information-refresh-time", None),
    (41, Text, "posix-timezone", None),
    (42, Text, "tzdb-timezone", None),
    (56, TimeServers, "ntp-server", None),
    (59, Text, "bootfile-url", Some("bootfile_name")),
    (59, Text, "bootfile-name", Some("bootfile_name")),
];

/// The code and format of an option that is given by number, or by a name in lower case and with `-` for `_`.
pub(crate) fn look_up(name: &str, version: IpVersion) -> Result<(u16, Format), String> {
    // Those that carry the protocol itself are not the user's to set.
    let (known, reserved, highest): (_, &[u16], _) = match version {
        IpVersion::V4 => (V4, &[0, 50, 52, 53, 54, 55, 57, 61], 255),
        IpVersion::V6 => (V6, &[0, 1, 2, 3, 4, 5, 6, 8, 9, 13, 14], u16::MAX),
    };
    let (number, as_in_ovn) = (name.parse().ok(), name.replace('-', "_"));
    let is_meant = |&&(code, _, dnsmasq, ovn): &&Known| {
        number == Some(code) || name == dnsmasq || ovn == Some(&as_in_ovn)
    };
    match (known.iter().find(is_meant), number) {
        (Some(&(code, format, ..)), _) => Ok((code, format)),
        (None, Some(code)) if code <= highest && !reserved.contains(&code) => Ok((code, Guess)),
        (None, Some(_)) => Err("that option cannot be set".into()),
        (None, None) => Err("the name is unknown: give the option's number".into()),
    }
}

pub(crate) fn name_in_ovn(code: u16, version: IpVersion) -> Option<&'static str> {
    let known = if version == IpVersion::V4 { V4 } else { V6 };
    known.iter().find(|known| known.0 == code)?.3
}
