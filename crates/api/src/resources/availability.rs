//! How full each network's subnets are.

use baryon_model::{IpRange, IpVersion, Network, Snapshot, Subnet};

use super::network::NETWORK;
use crate::collection::Selection;
use crate::describe::{Datum, Owned};
use crate::http::{Call, Reply, Result, Routes};

const RULE: &str = "get_network_ip_availability";

pub fn register(routes: &mut Routes) {
    routes.get("/network-ip-availabilities", list);
    routes.get("/network-ip-availabilities/{id}", show);
}

async fn list(call: Call) -> Result<Reply> {
    let may_ask = call.authorize(RULE, &Owned("")).is_ok();
    let networks = call.networks.iter().filter(|network| may_ask && NETWORK.is_readable(&call, network));
    let (selection, version) = (Selection::of(&call.query), call.query.last("ip_version"));
    let wanted =
        networks.filter(|network| about(network).iter().all(|(key, value)| selection.allows(key, value)));
    let all = wanted.filter_map(|network| {
        let subnets = subnets(&call, network, version);
        (!subnets.is_empty() || version.is_none()).then(|| availability(&call, &selection, network, &subnets))
    });
    Ok(Reply::ok(&Datum::from([("network_ip_availabilities", Datum::list(all))])))
}

async fn show(call: Call) -> Result<Reply> {
    let network = NETWORK.acted_on(&call, RULE)?;
    let subnets = subnets(&call, &network, call.query.last("ip_version"));
    let availability = availability(&call, &Selection::of(&call.query), &network, &subnets);
    Ok(Reply::ok(&Datum::from([("network_ip_availability", availability)])))
}

fn subnets<'a>(call: &'a Call, network: &Network, version: Option<&str>) -> Vec<&'a Subnet> {
    let is_wanted =
        |subnet: &&Subnet| version.is_none_or(|it| Datum::from(u8::from(subnet.ip_version())).matches(it));
    call.subnets.by_network(network.id).map(|subnet| &**subnet).filter(is_wanted).collect()
}

/// What a list is filtered by.
fn about(network: &Network) -> [(&'static str, Datum<'_>); 4] {
    [
        ("network_id", Datum::id(network.id)),
        ("network_name", (&network.meta.name).into()),
        ("project_id", (&network.meta.project).into()),
        ("tenant_id", (&network.meta.project).into()),
    ]
}

fn availability<'a>(
    call: &Call,
    selection: &Selection,
    network: &'a Network,
    subnets: &[&'a Subnet],
) -> Datum<'a> {
    let counts = Vec::from_iter(subnets.iter().map(|subnet| Counts::of(call, subnet)));
    let each = subnets.iter().zip(&counts).map(|(&subnet, counts)| {
        let about = [
            ("subnet_id", Datum::id(subnet.id)),
            ("subnet_name", (&subnet.meta.name).into()),
            ("ip_version", u8::from(subnet.ip_version()).into()),
            ("cidr", subnet.cidr.into()),
        ];
        Datum::Object(about.into_iter().chain(sums(std::slice::from_ref(counts))).collect())
    });
    let members = about(network).into_iter().chain([("subnet_ip_availability", Datum::list(each))]);
    Datum::Object(members.chain(sums(&counts)).filter(|(key, _)| selection.shows(key)).collect())
}

/// Of one subnet's addresses.
struct Counts {
    /// Those in its allocation pools, or if it has none, in its prefix.
    total: u128,
    hosts: u128,
    pooled: u128,
    used: u128,
    used_in_pools: u128,
}

impl Counts {
    fn of(cloud: &Snapshot, subnet: &Subnet) -> Self {
        let size =
            |range: &IpRange| (IpRange::number(range.end) - IpRange::number(range.start)).saturating_add(1);
        let pools = &subnet.allocation_pools;
        let (whole, pooled) =
            (size(&subnet.cidr.into()), pools.iter().map(size).fold(0, u128::saturating_add));
        let addresses = cloud.ports.by_subnet(subnet.id).flat_map(|port| &port.fixed_ips);
        let used = Vec::from_iter(addresses.filter(|fixed| fixed.subnet == subnet.id).map(|fixed| fixed.ip));
        let has_broadcast = subnet.ip_version() == IpVersion::V4 && whole > 2;
        Self {
            total: if pools.is_empty() { whole } else { pooled },
            hosts: if has_broadcast { whole - 2 } else { whole },
            pooled,
            used: used.len() as u128,
            used_in_pools: used.iter().filter(|ip| pools.iter().any(|pool| pool.contains(**ip))).count()
                as u128,
        }
    }
}

fn sums<'a>(counts: &[Counts]) -> [(&'static str, Datum<'a>); 3] {
    let sum =
        |count: fn(&Counts) -> u128| Datum::Count(counts.iter().map(count).fold(0, u128::saturating_add));
    let details = [
        ("total_ips_in_subnet", sum(|it| it.hosts)),
        ("total_ips_in_allocation_pool", sum(|it| it.pooled)),
        ("used_ips_in_subnet", sum(|it| it.used)),
        ("used_ips_in_allocation_pool", sum(|it| it.used_in_pools)),
    ];
    [
        ("total_ips", sum(|it| it.total)),
        ("used_ips", sum(|it| it.used)),
        ("ip_availability_details", details.into()),
    ]
}
