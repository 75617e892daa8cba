use baryon_model::{Format, Software, Uuid};
use serde_json::json;

use super::*;
use crate::testing::Tenant;

/// The findings that are not well, as `level subject: text`.
fn complaints(tenant: &Tenant, id: Uuid) -> Vec<String> {
    let findings = port(&tenant.cloud.snapshot, &[], tenant.port(id), Timestamp(0));
    let unwell = findings.iter().filter(|it| it.level != Level::Ok);
    unwell.map(|it| format!("{} {}: {}", it.level, it.subject, it.text)).collect()
}

#[test]
fn a_wired_port_is_well_until_it_is_disabled() {
    let mut tenant = Tenant::new();
    assert_eq!(complaints(&tenant, tenant.web), [""; 0]);
    tenant.update("Port", tenant.web, json!({"admin_state_up": false}));
    assert_eq!(complaints(&tenant, tenant.web), ["error status: It is administratively down."]);
}

#[test]
fn a_port_that_no_driver_binds_has_each_drivers_reason() {
    let mut tenant = Tenant::new();
    tenant.update("Port", tenant.web, json!({"binding:host_id": "nowhere"}));
    let [complaint] = &complaints(&tenant, tenant.web)[..] else { panic!("one driver, so one reason") };
    assert!(complaint.starts_with("error binding: ovn does not bind it on nowhere: "), "{complaint}");
}

#[test]
fn a_dhcp_option_that_the_guest_will_not_get_is_named() {
    let mut tenant = Tenant::new();
    let options = [("option:ntp-server", "10.0.0.9"), ("mtu", "big")]
        .map(|(name, value)| json!({"opt_name": name, "opt_value": value}));
    tenant.update("Port", tenant.web, json!({"extra_dhcp_opts": options}));
    let complaint = r#"warning dhcp: The DHCP option "mtu" is not sent as asked: the value is not a number that fits the option."#;
    assert_eq!(complaints(&tenant, tenant.web), [complaint]);
}

#[test]
fn a_trunks_ports_lead_to_the_one_that_is_at_fault() {
    let mut tenant = Tenant::new();
    tenant.make_trunk();
    let [complaint] = &complaints(&tenant, tenant.db)[..] else { panic!("only its subport is not wired") };
    assert!(complaint.starts_with("warning trunk: It is the parent of trunk"), "{complaint}");
    tenant.update("Port", tenant.db, json!({"binding:host_id": ""}));
    let [complaint] = &complaints(&tenant, tenant.web)[..] else { panic!("only its parent is on no host") };
    assert!(complaint.starts_with("error trunk: It is the subport with the VLAN tag 7"), "{complaint}");
}

#[test]
fn only_a_live_chassis_that_ovn_would_use_counts_for_a_gateway() {
    let finding = |it: &Tenant| outage(&it.cloud.snapshot, &[], &it.cloud.snapshot.routers[it.router.into()]);
    assert_eq!(finding(&Tenant::new()), None);
    for tenant in Tenant::with_no_place_for_the_gateway() {
        assert!(finding(&tenant).unwrap().text.starts_with("No live chassis carries the gateway"));
    }
}

#[test]
fn hosts_that_are_behind_are_listed_by_release() {
    let mut cloud = Tenant::new().cloud;
    let (new, old) = (Software::this_release(), Software::first_release());
    let mut partial = new.clone();
    partial.features.pop_first();
    for (host, software) in [("a", &old), ("b", &new), ("c", &old), ("d", &partial)] {
        cloud.run(json!({"RegisterAgent": [host, software, [{"routing": {}}]]})).unwrap();
    }
    let texts = |cloud| Vec::from_iter(cloud::releases(cloud).into_iter().map(|it| it.text));
    let partial = format!("Hosts whose agents count as release {} without router_ports: 1 (d).", new.release);
    let [old, newer] = &texts(&cloud.snapshot)[..] else { panic!("two releases are behind") };
    assert!(old.starts_with("Hosts whose agents count as release 0.1.0 without "), "{old}");
    assert!(old.contains("external_ports") && old.ends_with(": 2 (a, c)."), "{old}");
    assert_eq!(*newer, partial);
    let mut older = cloud.snapshot.clone();
    older.format = Format::V1;
    assert!(texts(&older)[0].starts_with("The store has format 1"));
}
