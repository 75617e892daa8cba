//! QoS policies and rules in the API.

use baryon_lab::require;
use serde_json::{Value, json};

use super::{Site, assert_error, policy};

#[test]
fn rules_are_reached_through_their_policy_and_their_alias() {
    let site = Site::new("linuxbridge");
    let (api, gold) = (&site.api, policy(&site.api, &[("bandwidth_limit", json!({"max_kbps": "1000"}))]));
    let (id, rule) = (gold.id(), gold["rules"][0]["id"].as_str().unwrap());
    let shown = json!({"id": rule, "qos_policy_id": id, "type": "bandwidth_limit", "direction": "egress",
                       "max_kbps": 1000, "max_burst_kbps": 0});
    assert_eq!(gold["rules"], json!([shown]));

    let add = |kind: &str, rule: Value| {
        api.post(&format!("qos/policies/{id}/{kind}_rules"), json!({format!("{kind}_rule"): rule}))
    };
    for (kind, bad) in [
        ("bandwidth_limit", json!({"max_kbps": -1})),
        ("bandwidth_limit", json!({})),
        ("dscp_marking", json!({"dscp_mark": 7})),
    ] {
        add(kind, bad).expect(400);
    }
    add("minimum_bandwidth", json!({"min_kbps": 1001, "direction": "ingress"})).expect(201);

    assert_error(api.get(&format!("qos/policies/{id}/dscp_marking_rules/{rule}")), 404, "QosRuleNotFound");
    assert_eq!(api.list(&format!("qos/policies/{id}/bandwidth_limit_rules")).len(), 1);
    assert_eq!(
        api.update("qos/alias_bandwidth_limit_rules", rule, json!({"max_kbps": 900}))["max_kbps"],
        900
    );
    api.delete("qos/alias_bandwidth_limit_rules", rule);
    let after = api.show("qos/policies", id);
    assert_eq!(after["rules"].as_array().unwrap().len(), 1);
    assert!(after["revision_number"].as_u64() > gold["revision_number"].as_u64());
}

#[test]
fn a_project_uses_only_policies_that_it_sees_and_cannot_shed_an_operators() {
    let site = Site::new("linuxbridge");
    let (admin, member) = (&site.api, site.api.member_of("blue"));
    let (gold, fine) = (policy(admin, &[("dscp_marking", json!({"dscp_mark": 46}))]), policy(admin, &[]));
    let port = member.port(&member.network("own"));
    let choose = |policy: Option<&str>| {
        member.put(&format!("ports/{}", port.id()), json!({"port": {"qos_policy_id": policy}}))
    };
    member.post("qos/policies", json!({"policy": {}})).expect(403);
    member
        .post(
            &format!("qos/policies/{}/dscp_marking_rules", fine.id()),
            json!({"dscp_marking_rule": {"dscp_mark": 8}}),
        )
        .expect(403);
    assert_error(choose(Some(gold.id())), 404, "QosPolicyNotFound");

    let grant = json!({"object_type": "qos_policy", "object_id": gold.id(), "action": "access_as_shared", "target_tenant": "blue"});
    let grant = admin.create("rbac-policies", grant);
    assert_eq!(member.list("qos/policies")[0]["rules"], gold["rules"]);
    member
        .post(
            &format!("qos/policies/{}/bandwidth_limit_rules", gold.id()),
            json!({"bandwidth_limit_rule": {"max_kbps": 1}}),
        )
        .expect(403);
    choose(Some(gold.id())).expect(200);
    assert_error(
        admin.call("DELETE", &format!("rbac-policies/{}", grant.id()), json!(null)),
        409,
        "RbacPolicyInUse",
    );
    assert_error(
        admin.call("DELETE", &format!("qos/policies/{}", gold.id()), json!(null)),
        409,
        "QosPolicyInUse",
    );

    admin.update("ports", port.id(), json!({"qos_policy_id": fine.id()}));
    choose(None).expect(403);
    choose(Some(gold.id())).expect(403);
    admin.delete("qos/policies", gold.id());
    assert!(admin.list("qos/alias_dscp_marking_rules").is_empty());
}

#[test]
fn new_networks_get_their_projects_default_policy() {
    let site = Site::new("linuxbridge");
    let api = &site.api;
    let default = api.create("qos/policies", json!({"is_default": true}));
    assert_error(
        api.post("qos/policies", json!({"policy": {"is_default": true}})),
        409,
        "QoSPolicyDefaultAlreadyExists",
    );
    let port = api.port(&api.network("own"));
    assert_eq!((&port["qos_policy_id"], &port["qos_network_policy_id"]), (&Value::Null, &default["id"]));
    assert_eq!(api.member_of("blue").network("other")["qos_policy_id"], Value::Null);
}

#[test]
fn rule_types_follow_the_configured_drivers() {
    let site = Site::new("linuxbridge,sriovnicswitch");
    let types = |query| {
        Vec::from_iter(
            site.api.list(&format!("qos/rule-types{query}")).iter().map(|it| it.text("type").to_owned()),
        )
    };
    assert_eq!(
        types(""),
        ["bandwidth_limit", "dscp_marking", "minimum_bandwidth", "packet_rate_limit", "minimum_packet_rate"]
    );
    assert_eq!(types("?all_supported=True"), ["bandwidth_limit", "minimum_bandwidth"]);
    let sriov = &site.api.show("qos/rule-types", "bandwidth_limit")["drivers"][1];
    assert_eq!(
        (&sriov["name"], &sriov["supported_parameters"][2]["parameter_values"]),
        (&json!("sriovnicswitch"), &json!(["egress"]))
    );
    site.api.member_of("blue").get("qos/rule-types/bandwidth_limit").expect(403);
    site.api.get("qos/rule-types/colour").expect(404);
}

#[test]
fn the_client_manages_rules() {
    require!("openstack");
    let site = Site::new("linuxbridge");
    let gold = site.api.create("qos/policies", json!({"name": "gold"}));
    site.server.openstack("network qos rule create --type bandwidth-limit --max-kbps 3000 --max-burst-kbits 2400 --ingress gold");
    site.api.put(&format!("policies/{}/tags/paid", gold.id()), Value::Null).expect(201);
    let gold = site.api.show("qos/policies", gold.id());
    assert_eq!(gold["tags"], json!(["paid"]));
    let rule = &gold["rules"][0];
    assert_eq!((&rule["max_burst_kbps"], &rule["direction"]), (&json!(2400), &json!("ingress")));
}
