//! What operators and users see of flavors.

use baryon_lab::{Server, output_of, require_lab};
use serde_json::{Value, json};

use super::{PROVIDERS, flavor};
use crate::BARYON;

const DRIVER: &str = "neutron.services.ovn_l3.service_providers.user_defined.UserDefined";

#[test]
fn the_walk_through_works_as_typed() {
    require_lab!("ovn-northd", "openstack");
    let config = format!("[service_providers]\nservice_provider = L3_ROUTER_NAT:user-defined:{DRIVER}");
    let cloud = crate::ovn::cloud().hosts(0).server_config(&config).start();
    let openstack = |words: &[&str]| output_of(cloud.server.openstack_command().args(words));
    let shown = |words: &[&str]| {
        serde_json::from_str::<Value>(&openstack(&[words, &["-f", "json"]].concat())).unwrap()
    };

    assert_eq!(
        shown(&["network", "service", "provider", "list"]),
        json!([{"Service Type": "L3_ROUTER_NAT", "Name": "user-defined", "Default": false},
               {"Service Type": "L3_ROUTER_NAT", "Name": "ovn", "Default": true}])
    );
    let profile = shown(&[
        "network",
        "flavor",
        "profile",
        "create",
        "--description",
        "A profile",
        "--enable",
        "--driver",
        DRIVER,
    ]);
    assert_eq!((&profile["driver"], &profile["enabled"]), (&json!(DRIVER), &json!(true)));
    assert!(profile.get("meta_info").is_some(), "{profile}");
    let flavor = shown(&[
        "network",
        "flavor",
        "create",
        "--service-type",
        "L3_ROUTER_NAT",
        "--description",
        "A flavor",
        "special",
    ]);
    assert_eq!((&flavor["enabled"], &flavor["service_profile_ids"]), (&json!(true), &json!([])));
    openstack(&["network", "flavor", "add", "profile", "special", profile["id"].as_str().unwrap()]);

    let router = shown(&["router", "create", "r1", "--flavor", "special"]);
    assert_eq!((&router["status"], &router["flavor_id"]), (&json!("ACTIVE"), &flavor["id"]));
    assert_eq!((&router["availability_zones"], &router["availability_zone_hints"]), (&json!([]), &json!([])));
    assert_eq!(
        shown(&["network", "flavor", "list"]),
        json!([{"ID": flavor["id"], "Name": "special", "Enabled": true, "Service Type": "L3_ROUTER_NAT",
                "Description": "A flavor"}])
    );
    assert_eq!(
        cloud.api.show("flavors", flavor["id"].as_str().unwrap())["service_profiles"],
        json!([profile["id"]])
    );
}

#[test]
fn a_member_chooses_a_flavor_once_and_makes_none() {
    let server = Server::builder(BARYON).config(PROVIDERS).start();
    let (member, [first, other]) =
        (server.api.member_of("demo"), ["telco.4g", "telco.5g"].map(|it| flavor(&server.api, it)));
    let router = member.create("routers", json!({"flavor_id": first.id()}));
    let switch =
        member.put(&format!("routers/{}", router.id()), json!({"router": {"flavor_id": other.id()}}));
    assert!(switch.status == 400 && switch.error_message().contains("flavor_id"), "{switch:?}");
    member.post("flavors", json!({"flavor": {"service_type": "L3_ROUTER_NAT"}})).expect(403);
}

#[test]
fn without_ovn_the_default_provider_is_linux() {
    let server = Server::builder(BARYON).start();
    let providers = server.api.get("service-providers").expect(200);
    assert_eq!(
        providers["service_providers"],
        json!([{"service_type": "L3_ROUTER_NAT", "name": "linux", "default": true}])
    );
}
