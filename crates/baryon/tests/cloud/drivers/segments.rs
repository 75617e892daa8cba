//! Segments, and routed provider networks.

use baryon_lab::{Cloud, PHYSNET, Resource, require, require_lab};
use serde_json::json;

use super::{Site, assert_error, assert_refused, bound_by, bridges, provider_network};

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

fn prefixes(port: &Resource) -> Vec<String> {
    port.ips().iter().map(|ip| ip.to_string()[..5].into()).collect()
}

#[test]
fn a_deferred_port_gets_its_address_from_its_hosts_segment_and_then_stays_there() {
    let site = Site::new("linuxbridge");
    let (network, [first, _]) = routed_network(&site);
    assert_eq!(site.api.show("networks", network.id())["l2_adjacency"], false);

    let port = site.api.port_with(&network, json!({"device_owner": "compute:nova"}));
    assert_eq!((&port["ip_allocation"], port.ips().len()), (&json!("deferred"), 0));
    assert_error(
        site.change_port(&port, json!({"binding:host_id": "host9"})),
        409,
        "HostNotConnectedToAnySegment",
    );
    let port = site.api.update("ports", port.id(), json!({"binding:host_id": "host2"}));
    assert_eq!((prefixes(&port), bound_by(&port)), (vec!["10.2.".into()], vec!["linuxbridge"]));

    assert_error(
        site.change_port(&port, json!({"binding:host_id": "host1"})),
        409,
        "HostNotCompatibleWithFixedIps",
    );
    let reply =
        site.api.post(&format!("ports/{}/bindings", port.id()), json!({"binding": {"host": "host1"}}));
    assert_error(reply, 409, "PortBindingError");
    let both = json!({"fixed_ips": [{"ip_address": "10.1.0.9"}, {"ip_address": "10.2.0.9"}]});
    assert_error(site.change_port(&port, both), 400, "FixedIpsSubnetsNotOnSameSegment");

    let placed = site.bind(&network, json!({}));
    assert_eq!((&placed["ip_allocation"], prefixes(&placed)), (&json!("immediate"), vec!["10.1.".into()]));
    let slaac = json!({"segment_id": first.id(), "ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"});
    site.api.subnet_with(&network, "fd00:1::/64", slaac);
    assert_eq!([&placed, &port].map(|it| site.api.show("ports", it.id()).ips().len()), [2, 1]);
}

#[test]
fn a_deferred_port_binds_to_a_routed_driver_and_takes_the_segment_that_its_driver_reaches() {
    let site = Site::new("routed,sriovnicswitch");
    let (network, _) = routed_network(&site);
    let sriov = json!({"device_mappings": {"rack1": ["ens1"]}});
    site.host("host1", json!({"routed": {"physnets": ["rack2"], "local_ips": []}, "sriov": sriov}));
    for (vnic_type, driver, prefix) in [("normal", "routed", "10.2."), ("direct", "sriovnicswitch", "10.1.")]
    {
        let port = site.api.port_with(&network, json!({"binding:vnic_type": vnic_type}));
        let port = site.api.update("ports", port.id(), json!({"binding:host_id": "host1"}));
        assert_eq!((bound_by(&port), prefixes(&port)), (vec![driver], vec![prefix.into()]));
    }
    assert_refused(&site.api, &site.bind(&network, json!({"fixed_ips": []})), "needs l2 connectivity");
}

#[test]
fn segments_and_subnets_stay_consistent() {
    let site = Site::new("linuxbridge");
    let (api, (routed, [first, second])) = (&site.api, routed_network(&site));
    let subnet = |network: &Resource, segment: Option<&str>| {
        let subnet = json!({"network_id": network.id(), "ip_version": 4, "cidr": "10.9.0.0/24", "segment_id": segment});
        api.post("subnets", json!({"subnet": subnet}))
    };
    let delete = |segment: &Resource| api.call("DELETE", &format!("segments/{}", segment.id()), json!(null));
    let plain = site.network("vxlan", None);
    assert_error(subnet(&routed, None), 400, "SubnetsNotAllAssociatedWithSegments");
    assert_error(subnet(&plain, Some(first.id())), 400, "NetworkIdsDontMatch");
    assert_error(subnet(&plain, Some(plain.id())), 404, "SegmentNotFound");
    let taken = json!({"network_id": plain.id(), "network_type": "flat", "physical_network": "rack2"});
    assert_error(api.post("segments", json!({"segment": taken})), 409, "FlatNetworkInUse");
    assert!(api.member_of("admin").list("segments").is_empty());

    assert_error(delete(&second), 409, "SegmentInUse");
    api.delete("subnets", api.list(&format!("subnets?segment_id={}", second.id()))[0].id());
    let port = site.bind(&routed, json!({"binding:host_id": "host2", "fixed_ips": []}));
    assert_error(delete(&second), 409, "SegmentInUse");
    api.delete("ports", port.id());
    delete(&second).expect(204);
    assert_eq!(api.show("networks", routed.id())["provider:physical_network"], "rack1");

    let (own, only) =
        (api.list("segments?network_type=vxlan").remove(0), api.list("subnets?cidr=10.0.0.0/24").remove(0));
    assert_error(delete(&own), 409, "SegmentInUse");
    api.update("subnets", only.id(), json!({"segment_id": own.id()}));
    let reply = api.put(&format!("subnets/{}", only.id()), json!({"subnet": {"segment_id": null}}));
    assert_error(reply, 400, "SubnetSegmentAssociationChangeNotAllowed");

    api.create("segments", taken);
    api.delete("networks", plain.id());
    assert_eq!(api.list("segments").len(), 1);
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
