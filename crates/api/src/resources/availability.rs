//! How full each network's subnets are.

use baryon_model::{IpRange, Network, Snapshot, Subnet};
use serde_json::{Number, Value, json};

use super::network::NETWORK;
use crate::collection::sift;
use crate::describe::{Datum, Owned};
use crate::http::{Call, Reply, Result, Routes};

const RULE: &str = "get_network_ip_availability";

pub fn register(routes: &mut Routes) {
    routes.get("/network-ip-availabilities", list);
    routes.get("/network-ip-availabilities/{id}", show);
}

async fn list(call: Call) -> Result<Reply> {
    call.authorize(RULE, &Owned(""))?;
    let networks = call.networks.iter().filter(|network| NETWORK.is_readable(&call, network));
    let all = networks.filter_map(|network| {
        let subnets = subnets(&call, network);
        (!subnets.is_empty() || call.query.last("ip_version").is_none())
            .then(|| availability(&call, network, &subnets))
    });
    Ok(Reply::ok(&json!({"network_ip_availabilities": sift(&call.query, all)})))
}

async fn show(call: Call) -> Result<Reply> {
    let network = NETWORK.acted_on(&call, RULE)?;
    Ok(Reply::ok(
        &json!({"network_ip_availability": availability(&call, &network, &subnets(&call, &network))}),
    ))
}

fn subnets<'a>(call: &'a Call, network: &Network) -> Vec<&'a Subnet> {
    let version = call.query.last("ip_version");
    let is_wanted =
        |subnet: &&Subnet| version.is_none_or(|it| Datum::from(u8::from(subnet.ip_version())).matches(it));
    call.subnets.by_network(network.id).map(|subnet| &**subnet).filter(is_wanted).collect()
}

fn availability(cloud: &Snapshot, network: &Network, subnets: &[&Subnet]) -> Value {
    let used = |subnet: &Subnet| {
        let addresses = cloud.ports.by_subnet(subnet.id).flat_map(|port| &port.fixed_ips);
        addresses.filter(|fixed| fixed.subnet == subnet.id).count()
    };
    let each = subnets.iter().map(|subnet| {
        json!({
            "subnet_id": subnet.id,
            "subnet_name": subnet.meta.name,
            "ip_version": subnet.ip_version(),
            "cidr": subnet.cidr,
            "used_ips": used(subnet),
            "total_ips": total(&[subnet]),
        })
    });
    json!({
        "network_id": network.id,
        "network_name": network.meta.name,
        "project_id": network.meta.project,
        "tenant_id": network.meta.project,
        "subnet_ip_availability": Vec::from_iter(each),
        "used_ips": subnets.iter().map(|subnet| used(subnet)).sum::<usize>(),
        "total_ips": total(subnets),
    })
}

/// The addresses in the allocation pools. A count beyond 64 bits is rounded.
fn total(subnets: &[&Subnet]) -> Option<Number> {
    let pools = subnets.iter().flat_map(|subnet| &subnet.allocation_pools);
    let sizes = pools.map(|pool| (IpRange::number(pool.end) - IpRange::number(pool.start)).saturating_add(1));
    let total = sizes.fold(0, u128::saturating_add);
    Number::from_u128(total).or_else(|| Number::from_f64(total as f64))
}
