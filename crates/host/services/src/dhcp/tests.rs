//! The agent's answers beside OVN's rows, for the same random clouds.
//!
//! The rows are read here as `ovn-northd` and `ovn-controller` read them, with none of the code that wrote them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use baryon_dhcp::octets;
use baryon_model::{IpNet, IpVersion, Port, Snapshot, Uuid};
use baryon_ovn::{Key, Planned, Settings, plan};
use baryon_plan::{Fleet, Hosts};
use baryon_protocol::host::Plan;
use baryon_sim::cloud::{Cloud, chassis, create};
use fastrand::Rng;
use serde_json::{Value, json};

use super::lease::Options;
use super::{LeaseTime, v4, v6};
use crate::client::{Client, NetworkServices};
use crate::frame::Endpoints;

const DOMAIN: &str = "Cloud.test.";
const SECONDS: u32 = 800;

/// Not an option: `siaddr`.
const NEXT_SERVER: u16 = 255;

/// The IP version, some spellings, and some values of options. Some of those make no sense, or are beyond OVN.
const EXTRAS: &[(u8, &[&str], &[&str])] = &[
    (4, &["ntp-server", "option:ntp-server", "NTP_server", "42"], &["10.0.0.4", "{10.0.0.4, 10.0.0.5}", "x"]),
    (4, &["router", "option:router", "3"], &["10.0.0.3", "192.0.2.1,10.0.0.3", ""]),
    (4, &["dns-server", "dns_server"], &["0.0.0.0", "10.9.9.9;0.0.0.0", "", "::1"]),
    (
        4,
        &["121", "classless_static_route"],
        &["10.7.0.0/16,10.0.0.9", "{0.0.0.0/0,10.0.0.8}", "10.0.1.9/24,0.0.0.0", ""],
    ),
    (4, &["249"], &["10.6.0.0/16,10.0.0.9"]),
    (4, &["mtu", "26"], &["1300", "70000", ""]),
    (4, &["lease-time"], &["400", "-1", ""]),
    (4, &["T1", "t2"], &["100"]),
    (4, &["hostname", "domain-name", "wpad", "path_prefix"], &["a.b", "\"a, \\b\"", ""]),
    (4, &["domain-search", "119"], &["a.test,b.test.", "a..b"]),
    (4, &["ip-forward-enable", "router_discovery", "ethernet-encap"], &["1", "false"]),
    (4, &["default-ttl", "tcp-ttl", "46", "arp-timeout", "tcp-keepalive"], &["8"]),
    (4, &["7", "9", "16", "21", "broadcast", "32", "41", "netbios-ns", "150"], &["10.0.0.7"]),
    (4, &["tftp-server", "server-ip-address", "next_server"], &["10.0.0.6", "tftp.test"]),
    (4, &["67", "tag:ipxe,67", "tag:!ipxe,bootfile-name", "bootfile_name_alt"], &["ipxe.efi", "http://x/y"]),
    (4, &["224", "root-path", "tag:ipxe,mtu"], &["1300"]),
    (4, &["dhcp_disabled"], &["True", "false"]),
    (6, &["dns-server", "option6:dns-server", "23"], &["[fd00::53]", "::", "fd00::1,fd00::2", ""]),
    (6, &["domain-search", "option6:domain_search"], &["lab", "a.test,b.test", ""]),
    (6, &["bootfile-url", "dhcp_disabled"], &["true"]),
];

fn some<T: Clone>(random: &mut Rng, choices: &[T]) -> Vec<T> {
    choices.iter().filter(|_| random.u8(..3) == 0).cloned().collect()
}

fn random_subnet(random: &mut Rng, network: Uuid, n: u8) -> Value {
    let mut subnet = if random.bool() {
        let routes = [("10.7.0.0/16", 7), ("0.0.0.0/0", 8), ("169.254.169.254/32", 9), ("10.0.1.0/24", 10)]
            .map(|(destination, hop)| json!({"destination": destination, "nexthop": format!("10.0.{n}.{hop}")}));
        let gateway = random.choice([json!(format!("10.0.{n}.1")), json!("192.0.2.1"), json!(null)]);
        json!({"ip_version": 4, "cidr": format!("10.0.{n}.0/24"), "gateway_ip": gateway,
               "host_routes": some(random, &routes), "dns_nameservers": some(random, &["0.0.0.0", "10.9.9.9", "fd00::9"])})
    } else {
        let mode =
            random.choice([None, Some("slaac"), Some("dhcpv6-stateless"), Some("dhcpv6-stateful")]).unwrap();
        json!({"ip_version": 6, "cidr": format!("fd00:{n}::/64"), "ipv6_address_mode": mode,
               "dns_nameservers": some(random, &["::", "fd00::9", "10.9.9.9"])})
    };
    subnet["network_id"] = json!(network);
    subnet["enable_dhcp"] = json!(random.u8(..6) > 0);
    subnet
}

fn random_port(random: &mut Rng, network: Uuid, subnets: &[Uuid]) -> Value {
    let extras = (0..random.usize(..6)).map(|_| {
        let (version, names, values) = random.choice(EXTRAS).unwrap();
        json!({"ip_version": version, "opt_name": random.choice(*names), "opt_value": random.choice(*values)})
    });
    let mut port =
        json!({"network_id": network, "binding:host_id": "host1", "extra_dhcp_opts": Vec::from_iter(extras)});
    port["dns_name"] = json!(random.choice(["", "web"]));
    if random.bool() {
        port["fixed_ips"] = some(random, subnets).iter().map(|id| json!({"subnet_id": id})).collect();
    }
    port
}

/// The rules refuse some of it, as they should.
fn random_cloud(seed: u64) -> Snapshot {
    let (mut cloud, random) = (Cloud::new(seed), &mut Rng::with_seed(seed));
    cloud.run(chassis(1, false)).unwrap();
    for _ in 0..6 {
        let domain = random.choice(["", "own.test."]);
        let network = cloud.create("Network", json!({"mtu": random.u16(1300..1400), "dns_domain": domain}));
        for n in 0..random.u8(1..5) {
            let _ = cloud.run(create("Subnet", random_subnet(random, network, n)));
        }
        let subnets = Vec::from_iter(cloud.snapshot.subnets.by_network(network.into()).map(|it| it.id.0));
        for _ in 0..12 {
            let _ = cloud.run(create("Port", random_port(random, network, &subnets)));
        }
    }
    cloud.snapshot
}

/// The options in the agent's answer, but for those that only carry the exchange.
fn from_agent(client: &Client, version: IpVersion, is_ipxe: bool) -> Option<Options> {
    let (time, mac) = (LeaseTime::from_setting(SECONDS.into()), client.port.mac);
    let (mut options, frame);
    if version == IpVersion::V4 {
        let class: &[u8] = if is_ipxe { &[175, 1, 0] } else { &[] };
        let header = [&[1, 1, 6][..], &[0; 25], &mac.0, &[0; 202], &[99, 130, 83, 99]].concat();
        frame =
            v4::answer(client, time, &[&header, &[53, 1, 1, 55, 1, 249, 57, 2, 5, 0][..], class].concat())?;
        let (header, mut rest) = frame[14 + 20 + 8..].split_at(240);
        options = Options::from([(NEXT_SERVER, header[20..24].into())]);
        while let [code @ ..=254, length, more @ ..] = rest {
            options.insert((*code).into(), more[..*length as usize].into());
            rest = &more[*length as usize..];
        }
        options.remove(&53);
    } else {
        let ip = mac.link_local().into();
        let asked = Endpoints { guest_mac: mac, guest_ip: ip, our_mac: mac, our_ip: ip };
        frame = v6::answer(client, time, asked, &[11, 0, 0, 1])?;
        let mut rest = &frame[14 + 40 + 8 + 4..];
        options = Options::new();
        while let [0, code, 0, length, more @ ..] = rest {
            options.insert((*code).into(), more[..*length as usize].into());
            rest = &more[*length as usize..];
        }
    }
    Some(options)
}

/// The options in OVN's answer, with those that a client takes for granted.
fn from_ovn(cloud: &Snapshot, port: &Port, version: IpVersion, is_ipxe: bool) -> Option<Options> {
    let dhcp = baryon_dhcp::Settings { dns_domain: DOMAIN.into(), dns_servers: Vec::new(), metadata: true };
    let settings = Settings { dhcp, lease_time: Duration::from_secs(SECONDS.into()), ..Settings::default() };
    let rows = plan(cloud, &settings, Key::Port(port.id));
    let column = format!("dhcpv{}_options", u8::from(version));
    let refers = |row: &Planned| Some(row.references.iter().find(|(name, _)| *name == column)?.1.clone());
    let (switch_port, name) = rows.iter().find_map(|row| Some((row, refers(row)?)))?;
    let row = plan(cloud, &settings, name.key()).into_iter().find(|row| row.name == name).unwrap().columns;

    let mut texts = BTreeMap::from_iter(row["options"].pairs());
    if version == IpVersion::V6 {
        texts.remove("dhcpv6_stateless");
        texts.remove(if is_ipxe { "bootfile_name_alt" } else { "bootfile_name" });
        return Some(texts.into_iter().map(|(name, text)| encode_v6(name, text)).collect());
    }
    texts.remove("server_mac");
    texts.extend(switch_port.columns["options"].get("hostname").map(|it| ("hostname", it)));
    texts
        .extend(texts.clone().get("bootfile_name_alt").filter(|_| !is_ipxe).map(|&it| ("bootfile_name", it)));
    texts.remove("bootfile_name_alt");
    let mut options = Options::from_iter(texts.into_iter().map(|(name, text)| encode_v4(name, text)));

    let cidr: IpNet = row["cidr"].as_str().unwrap().parse().unwrap();
    let seconds = u32::from_be_bytes(options[&51][..].try_into().unwrap());
    let share =
        |eighths| if seconds == u32::MAX { seconds } else { seconds / 8 * eighths }.to_be_bytes().into();
    let granted =
        [(1, octets(cidr.netmask())), (28, octets(cidr.broadcast())), (58, share(4)), (59, share(7))];
    let microsoft_routes = options.get(&121).map(|routes| (249, routes.clone()));
    for (code, value) in granted.into_iter().chain([(NEXT_SERVER, vec![0; 4])]).chain(microsoft_routes) {
        options.entry(code).or_insert(value);
    }
    Some(options)
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.trim_matches(['{', '}']).split(',').map(str::trim)
}

fn addresses(text: &str) -> Vec<u8> {
    items(text).flat_map(|ip| octets(ip.parse::<IpAddr>().unwrap())).collect()
}

fn string(text: &str) -> String {
    serde_json::from_str(text).unwrap()
}

fn domains(text: &str) -> Vec<u8> {
    let labels = |name: &str| {
        Vec::from_iter(name.split('.').chain([""]).map(|it| [&[it.len() as u8], it.as_bytes()].concat()))
    };
    string(text).split(',').flat_map(labels).flatten().collect()
}

fn encode_v4(name: &str, text: &str) -> (u16, Vec<u8>) {
    let number = |width: usize| text.parse::<u32>().unwrap().to_be_bytes()[4 - width..].to_vec();
    let route = |pair: &[&str]| {
        let prefix: IpNet = pair[0].parse().unwrap();
        let significant = &octets(prefix.addr())[..prefix.prefix_len().div_ceil(8).into()];
        [&[prefix.prefix_len()], significant, &addresses(pair[1])].concat()
    };
    let code =
        |names: &str| names.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    let types: [(&str, &dyn Fn() -> Vec<u8>); 7] = [
        (
            "router=3 dns_server=6 log_server=7 lpr_server=9 swap_server=16 policy_filter=21 broadcast_address=28 \
             router_solicitation=32 nis_server=41 ntp_server=42 netbios_name_server=44 server_id=54 \
             tftp_server_address=150 next_server=255",
            &|| addresses(text),
        ),
        ("hostname=12 domain_name=15 tftp_server=66 bootfile_name=67 path_prefix=210 wpad=252", &|| {
            string(text).into()
        }),
        (
            "ip_forward_enable=19 default_ttl=23 router_discovery=31 ethernet_encap=36 tcp_ttl=37 netbios_node_type=46",
            &|| number(1),
        ),
        ("mtu=26", &|| number(2)),
        ("arp_cache_timeout=35 tcp_keepalive_interval=38 lease_time=51 T1=58 T2=59", &|| number(4)),
        ("domain_search_list=119", &|| domains(text)),
        ("classless_static_route=121 ms_classless_static_route=249", &|| {
            Vec::from_iter(items(text)).chunks(2).flat_map(route).collect()
        }),
    ];
    types.iter().find_map(|(names, encode)| Some((code(names)?, encode()))).expect(name)
}

fn encode_v6(name: &str, text: &str) -> (u16, Vec<u8>) {
    match name {
        "server_id" => (2, [&[0, 3, 0, 1][..], &text.parse::<baryon_model::Mac>().unwrap().0].concat()),
        "dns_server" => (23, addresses(text)),
        "domain_search" => (24, domains(text)),
        "bootfile_name" | "bootfile_name_alt" => (59, string(text).into()),
        _ => panic!("OVN has no DHCPv6 option {name}"),
    }
}

#[test]
fn ovn_tells_a_guest_what_the_agent_tells_it() {
    let mut compared = BTreeSet::new();
    for seed in 0..16 {
        let (cloud, mut plan) = (random_cloud(seed), Plan::default());
        for item in Fleet::new(Hosts { dns_domain: DOMAIN.into() }).join(&cloud, &"host1".into()) {
            plan.put((*item).clone());
        }
        for planned in plan.ports.values() {
            let client =
                Client::new(planned, &NetworkServices::updated(None, &plan.networks[&planned.network], None));
            let port = &cloud.ports[planned.id];
            for (version, is_ipxe) in [(IpVersion::V4, false), (IpVersion::V4, true), (IpVersion::V6, false)]
            {
                let (agent, ovn) =
                    (from_agent(&client, version, is_ipxe), from_ovn(&cloud, port, version, is_ipxe));
                if baryon_dhcp::ovn::unsupported(&port.dhcp_options).all(|(it, _)| it.ip_version != version) {
                    assert_eq!(
                        agent,
                        ovn,
                        "seed {seed}, iPXE {is_ipxe}: {planned:?} on {:?}",
                        client.network()
                    );
                    compared.extend(agent.into_iter().flatten().map(|(code, _)| (version, code)));
                }
            }
        }
    }
    assert_eq!(compared.len(), 36 + 4, "every option that OVN knows must have come up: {compared:?}");
}
