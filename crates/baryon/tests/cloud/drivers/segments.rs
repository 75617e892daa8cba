//! Segments, and routed provider networks.

use baryon_lab::{Cloud, PHYSNET, Resource, require, require_lab};
use serde_json::json;

use super::{Site, bridges, provider_network};

/// A network with a segment in each rack, and on those the subnets `10.1.0.0/24` and `10.2.0.0/24`.
/// `host1` and `host2` are in the rack of their number.
pub fn routed_network(site: &Site) -> (Resource, [Resource; 2]) {
    let network = provider_network(&site.api, "vlan", Some("rack1"));
    let first = site.api.list(&format!("segments?network_id={}", network.id())).remove(0);
    let second = site.api.create(
        "segments",
        json!({"network_id": network.id(), "network_type": "flat", "physical_network": "rack2"}),
    );
    for (number, segment) in [(1, &first), (2, &second)] {
        site.host(&format!("host{number}"), json!({"linux_bridge": bridges(&format!("rack{number}"))}));
        site.api.subnet_with(&network, &format!("10.{number}.0.0/24"), json!({"segment_id": segment.id()}));
    }
    (network, [first, second])
}

#[test]
fn a_guest_reaches_another_segment_through_its_gateway() {
    require_lab!();
    let cloud = Cloud::builder(crate::BARYON).hosts(1).start();
    let (api, network) = (&cloud.api, provider_network(&cloud.api, "flat", Some(PHYSNET)));
    let near = api.list(&format!("segments?network_id={}", network.id())).remove(0);
    api.update("networks", network.id(), json!({"mtu": 1450}));
    let far = api.create("segments", json!({"network_id": network.id(), "network_type": "vxlan"}));
    let own = api.subnet_with(&network, "10.1.0.0/24", json!({"segment_id": near.id()}));
    api.subnet_with(&network, "10.2.0.0/24", json!({"segment_id": far.id()}));
    // A router outside the cloud, with something on the other segment that it does not answer ARP for here.
    let router = cloud.outside();
    router.ip("address add 10.1.0.1/24 dev eth1\naddress add 10.2.0.9/32 dev lo");
    router.sysctl("ipv4/conf/eth1/arp_ignore", "1");

    cloud.boot_with(0, &network, json!({"fixed_ips": [{"subnet_id": own.id()}]})).await_ping("10.2.0.9");
}

#[test]
fn a_routed_network_says_so_and_only_admins_see_its_segments() {
    let site = Site::new("linuxbridge");
    let (network, _) = routed_network(&site);
    assert_eq!(site.api.show("networks", network.id())["l2_adjacency"], false);
    assert_eq!([&site.api, &site.api.member_of("admin")].map(|api| api.list("segments").len()), [2, 0]);
}

#[test]
fn the_client_manages_segments() {
    require!("openstack");
    let site = Site::new("linuxbridge");
    let network = provider_network(&site.api, "vlan", Some("rack1"));
    let create = "network segment create --network-type vlan --physical-network rack2 --segment 2016 second -f value -c id";
    let id = site.server.openstack(&format!("{create} --network {}", network.id()));
    let segment = site.api.show("segments", &id);
    assert_eq!((&segment["name"], &segment["segmentation_id"]), (&json!("second"), &json!(2016)));
}
