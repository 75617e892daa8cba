//! The API's lists: those that are carried, and those that keep a cloud from moving.

use baryon_model::Kind;

use crate::convert::{Convert, addressing, agent, flavor, network, port, project, qos, router, security};
use crate::raw::Raw;

pub struct Collection {
    /// After `/v2.0/`.
    pub path: &'static str,
    /// Of the list in an answer.
    pub key: &'static str,
    /// The source has it only with this.
    pub extension: Option<&'static str>,
    pub is_paged: bool,
    /// Whether its records' revision numbers tell which have changed.
    pub is_revised: bool,
    /// The list under a record's own path that completes it, if it needs one.
    pub child: fn(&Raw) -> Option<&'static str>,
}

pub struct Carried {
    pub collection: Collection,
    pub kind: Kind,
    pub convert: Convert,
}

const fn list(path: &'static str, key: &'static str, extension: &'static str) -> Collection {
    let extension = if extension.is_empty() { None } else { Some(extension) };
    Collection { path, key, extension, is_paged: false, is_revised: false, child: |_| None }
}

const fn whole(collection: Collection, kind: Kind, convert: Convert) -> Carried {
    Carried { collection, kind, convert }
}

/// Neutron changes a subnet's pools, routes and name servers, and a network's segments, under the same revision.
const fn paged(collection: Collection, kind: Kind, convert: Convert) -> Carried {
    whole(Collection { is_paged: true, ..collection }, kind, convert)
}

const fn revised(collection: Collection, kind: Kind, convert: Convert) -> Carried {
    paged(Collection { is_revised: true, ..collection }, kind, convert)
}

pub const EXTENSIONS: Collection = list("extensions", "extensions", "");
pub const AGENTS: Collection = list("agents", "agents", "agent");

const PORTS: Collection = Collection { child: port::child, ..list("ports", "ports", "") };
const FLOATING_IPS: Collection =
    Collection { child: router::child, ..list("floatingips", "floatingips", "router") };

/// A record's conversion may look at those of earlier lists. Quotas are first, because a caller who is no admin is
/// refused there, and would just be shown less of the others.
#[rustfmt::skip]
pub const CARRIED: &[Carried] = &[
    whole(list("quotas", "quotas", "quotas"), Kind::Quota, project::quota),
    whole(AGENTS, Kind::Agent, agent::agent),
    whole(list("service_profiles", "service_profiles", "flavors"), Kind::ServiceProfile, flavor::profile),
    whole(list("flavors", "flavors", "flavors"), Kind::Flavor, flavor::flavor),
    whole(list("qos/policies", "policies", "qos"), Kind::QosPolicy, qos::policy),
    whole(list("rbac-policies", "rbac_policies", "rbac-policies"), Kind::RbacPolicy, project::rbac_policy),
    whole(list("address-scopes", "address_scopes", "address-scope"), Kind::AddressScope, addressing::scope),
    whole(list("subnetpools", "subnetpools", "subnet_allocation"), Kind::SubnetPool, addressing::pool),
    whole(list("network_segment_ranges", "network_segment_ranges", "network-segment-range"), Kind::SegmentRange, network::range),
    paged(list("networks", "networks", ""), Kind::Network, network::network),
    whole(list("segments", "segments", "segment"), Kind::NetworkSegment, network::segment),
    paged(list("subnets", "subnets", ""), Kind::Subnet, addressing::subnet),
    whole(list("address-groups", "address_groups", "address-group"), Kind::AddressGroup, security::address_group),
    revised(list("security-groups", "security_groups", "security-group"), Kind::SecurityGroup, security::group),
    revised(list("security-group-rules", "security_group_rules", "security-group"), Kind::SecurityRule, security::rule),
    whole(list("default-security-group-rules", "default_security_group_rules", security::DEFAULT_RULES), Kind::DefaultRule, security::default_rule),
    whole(list("security-groups-default-statefulness", "security_groups_default_statefulness", "security-groups-default-statefulness"), Kind::DefaultStatefulness, security::statefulness),
    revised(PORTS, Kind::Port, port::port),
    whole(list("trunks", "trunks", "trunk"), Kind::Trunk, port::trunk),
    revised(list("routers", "routers", "router"), Kind::Router, router::router),
    revised(FLOATING_IPS, Kind::FloatingIp, router::floating_ip),
];

/// Each with what it is, in words.
pub const UNSUPPORTED: &[(Collection, &str)] = &[
    (list("vpn/vpnservices", "vpnservices", "vpnaas"), "VPNs"),
    (list("fwaas/firewall_groups", "firewall_groups", "fwaas_v2"), "firewall groups"),
    (list("bgp-speakers", "bgp_speakers", "bgp"), "BGP speakers"),
    (list("bgpvpn/bgpvpns", "bgpvpns", "bgpvpn"), "BGP VPNs"),
    (list("metering/metering-labels", "metering_labels", "metering"), "metering"),
    (list("log/logs", "logs", "logging"), "logging of packets"),
    (list("local_ips", "local_ips", "local_ip"), "local IPs"),
    (list("ndp_proxies", "ndp_proxies", "l3-ndp-proxy"), "NDP proxies"),
    (list("taas/tap_services", "tap_services", "taas"), "tap services"),
    (list("taas/tap_mirrors", "tap_mirrors", "tap-mirror"), "tap mirrors"),
    (list("sfc/port_chains", "port_chains", "sfc"), "service function chains"),
    (list("l2-gateways", "l2_gateways", "l2-gateway"), "L2 gateways"),
];
