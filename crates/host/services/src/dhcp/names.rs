//! The options that users can name, in dnsmasq's and OVN's spellings.

use baryon_model::IpVersion;

use super::values::Format::{self, *};

/// Not an option but the `siaddr` field. Neutron gives it the number of the end marker.
pub const NEXT_SERVER: u16 = 255;

/// Names are in lower case, with `-` for `_`.
type Known = (u16, Format, &'static [&'static str]);

const V4: &[Known] = &[
    (1, Addresses, &["netmask"]),
    (2, Number(4), &["time-offset"]),
    (3, Addresses, &["router"]),
    (6, Addresses, &["dns-server"]),
    (7, Addresses, &["log-server"]),
    (9, Addresses, &["lpr-server"]),
    (12, Text, &["hostname"]),
    (13, Number(2), &["boot-file-size"]),
    (15, Text, &["domain-name"]),
    (16, Addresses, &["swap-server"]),
    (17, Text, &["root-path"]),
    (18, Text, &["extension-path"]),
    (19, Number(1), &["ip-forward-enable"]),
    (20, Number(1), &["non-local-source-routing"]),
    (21, Addresses, &["policy-filter"]),
    (22, Number(2), &["max-datagram-reassembly"]),
    (23, Number(1), &["default-ttl"]),
    (26, Number(2), &["mtu"]),
    (27, Number(1), &["all-subnets-local"]),
    (28, Addresses, &["broadcast", "broadcast-address"]),
    (31, Number(1), &["router-discovery"]),
    (32, Addresses, &["router-solicitation"]),
    (33, Addresses, &["static-route"]),
    (34, Number(1), &["trailer-encapsulation"]),
    (35, Number(4), &["arp-timeout", "arp-cache-timeout"]),
    (36, Number(1), &["ethernet-encap"]),
    (37, Number(1), &["tcp-ttl"]),
    (38, Number(4), &["tcp-keepalive", "tcp-keepalive-interval"]),
    (40, Text, &["nis-domain"]),
    (41, Addresses, &["nis-server"]),
    (42, Addresses, &["ntp-server"]),
    (43, Guess, &["vendor-encap"]),
    (44, Addresses, &["netbios-ns", "netbios-name-server"]),
    (45, Addresses, &["netbios-dd"]),
    (46, Number(1), &["netbios-nodetype", "netbios-node-type"]),
    (47, Text, &["netbios-scope"]),
    (51, Number(4), &["lease-time"]),
    (58, Number(4), &["t1"]),
    (59, Number(4), &["t2"]),
    (60, Text, &["vendor-class"]),
    (64, Text, &["nis+-domain"]),
    (65, Addresses, &["nis+-server"]),
    (66, Text, &["tftp-server"]),
    (67, Text, &["bootfile-name"]),
    (69, Addresses, &["smtp-server"]),
    (70, Addresses, &["pop3-server"]),
    (100, Text, &["posix-timezone"]),
    (101, Text, &["tzdb-timezone"]),
    (108, Number(4), &["ipv6-only"]),
    (119, Domains, &["domain-search", "domain-search-list"]),
    (121, Routes, &["classless-static-route"]),
    (150, Addresses, &["tftp-server-address"]),
    (210, Text, &["path-prefix"]),
    (249, Routes, &["ms-classless-static-route"]),
    (252, Text, &["wpad"]),
    (NEXT_SERVER, Addresses, &["server-ip-address", "next-server"]),
];

const V6: &[Known] = &[
    (21, Domains, &["sip-server-domain"]),
    (22, Addresses, &["sip-server"]),
    (23, Addresses, &["dns-server"]),
    (24, Domains, &["domain-search"]),
    (27, Addresses, &["nis-server"]),
    (28, Addresses, &["nis+-server"]),
    (29, Domains, &["nis-domain"]),
    (30, Domains, &["nis+-domain"]),
    (31, Addresses, &["sntp-server"]),
    (32, Number(4), &["information-refresh-time"]),
    (41, Text, &["posix-timezone"]),
    (42, Text, &["tzdb-timezone"]),
    (56, TimeServers, &["ntp-server"]),
    (59, Text, &["bootfile-url", "bootfile-name"]),
];

/// The number and format of an option that is given by name or by number.
pub fn look_up(name: &str, version: IpVersion) -> Result<(u16, Format), String> {
    // Those that carry the protocol itself are not the user's to set.
    let (known, reserved, highest): (_, &[u16], _) = match version {
        IpVersion::V4 => (V4, &[0, 50, 52, 53, 54, 55, 57, 61], 255),
        IpVersion::V6 => (V6, &[0, 1, 2, 3, 4, 5, 6, 8, 9, 13, 14], u16::MAX),
    };
    let number = name.parse().ok();
    let found = known.iter().find(|(code, _, names)| number == Some(*code) || names.contains(&name));
    match (found, number) {
        (Some(&(code, format, _)), _) => Ok((code, format)),
        (None, Some(code)) if code <= highest && !reserved.contains(&code) => Ok((code, Guess)),
        (None, Some(_)) => Err("that option cannot be set".into()),
        (None, None) => Err("the name is unknown: give the option's number".into()),
    }
}
