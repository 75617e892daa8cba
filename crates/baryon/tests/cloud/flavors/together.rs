//! An OVN router, a `linux` router and two external flavors, in one cloud.

use std::collections::BTreeSet;
use std::net::IpAddr;

use baryon_lab::{Guest, OUTSIDE_IP, Ovn, Resource, eventually, require_lab};
use serde_json::json;

use super::{Driver, PROVIDERS, flavor};
use crate::ovn::{await_northbound, cloud, northbound};
use crate::routers::{INTERNET, Site};

/// A router's site, with a port that has a floating IP.
struct Tenant<'a> {
    site: Site<'a>,
    port: Resource,
    floating: Resource,
}

#[test]
fn four_kinds_of_router_serve_one_cloud_and_each_provider_sees_only_its_own() {
    require_lab!("ovn-controller", "python3");
    let cloud = cloud().server_config(PROVIDERS).start();
    let (api, public) = (&cloud.api, cloud.public_network());
    let drivers = [Driver::new(&cloud, "4g"), Driver::new(&cloud, "5g")];
    let site = |flavor: Option<&Resource>| {
        Site::with(&cloud, &public, flavor.map_or(json!({}), |flavor| json!({"flavor_id": flavor.id()})))
    };
    let floating_ip = |port: &Resource| {
        api.create("floatingips", json!({"floating_network_id": public.id(), "port_id": port.id()}))
    };

    let [ovn, linux] = [site(None), site(Some(&flavor(api, "linux")))].map(|site| {
        let guest = site.boot(1);
        let _server = cloud.outside().serve_tcp(80);
        assert_eq!(guest.await_tcp(INTERNET, 80), site.gateway_ip());
        (Tenant { floating: floating_ip(&guest.port), port: guest.port.clone(), site }, guest)
    });
    let packets_cross = || {
        assert_reachable(&ovn, &linux);
        assert_reachable(&linux, &ovn);
    };
    packets_cross();

    let external = drivers.each_ref().map(|driver| {
        let site = site(Some(&driver.flavor));
        let port = api.port(&site.network);
        let floating = floating_ip(&port);
        driver.await_event("create floating_ip", &floating);
        Tenant { site, port, floating }
    });
    let others_are_absent = || {
        await_northbound(&cloud, ovn.0.floating.id(), true);
        await_northbound(&cloud, external[1].port.id(), true);
        let rows = northbound(&cloud);
        assert!(rows.contains(&format!("neutron-{}", ovn.0.site.router.id())));
        for Tenant { site, floating, .. } in external.iter().chain([&linux.0]) {
            let (router, address) = (site.router.id(), floating.text("floating_ip_address"));
            for trace in [&format!("neutron-{router}"), floating.id(), &format!("{address}\"")] {
                assert!(!rows.contains(trace), "{trace} is in {rows}");
            }
        }
    };
    others_are_absent();
    Ovn::kill(&cloud.controller, "nb");
    cloud.controller.sh(&format!("rm {}/nb.db", cloud.controller.directory().display()));
    Ovn::start_database(&cloud.controller, "nb");
    others_are_absent();
    cloud.wait_for_flows();
    packets_cross();

    // One floating IP goes from one driver to the other, and on to OVN.
    let moving = &external[0].floating;
    let move_to = |port: &Resource| api.update("floatingips", moving.id(), json!({"port_id": port.id()}));
    move_to(&api.port(&external[1].site.network));
    drivers[0].await_event("delete floating_ip", moving);
    drivers[1].await_event("create floating_ip", moving);
    api.delete("floatingips", ovn.0.floating.id());
    move_to(&ovn.0.port);
    drivers[1].await_event("delete floating_ip", moving);
    cloud.outside().await_ping(moving.text("floating_ip_address"));

    for (driver, Tenant { site, floating, .. }) in drivers.iter().zip(&external) {
        let own = [
            ("create router", &site.router),
            ("create interface", &site.router_port(&site.network)),
            ("create gateway", &site.router_port(&public)),
            ("create floating_ip", floating),
            ("create floating_ip", moving),
            ("delete floating_ip", moving),
        ];
        let own = own.map(|(what, resource)| format!("{what} {}", resource.id()));
        assert_eq!(driver.headlines(), BTreeSet::from(own));
    }
}

#[test]
fn a_linux_router_on_ovn_networks_moves_to_its_standby_when_its_host_dies() {
    require_lab!("ovn-controller");
    let cloud = cloud().server_config(PROVIDERS).start();
    let router = json!({"flavor_id": flavor(&cloud.api, "linux").id()});
    let site = Site::with(&cloud, &cloud.public_network(), router);
    let first = site.await_roles(1);
    let guest = site.boot(usize::from(first.name() == "host1"));
    let (_, floating) = site.floating_ip(Some(&guest));
    cloud.outside().await_ping(floating);
    cloud.api.await_active(&site.router_port(&site.network));

    cloud.server.kill();
    first.die();
    cloud.outside().await_ping(floating);
    guest.await_ping(INTERNET);

    cloud.server.start();
    eventually("the port is active on the standby", || {
        let port = site.router_port(&site.network);
        port["binding:host_id"] != first.name() && port["status"] == "ACTIVE"
    });
}

/// From the outside and from behind another kind of router, at its floating address.
fn assert_reachable((tenant, guest): &(Tenant, Guest), (other, visitor): &(Tenant, Guest)) {
    let address = |tenant: &Tenant| tenant.floating.text("floating_ip_address").parse::<IpAddr>().unwrap();
    let _server = guest.serve_tcp(22);
    assert_eq!(tenant.site.cloud.outside().await_tcp(address(tenant), 22), OUTSIDE_IP);
    eventually("the visitor is seen at its own", || visitor.tcp(address(tenant), 22) == Some(address(other)));
}
