//! The worst that one project can ask for. Work is counted, and never timed.

use baryon_model::{Kind, Uuid};

use super::MIN_BUDGET;
use crate::testing::*;

const NOVA: &str = "[nova]\nauth_type = none\nendpoint_override = http://127.0.0.1:1";

fn member_with_ports(count: usize, attributes: Value) -> (Cloud, Uuid) {
    let mut cloud = Cloud::with_config("linuxbridge", NOVA);
    cloud.act_as_member_of("p");
    let (network, _) = cloud.network("10.0.0.0/16", json!({}));
    for number in 0..count {
        let mut port = attributes.clone();
        (port["device_owner"], port["device_id"]) =
            (json!("compute:nova"), json!(Uuid::from_u128(number as u128)));
        cloud.new_port(network, port);
    }
    cloud.changes.clear();
    (cloud, network)
}

fn slaac_subnets(network: Uuid, count: usize) -> Value {
    let subnet = |number| json!({"network_id": network, "ip_version": 6, "cidr": format!("fd00:{number}::/64"), "ipv6_address_mode": "slaac"});
    create_all("Subnet", (1..=count).map(subnet))
}

fn large_port() -> Value {
    let long = |number: usize| format!("{number:x>250}");
    let option = |number| json!({"opt_name": format!("{number}"), "opt_value": long(number)});
    json!({"tags": Vec::from_iter((0..50).map(long)), "extra_dhcp_opts": Vec::from_iter((100..164).map(option))})
}

fn addresses(first: u32, count: u32) -> Vec<String> {
    (first..first + count).map(|number| format!("{}/32", std::net::Ipv4Addr::from(2 * number))).collect()
}

#[test]
fn many_slaac_subnets_rewrite_each_port_once_and_tell_nova_once() {
    let (mut cloud, network) = member_with_ports(499, json!({}));
    cloud.caller.privileged = true;
    cloud.run(slaac_subnets(network, 99)).unwrap();
    assert!(cloud.snapshot.ports.iter().all(|port| port.fixed_ips.len() == 100));
    assert_eq!((cloud.snapshot.nova_events.len(), cloud.changes.len()), (499, 99 + 1 + 500 + 499));
    assert_eq!(cloud.work.writes, cloud.changes.len() as u64);
    assert!(cloud.work.keys < 4 * 99 * 500, "{:?}", cloud.work);
}

#[test]
fn a_members_request_past_its_quota_or_its_budget_is_refused_before_a_port_is_touched() {
    let (mut cloud, network) = member_with_ports(499, json!({}));
    cloud.assert_refused(slaac_subnets(network, 100), "Conflict OverQuota");
    assert_eq!(cloud.work.writes, 0);
    cloud.assert_refused(slaac_subnets(network, 99), "Conflict RequestTooExpensive");
    assert_eq!(cloud.work.writes, 99);
    let made = cloud.run(slaac_subnets(network, 8)).unwrap().created()[0];
    cloud.run(delete("Subnet", made)).unwrap();
}

#[test]
fn large_ports_are_not_rewritten_past_the_budget_which_grows_with_the_quota() {
    let (mut cloud, network) = member_with_ports(200, large_port());
    cloud.assert_refused(slaac_subnets(network, 1), "Conflict RequestTooExpensive");
    assert!(cloud.work.cost() < MIN_BUDGET + MIN_BUDGET / 10, "{:?}", cloud.work);
    cloud.run(json!({"SetQuota": {"project": "p", "limits": {"port": 2000}, "force": false}})).unwrap();
    cloud.run(slaac_subnets(network, 1)).unwrap();
}

#[test]
fn a_whole_quota_of_ordinary_records_fits_into_one_request() {
    let (mut cloud, network) = member_with_ports(0, json!({}));
    cloud.run(create_all("Port", vec![json!({"network_id": network, "name": "web"}); 499])).unwrap();
    cloud.run(create_all("Network", vec![json!({}); 99])).unwrap();
    cloud.run(create_all("AddressGroup", vec![json!({"addresses": ["10.0.0.0/8"]}); 500])).unwrap();
    cloud.assert_refused(create("AddressGroup", json!({})), "Conflict OverQuota: 500");
}

#[test]
fn a_bulk_request_that_only_searches_is_stopped_too() {
    let (mut cloud, _) = member_with_ports(0, json!({}));
    let network = cloud.create("Network", json!({}));
    for third in 0..20 {
        let pool =
            |last| json!({"start": format!("10.1.{third}.{last}"), "end": format!("10.1.{third}.{last}")});
        let subnet = json!({"network_id": network, "ip_version": 4, "cidr": format!("10.1.{third}.0/24"),
                            "enable_dhcp": false, "allocation_pools": Vec::from_iter((2..130).map(pool))});
        let subnet = cloud.create("Subnet", subnet);
        let all =
            (2..130).map(|last| json!({"subnet_id": subnet, "ip_address": format!("10.1.{third}.{last}")}));
        cloud.new_port(network, json!({"fixed_ips": Vec::from_iter(all)}));
    }
    cloud.create("Subnet", json!({"network_id": network, "ip_version": 4, "cidr": "10.2.0.0/16"}));
    cloud.assert_refused(
        create_all("Port", vec![json!({"network_id": network}); 400]),
        "Conflict RequestTooExpensive",
    );
    assert!(cloud.work.writes < 100, "{:?}", cloud.work);
}

#[test]
fn each_item_of_a_bulk_request_takes_a_few_lookups_however_many_came_before() {
    let mut cloud =
        Cloud::with_config("linuxbridge", "[quotas]\nquota_subnet = -1\nquota_security_group_rule = -1");
    let (network, group) = (cloud.create("Network", json!({})), cloud.create("SecurityGroup", json!({})));
    let pool = cloud.create("SubnetPool", json!({"prefixes": ["10.0.0.0/8"], "default_prefixlen": 24}));
    let rule = |port| json!({"security_group_id": group, "direction": "ingress", "protocol": "tcp", "port_range_min": port, "port_range_max": port});
    let subnet = json!({"network_id": network, "ip_version": 4, "subnetpool_id": pool});
    for bulk in [create_all("SecurityRule", (1..=1000).map(rule)), create_all("Subnet", vec![subnet; 1000])] {
        cloud.run(bulk).unwrap();
        assert!(cloud.work.lookups < 50 * 1000, "{:?}", cloud.work);
    }
}

#[test]
fn address_groups_and_pools_are_bounded_in_size_and_a_larger_one_that_is_stored_can_shrink() {
    let mut cloud = Cloud::with_config("linuxbridge", "[quotas]\nmax_group_addresses = 15000");
    let large = cloud.create("AddressGroup", json!({"addresses": addresses(0, 10_000)}));
    let small = cloud.create("AddressGroup", json!({"addresses": addresses(0, 5000)}));
    cloud.assert_refused(
        json!({"AddAddresses": [large, addresses(10_000, 1)]}),
        "Invalid InvalidInput: 10000",
    );
    cloud.assert_refused(json!({"AddAddresses": [small, addresses(10_000, 1)]}), "Conflict OverQuota: 15000");
    cloud.assert_refused(
        create("SubnetPool", json!({"prefixes": addresses(0, 1001)})),
        "Invalid InvalidInput: 1000",
    );

    let mut stricter = Cloud::with_config("linuxbridge", "[quotas]\nmax_group_addresses = 1");
    stricter.snapshot = cloud.snapshot.clone();
    stricter.run(update("AddressGroup", large, json!({"name": "kept"}))).unwrap();
    stricter.run(json!({"RemoveAddresses": [large, addresses(0, 1)]})).unwrap();
}

#[test]
fn a_member_can_make_no_kind_without_end_unless_the_operator_says_so() {
    let (mut cloud, _) = member_with_ports(0, json!({}));
    cloud.assert_refused(
        create_all("SubnetPool", vec![json!({"prefixes": ["10.0.0.0/8"]}); 101]),
        "Conflict OverQuota: 100",
    );
    let too_many = crate::quota::ceiling(Kind::QosPolicy) as usize + 1;
    cloud.assert_refused(create_all("QosPolicy", vec![json!({}); too_many]), "Conflict OverQuota");

    let mut open = Cloud::with_config("linuxbridge", "[quotas]\ndefault_quota = -1");
    open.run(create_all("SubnetPool", vec![json!({"prefixes": ["10.0.0.0/8"]}); 101])).unwrap();
}
