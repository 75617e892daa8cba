//! What holds between a guest on a Linux bridge and one on OVN.

use baryon_lab::{Cloud, CloudBuilder, Convertible, Ovn, Stalled, eventually, require_lab};
use serde_json::json;

use crate::routers::Site;
use crate::wire::Wire;
use crate::{BARYON, groups};

/// The first host is OVN's.
pub fn mixed_cloud(builder: CloudBuilder) -> Cloud {
    let cloud = builder.backend(Convertible).start();
    cloud.begin_conversion();
    cloud.convert_host(0);
    cloud
}

#[test]
fn packets_agree_with_a_model_of_random_groups() {
    require_lab!("ovn-controller");
    let cloud = mixed_cloud(Cloud::builder(BARYON));
    // As in that test on OVN alone.
    Ovn::appctl(&cloud.hosts[0], "upcall/disable-megaflows");
    groups::model::check(&groups::Bench::new(&cloud, &[0, 0, 1, 1]), 6);
}

#[test]
fn ipv6_broadcasts_a_moving_address_and_either_router_serve_both_kinds() {
    require_lab!("ovn-controller");
    let cloud = mixed_cloud(Cloud::builder(BARYON));
    let (api, site) = (&cloud.api, Site::new(&cloud));
    let slaac = json!({"ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"});
    api.add_interface(&site.router, &api.subnet_with(&site.network, "fd00:1::/64", slaac));
    let guests = [0, 1].map(|host| site.boot(host));
    let [on_ovn, bridged] = &guests;
    let trace = api.get(&format!("baryon/trace?from={}&to={}", on_ovn.port.id(), bridged.ip())).expect(200);
    assert!(
        trace.to_string().contains("A gateway passes it") && trace["trace"]["verdict"] == "delivered",
        "{trace}"
    );
    for (one, other) in [(on_ovn, bridged), (bridged, on_ovn)] {
        [other.ip(), other.ipv6()].iter().for_each(|ip| one.await_ping(ip));
        eventually("it has its default route", || {
            one.machine().ip("route show table all").contains("default via fe80")
        });
        let wire = Wire::on(other, "eth0");
        one.succeeds("busybox ping -c 1 -W 1 10.0.0.255");
        wire.expect("a broadcast", |frame| frame.get(30..34) == Some(&[10, 0, 0, 255]));
    }

    let shared = api.port(&site.network);
    let floating =
        api.create("floatingips", json!({"floating_network_id": site.public.id(), "port_id": shared.id()}));
    for guest in &guests {
        api.update("ports", guest.port.id(), json!({"allowed_address_pairs": [{"ip_address": shared.ip()}]}));
    }
    for provider in ["linux", "ovn"] {
        cloud.baryon(&format!("convert routers --to {provider} {}", site.router.id()));
        for holder in &guests {
            holder.await_ping(baryon_lab::OUTSIDE_IP);
            holder.await_ping("fd00:1::1");
            assert!(holder.machine().ip("route show table all").contains("default via fe80"));
            holder.machine().ip(&format!("address add {}/32 dev eth0", shared.ip()));
            eventually("the floating IP follows the shared address", || {
                holder.succeeds(&format!("busybox arping -U -c 1 -w 1 -I eth0 {}", shared.ip()));
                cloud.outside().pings(floating.text("floating_ip_address"))
            });
            holder.machine().ip(&format!("address delete {}/32 dev eth0", shared.ip()));
        }
    }
}

#[test]
fn ovn_has_a_floating_ip_before_it_runs_the_router() {
    require_lab!("ovn-controller");
    let cloud = mixed_cloud(Cloud::builder(BARYON));
    let (api, site) = (&cloud.api, Site::new(&cloud));
    let guest = site.boot(0);
    let floating = api
        .create("floatingips", json!({"floating_network_id": site.public.id(), "port_id": guest.port.id()}));
    let (ip, router) = (floating.text("floating_ip_address"), format!("baryon/routers/{}", site.router.id()));
    let provider = || api.get(&format!("{router}/diagnosis")).expect(200)["diagnosis"]["provider"].clone();

    let stalled = Stalled::northd(&cloud);
    assert!(api.put(&format!("{router}/provider"), json!({"provider": "ovn"})).status < 300);
    eventually("OVN has the rule", || cloud.controller.sh("ovn-nbctl list nat").contains(ip));
    assert_eq!(provider(), "linux");
    drop(stalled);
    eventually("the router has moved", || provider() == "ovn");
    let _service = cloud.outside().serve_tcp(80);
    assert_eq!(guest.await_tcp(baryon_lab::OUTSIDE_IP, 80).to_string(), ip);
}

#[test]
fn a_tap_on_ovn_that_goes_down_is_raised_again() {
    require_lab!("ovn-controller");
    let cloud = mixed_cloud(Cloud::builder(BARYON));
    let network = crate::trunks::network(&cloud.api, "10.0.0.0/24");
    let [guest, peer] = [0, 1].map(|host| cloud.boot(host, &network));
    cloud.hosts[0].ip(&format!("link set {} down", guest.port.tap_name()));
    guest.await_ping(peer.ip());
}
