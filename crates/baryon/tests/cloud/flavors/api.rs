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
fn each_misuse_of_a_flavor_is_refused_with_its_cause() {
    let server = Server::builder(BARYON).config(PROVIDERS).start();
    let api = &server.api;
    let refusal = |method, path: &str, body| {
        let reply = api.call(method, path, body);
        format!("{} {}: {}", reply.status, reply.error_type(), reply.error_message())
    };
    let new_router = |flavor: &str| refusal("POST", "routers", json!({"router": {"flavor_id": flavor}}));
    let (used, disabled) = (flavor(api, "telco.4g"), flavor(api, "telco.5g"));
    api.update("flavors", disabled.id(), json!({"enabled": false}));
    let empty = api.create("flavors", json!({"service_type": "L3_ROUTER_NAT"}));
    let router = api.create("routers", json!({"flavor_id": used.id()}));
    let (used_path, profile) =
        (format!("flavors/{}", used.id()), used["service_profiles"][0].as_str().unwrap());
    let switch = json!({"router": {"flavor_id": disabled.id()}});

    for (said, start, cause) in [
        (new_router(disabled.id()), "409 FlavorDisabled", "is disabled"),
        (new_router(empty.id()), "404 FlavorServiceProfileBindingNotFound", "has no service profile"),
        (new_router(router.id()), "404 FlavorNotFound", router.id()),
        (
            refusal("POST", "service_profiles", json!({"service_profile": {"driver": "telco.6g"}})),
            "404 ServiceProfileDriverNotFound",
            "telco.6g",
        ),
        (refusal("PUT", &format!("routers/{}", router.id()), switch), "400", "flavor_id"),
        (refusal("DELETE", &used_path, Value::Null), "409 FlavorInUse", router.id()),
        (
            refusal("DELETE", &format!("service_profiles/{profile}"), Value::Null),
            "409 ServiceProfileInUse",
            used.id(),
        ),
    ] {
        assert!(said.starts_with(start) && said.contains(cause), "{said}, for {start}");
    }
    assert_eq!(api.list("routers").len(), 1);

    let member = api.member_of("demo");
    member.create("routers", json!({"flavor_id": used.id()}));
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
