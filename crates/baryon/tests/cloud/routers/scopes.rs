//! Address scopes.

use std::net::IpAddr;

use baryon_lab::{Api, CloudBuilder, OUTSIDE_IP, PHYSNET, Resource, eventually};
use serde_json::json;

use super::Site;

on_both_backends!(nothing_is_translated_within_a_scope);

fn nothing_is_translated_within_a_scope(builder: CloudBuilder) {
    let cloud = builder.hosts(1).start();
    let (api, outside) = (&cloud.api, cloud.outside());
    let [world, island] = [(); 2].map(|()| api.create("address-scopes", json!({"ip_version": 4})));
    let public = api.create(
        "networks",
        json!({"router:external": true, "provider:network_type": "flat", "provider:physical_network": PHYSNET}),
    );
    scoped_subnet(api, &public, &world, "203.0.113.0/24");
    let site = Site::with(&cloud, &public, json!({}));
    let [routed, sibling, stranger] =
        [(&world, "10.1.0.0/24"), (&world, "10.2.0.0/24"), (&island, "10.3.0.0/24")].map(|(scope, cidr)| {
            let network = api.network("scoped");
            api.add_interface(&site.router, &scoped_subnet(api, &network, scope, cidr));
            site.boot_on(0, &network)
        });
    let unscoped = site.boot(0);
    outside.ip(&format!("route add 10.0.0.0/8 via {}", site.gateway_ip()));
    let _services = [outside, &routed, &sibling, &stranger, &unscoped].map(|it| it.serve_tcp(80));

    assert_eq!(routed.await_tcp(OUTSIDE_IP, 80), routed.ip());
    assert_eq!(outside.await_tcp(routed.ip(), 80), IpAddr::from(OUTSIDE_IP));
    assert_eq!(routed.await_tcp(sibling.ip(), 80), routed.ip());
    for guest in [&stranger, &unscoped] {
        assert_eq!(guest.await_tcp(OUTSIDE_IP, 80), site.gateway_ip());
    }
    let (_, floating) = site.floating_ip(Some(&stranger));
    outside.await_tcp(floating, 80);

    // OVN's routers do not keep scopes apart, so the answer to this would come back untranslated.
    if cloud.backend.name() == "ovn" {
        return;
    }
    routed.await_tcp(floating, 80);
    for (from, to) in
        [(&routed, &stranger), (&stranger, &routed), (&unscoped, &routed), (&stranger, &unscoped)]
    {
        assert_eq!(from.tcp(to.ip(), 80), None, "from {} to {}", from.ip(), to.ip());
    }
    assert_eq!(outside.tcp(unscoped.ip(), 80), None);

    site.update_router(json!({"external_gateway_info": {"network_id": public.id(), "enable_snat": false}}));
    eventually("without SNAT only a floating IP leads out of a scope", || {
        unscoped.tcp(OUTSIDE_IP, 80).is_none()
    });
    assert_eq!(stranger.await_tcp(OUTSIDE_IP, 80), floating);
    assert_eq!(outside.tcp(stranger.ip(), 80), None);
    assert_eq!(routed.await_tcp(OUTSIDE_IP, 80), routed.ip());
}

fn scoped_subnet(api: &Api, network: &Resource, scope: &Resource, cidr: &str) -> Resource {
    let pool = json!({"name": "pool", "prefixes": [cidr], "address_scope_id": scope.id()});
    api.subnet_with(network, cidr, json!({"subnetpool_id": api.create("subnetpools", pool).id()}))
}
