use std::sync::Arc;
use std::{env, fs};

use baryon_model::{
    Capability, Format, Port, Provider, Record, Router, SecurityRule, Software, Timestamp, Txn, Uuid,
};

use super::table::{Row, Support, row};
use crate::testing::*;

const UNSUPPORTED: &str = "Invalid UnsupportedByBackend";

#[test]
fn the_manual_has_the_table() {
    const HEADING: &str = "## What each back end can do\n";
    let mut drivers = "\n| Mechanism driver | `linuxbridge` | `ovn` | `routed` | `sriovnicswitch` | That, for `direct-physical` | External |\n|---|---|---|---|---|---|---|\n".to_owned();
    let mut providers = "\n| Router provider | `linux` | `ovn` | External |\n|---|---|---|---|\n".to_owned();
    for &capability in Capability::ALL {
        let (table, cells) = match row(capability) {
            Row::Drivers(cells) => (&mut drivers, cells.to_vec()),
            Row::Providers(cells) => (&mut providers, cells.to_vec()),
        };
        let cells = Vec::from_iter(cells.iter().map(|cell| match cell {
            Support::Yes => "yes",
            Support::No => "**no**",
            Support::Bypass => "bypass",
        }));
        *table += &format!("| Can {} | {} |\n", capability.action(), cells.join(" | "));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/capabilities.md");
    let page = fs::read_to_string(path).unwrap();
    let expected = format!("{}{HEADING}{drivers}{providers}", page.split(HEADING).next().unwrap());
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "docs/capabilities.md is stale: run this test with UPDATE_DOCS=1");
}

fn rule(group: Uuid, protocol: &str, port: Option<u16>) -> Value {
    json!({"security_group_id": group, "direction": "ingress", "protocol": protocol,
           "port_range_min": port, "port_range_max": port})
}

/// Writes past the rules, as a version without them did.
fn stored_earlier<R: Record>(cloud: &mut Cloud, id: Uuid, edit: impl FnOnce(&mut R)) {
    let mut txn = Txn::begin(&mut cloud.snapshot, Timestamp(0));
    txn.edit::<R>(id.into(), edit);
    txn.commit();
}

fn store_dccp_rule(cloud: &mut Cloud, group: Uuid) -> Uuid {
    let id = cloud.create("SecurityRule", rule(group, "tcp", Some(7)));
    let dccp = json!({"number": {"number": 33, "ports": {"first": 7, "last": 7}}});
    stored_earlier(cloud, id, |rule: &mut SecurityRule| {
        rule.traffic.protocol = serde_json::from_value(dccp).unwrap()
    });
    id
}

#[test]
fn a_rule_that_no_driver_can_enforce_is_refused() {
    for (drivers, is_refused) in [
        ("ovn", true),
        ("ovn,sriovnicswitch", true),
        ("ovn,linuxbridge", false),
        ("routed", false),
        ("sriovnicswitch", false),
    ] {
        let mut cloud = Cloud::new(drivers);
        let group = cloud.create("SecurityGroup", json!({}));
        for protocol in ["dccp", "136"] {
            cloud.create("SecurityRule", rule(group, protocol, None));
            if is_refused {
                let with_port = create("SecurityRule", rule(group, protocol, Some(7)));
                cloud.assert_refused(with_port, &format!("{UNSUPPORTED}: UDP-Lite or DCCP ports"));
            } else {
                cloud.create("SecurityRule", rule(group, protocol, Some(7)));
            }
        }
        cloud.create("SecurityRule", rule(group, "sctp", Some(7)));
    }
}

/// `host1` has OVN and Linux bridges, and `host2` and `host3` only OVN.
fn mixed(drivers: &str) -> (Cloud, Uuid, Uuid) {
    let mut cloud = Cloud::new(drivers);
    (1..=3).for_each(|number| cloud.chassis(number));
    cloud.host("host1", all_jobs());
    let (network, group) =
        (cloud.provider_network("vlan", Some("rack1")), cloud.create("SecurityGroup", json!({})));
    (cloud, network, group)
}

#[test]
fn a_port_binds_only_to_a_driver_that_has_what_it_needs() {
    let (mut cloud, network, group) = mixed("ovn,linuxbridge,sriovnicswitch");
    cloud.create("SecurityRule", rule(group, "dccp", Some(7)));
    assert_eq!(bound_by(&cloud.bind(network, json!({}))), ["ovn"]);
    assert_eq!(bound_by(&cloud.bind(network, json!({"security_groups": [group]}))), ["linuxbridge"]);
    let direct = cloud.bind(network, json!({"security_groups": [group], "binding:vnic_type": "direct"}));
    assert_eq!(bound_by(&direct), ["sriovnicswitch"]);
    let elsewhere = cloud.bind(network, json!({"security_groups": [group], "binding:host_id": "host2"}));
    assert_binding_failed(&elsewhere, "it cannot match UDP-Lite or DCCP ports");
}

#[test]
fn a_bound_port_cannot_come_to_need_what_its_driver_lacks() {
    let (mut cloud, network, group) = mixed("ovn,linuxbridge");
    let port = cloud.bind(network, json!({"security_groups": [group]}));
    let refusal = format!("Conflict UnsupportedByBackend: {}", port.id);
    cloud.assert_refused(create("SecurityRule", rule(group, "dccp", Some(7))), &refusal);

    cloud.update_port(&port, json!({"security_groups": []}));
    cloud.create("SecurityRule", rule(group, "dccp", Some(7)));
    cloud.assert_refused(change(&port, json!({"security_groups": [group]})), &refusal);
    cloud.assert_refused(
        change(&port, json!({"security_groups": [group], "binding:host_id": "host2"})),
        &refusal,
    );
}

#[test]
fn a_rule_that_is_stored_already_stops_no_port_of_its_only_driver() {
    let (mut cloud, network, group) = mixed("ovn");
    let (other, rule) = (cloud.bind(network, json!({})), store_dccp_rule(&mut cloud, group));
    assert_eq!(bound_by(&cloud.bind(network, json!({"security_groups": [group]}))), ["ovn"]);
    cloud.update_port(&other, json!({"security_groups": [group]}));
    cloud.run(delete("SecurityRule", rule)).unwrap();
}

#[test]
fn a_port_that_was_bound_with_such_a_rule_can_change_and_migrate() {
    let (mut cloud, network, group) = mixed("ovn,linuxbridge");
    let port = cloud.bind(network, json!({"security_groups": [group]}));
    store_dccp_rule(&mut cloud, group);
    cloud.update_port(&port, json!({"name": "renamed", "security_groups": [group]}));
    cloud.run(json!({"EditBinding": [port.id, "host2", {"Create": {}}]})).unwrap();
    assert_eq!(bound_by(&cloud.update_port(&port, json!({"binding:host_id": "host3"}))), ["ovn"]);
}

#[test]
fn a_qos_rule_keeps_a_port_from_a_driver_that_would_not_apply_it() {
    let mut cloud = Cloud::new("routed,sriovnicswitch");
    cloud.host("host1", all_jobs());
    let network = cloud.provider_network("flat", Some("rack1"));
    for (vnic_type, rule_type, rule) in [
        ("normal", "minimum_bandwidth", json!({"min_kbps": 9})),
        ("direct", "dscp_marking", json!({"dscp_mark": 46})),
        ("direct", "bandwidth_limit", json!({"max_kbps": 9, "direction": "ingress"})),
        ("direct-physical", "bandwidth_limit", json!({"max_kbps": 9})),
    ] {
        let policy = cloud.policy(rule_type, rule);
        let port = cloud.bind(network, json!({"binding:vnic_type": vnic_type, "qos_policy_id": policy}));
        assert_binding_failed(&port, &format!("{rule_type} rule"));

        let port = cloud.bind(network, json!({"binding:vnic_type": vnic_type}));
        let attach = json!({"qos_policy_id": policy});
        cloud.assert_refused(change(&port, attach.clone()), "Conflict QosRuleNotSupported");
        cloud.assert_refused(update("Network", network, attach), "Conflict QosRuleNotSupported");
        cloud.run(delete("Port", port.id.0)).unwrap();
    }
}

#[test]
fn a_router_needs_a_provider_that_can_run_it_as_asked() {
    Cloud::new("routed")
        .assert_refused(create("Router", json!({})), &format!("{UNSUPPORTED}: a router's port"));
    let external = "[service_providers]\nservice_provider = L3_ROUTER_NAT:5g:telco.5g:default";
    Cloud::with_config("routed", external).create("Router", json!({}));

    let hinted = json!({"availability_zone_hints": ["east"]});
    Cloud::new("ovn").create("Router", hinted.clone());
    for default in [external, "[service_providers]\nservice_provider = L3_ROUTER_NAT:linux:linux:default"] {
        let refusal = format!("{UNSUPPORTED}: availability_zone_hints");
        Cloud::with_config("ovn", default).assert_refused(create("Router", hinted.clone()), &refusal);
    }
}

#[test]
fn dccp_is_forwarded_by_linux_routers_and_not_by_ovns() {
    let mut cloud = Cloud::new("ovn");
    let (public, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
    let mut guest_behind = |provider| {
        let ((network, subnet), router) = (cloud.network("10.0.0.0/24", json!({})), cloud.router(provider));
        cloud
            .run(update("Router", router, json!({"external_gateway_info": {"network_id": public}})))
            .unwrap();
        cloud.run(json!({"AddInterface": [router, {"subnet_id": subnet}]})).unwrap();
        let floating = cloud.create("FloatingIp", json!({"floating_network_id": public}));
        (router, floating, cloud.new_port(network, json!({})))
    };
    let (on_ovn, on_linux) = (guest_behind(Provider::Ovn), guest_behind(Provider::Linux));
    let forwarding = |(_, floating, port): &(Uuid, Uuid, Arc<Port>), protocol| {
        json!({"floatingip_id": floating, "protocol": protocol, "external_port": 7, "internal_port": 7,
               "internal_port_id": port.id, "internal_ip_address": ips(port)[0]})
    };
    let refusal = &format!("{UNSUPPORTED}: forward DCCP");
    cloud.assert_refused(create("PortForwarding", forwarding(&on_ovn, "dccp")), refusal);
    let tcp = cloud.create("PortForwarding", forwarding(&on_ovn, "tcp"));
    cloud.assert_refused(update("PortForwarding", tcp, json!({"protocol": "dccp"})), refusal);
    let dccp = cloud.create("PortForwarding", forwarding(&on_linux, "dccp"));
    cloud.assert_refused(update("PortForwarding", dccp, json!({"internal_port_id": on_ovn.2.id})), refusal);

    stored_earlier(&mut cloud, on_linux.0, |router: &mut Router| router.provider = Provider::Ovn);
    cloud
        .run(update("PortForwarding", dccp, json!({"description": "stored earlier", "external_port": 8})))
        .unwrap();
}

fn options(options: &[(&str, &str)]) -> Value {
    let options = options.iter().map(|(name, value)| json!({"opt_name": name, "opt_value": value}));
    json!({"extra_dhcp_opts": Vec::from_iter(options)})
}

#[test]
fn ovn_refuses_a_new_dhcp_option_that_it_would_not_send() {
    let (mut cloud, network, _) = mixed("ovn");
    // Tempest's, of which the last makes sense to no back end.
    let pxe =
        [("bootfile-name", "pxelinux.0"), ("tftp-server", "2015::dead"), ("server-ip-address", "2015::badd")];
    let port = cloud.new_port(network, options(&pxe));
    cloud.assert_refused(
        change(&port, options(&[("224", "x")])),
        &format!("{UNSUPPORTED}: '224', OVN does not know it"),
    );

    stored_earlier(&mut cloud, port.id.0, |port: &mut Port| port.dhcp_options[0].opt_name = "224".into());
    cloud.update_port(&port, options(&[("224", "pxelinux.0"), ("mtu", "1400")]));
    assert_eq!(bound_by(&cloud.update_port(&port, json!({"binding:host_id": "host1"}))), ["ovn"]);
    cloud.assert_refused(change(&port, options(&[("225", "x")])), &format!("{UNSUPPORTED}: '225'"));
}

#[test]
fn bare_metal_may_have_options_that_ovn_leaves_out() {
    let (mut cloud, network, _) = mixed("ovn");
    let bare_metal = |mut request: Value| {
        request["binding:vnic_type"] = "baremetal".into();
        request
    };
    let port = cloud.bind(network, bare_metal(options(&[("60", "HTTPClient")])));
    let mut boot_file = options(&[("tag:!ipxe6,59", "tftp://[2001:db8::1]/snponly.efi")]);
    boot_file["extra_dhcp_opts"][0]["ip_version"] = 6.into();
    assert_eq!(cloud.update_port(&port, boot_file).dhcp_options.len(), 2);

    let guest = cloud.bind(network, json!({}));
    cloud.assert_refused(change(&guest, options(&[("60", "HTTPClient")])), UNSUPPORTED);
}

#[test]
fn in_a_mixed_cloud_such_an_option_chooses_the_driver() {
    let (mut cloud, network, _) = mixed("ovn,linuxbridge");
    assert_eq!(bound_by(&cloud.bind(network, options(&[("224", "x")]))), ["linuxbridge"]);
    let on_ovn = cloud.bind(network, json!({}));
    cloud.assert_refused(change(&on_ovn, options(&[("224", "x")])), "Conflict UnsupportedByBackend: '224'");
}

fn without(feature: Capability) -> Software {
    let mut software = Software::this_release();
    software.features.remove(&feature);
    software
}

/// `host1` has every feature, and `host2` cannot mark. Returns a network, and a policy that marks.
fn with_a_host_behind() -> (Cloud, Uuid, Uuid) {
    let mut cloud = Cloud::new("linuxbridge");
    cloud.host("host1", all_jobs());
    cloud.host_with("host2", without(Capability::DscpMarking), all_jobs());
    let network = cloud.provider_network("vlan", Some("rack1"));
    let policy = cloud.policy("dscp_marking", json!({"dscp_mark": 26}));
    (cloud, network, policy)
}

#[test]
fn a_port_binds_to_a_host_only_once_that_has_its_features() {
    let (mut cloud, network, policy) = with_a_host_behind();
    let port = cloud.bind(network, json!({"qos_policy_id": policy}));
    assert_eq!(bound_by(&port), ["linuxbridge"]);
    let moved = cloud.update_port(&port, json!({"binding:host_id": "host2"}));
    assert_binding_failed(&moved, "on host2 its release 0.2.0 lacks the feature dscp_marking");
    cloud.host("host2", all_jobs());
    assert_eq!(bound_by(&cloud.port(port.id.0)), ["linuxbridge"]);
}

#[test]
fn a_change_that_a_host_could_not_enforce_is_refused() {
    let (mut cloud, network, policy) = with_a_host_behind();
    let limit = cloud.policy("bandwidth_limit", json!({"max_kbps": 1000}));
    let refusal = "Conflict QosRuleNotSupported: whose release cannot enforce an egress dscp_marking rule";
    let port = cloud.bind(network, json!({"binding:host_id": "host2"}));
    cloud.assert_refused(change(&port, json!({"qos_policy_id": policy})), refusal);
    cloud.assert_refused(update("Network", network, json!({"qos_policy_id": policy})), refusal);
    cloud.update_port(&port, json!({"qos_policy_id": limit}));
    let mark = json!({"qos_policy_id": limit, "type": "dscp_marking", "dscp_mark": 26});
    cloud.assert_refused(create("QosRule", mark), refusal);
}

#[test]
fn a_host_that_loses_a_feature_loses_just_the_ports_that_need_it() {
    let (mut cloud, network, policy) = with_a_host_behind();
    let (marked, plain) =
        (cloud.bind(network, json!({"qos_policy_id": policy})), cloud.bind(network, json!({})));
    cloud.host_with("host1", without(Capability::DscpMarking), all_jobs());
    assert_binding_failed(&cloud.port(marked.id.0), "lacks the feature dscp_marking");
    assert_eq!(cloud.port(plain.id.0), plain);
}

#[test]
fn an_external_driver_binds_only_ports_whose_features_it_has() {
    let mut cloud = Cloud::new("fabric");
    let register = |software| json!({"RegisterDriver": ["fabric", software, {}]});
    cloud.run(register(Software::this_release())).unwrap();
    let network = cloud.provider_network("vlan", Some("rack1"));
    let marking = json!({"qos_policy_id": cloud.policy("dscp_marking", json!({"dscp_mark": 26}))});
    let port = cloud.bind(network, marking.clone());
    assert_eq!(bound_by(&port), ["fabric"]);
    cloud.run(register(without(Capability::DscpMarking))).unwrap();
    assert!(cloud.port(port.id.0).binding.bound().is_none());
    assert_binding_failed(&cloud.bind(network, marking), "lacks the feature dscp_marking");
    assert_eq!(bound_by(&cloud.bind(network, json!({}))), ["fabric"]);
}

#[test]
fn while_the_store_has_format_1_every_agent_counts_as_the_first_release() {
    let mut cloud = Cloud::new("linuxbridge");
    cloud.snapshot.format = Format::V1;
    cloud.host("host1", all_jobs());
    assert_eq!(cloud.snapshot.agents.software_on("host1"), Some(&Software::first_release()));
}
