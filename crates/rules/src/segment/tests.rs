use baryon_model::{IpAllocation, Port, Uuid};

use super::routed::is_routed;
use crate::testing::*;

#[test]
fn a_freed_vlan_is_given_out_again() {
    let config =
        "[ml2]\ntenant_network_types = vlan,vxlan\n[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1:7:8";
    let mut cloud = Cloud::with_config("linuxbridge", config);
    let new = |cloud: &mut Cloud| {
        let id = cloud.create("Network", json!({}));
        let (network, segment) = (&cloud.snapshot.networks[id.into()], |it: &baryon_model::Segment| {
            (it.network_type(), it.segmentation_id())
        });
        (id, json!([segment(&network.segments[0]), network.mtu]))
    };
    let [(first, a), (_, b), (_, c)] = [(); 3].map(|()| new(&mut cloud));
    assert_eq!(json!([a, b, c]), json!([[["vlan", 7], 1500], [["vlan", 8], 1500], [["vxlan", 1], 1450]]));
    cloud.run(delete("Network", first)).unwrap();
    assert_eq!(new(&mut cloud).1, a);
}

fn first_segment(cloud: &Cloud, network: Uuid) -> Uuid {
    cloud.snapshot.segments.by_network(network.into()).next().unwrap().id.0
}

/// A network with a segment in each rack, and on those the subnets `10.1.0.0/24` and `10.2.0.0/24`.
/// `host1` and `host2` are in the rack of their number.
fn routed_network(cloud: &mut Cloud) -> (Uuid, [Uuid; 2]) {
    let network = cloud
        .create("Network", json!({"provider:network_type": "vlan", "provider:physical_network": "rack1"}));
    let first = first_segment(cloud, network);
    let second = json!({"network_id": network, "network_type": "flat", "physical_network": "rack2"});
    let second = cloud.create("NetworkSegment", second);
    for (number, segment) in [(1, first), (2, second)] {
        cloud.host(&format!("host{number}"), json!({"linux_bridge": bridges(&format!("rack{number}"))}));
        let cidr = format!("10.{number}.0.0/24");
        cloud.create(
            "Subnet",
            json!({"network_id": network, "ip_version": 4, "cidr": cidr, "segment_id": segment}),
        );
    }
    (network, [first, second])
}

fn prefixes(port: &Port) -> Vec<String> {
    ips(port).iter().map(|ip| ip[..5].into()).collect()
}

#[test]
fn a_deferred_port_gets_its_address_from_its_hosts_segment_and_then_stays_there() {
    let mut cloud = Cloud::new("linuxbridge");
    let (network, [first, _]) = routed_network(&mut cloud);
    assert!(is_routed(&cloud.snapshot, network.into()));

    let port = cloud.new_port(network, json!({"device_owner": "compute:nova"}));
    assert_eq!((port.ip_allocation, ips(&port)), (IpAllocation::Deferred, vec![]));
    cloud.assert_refused(
        change(&port, json!({"binding:host_id": "host9"})),
        "Conflict HostNotConnectedToAnySegment",
    );
    let port = cloud.update_port(&port, json!({"binding:host_id": "host2"}));
    assert_eq!((prefixes(&port), bound_by(&port)), (vec!["10.2.".into()], vec!["linuxbridge"]));

    cloud.assert_refused(
        change(&port, json!({"binding:host_id": "host1"})),
        "Conflict HostNotCompatibleWithFixedIps",
    );
    cloud.assert_refused(
        json!({"EditBinding": [port.id, "host1", {"Create": {}}]}),
        "Conflict PortBindingError",
    );
    let both = json!({"fixed_ips": [{"ip_address": "10.1.0.9"}, {"ip_address": "10.2.0.9"}]});
    cloud.assert_refused(change(&port, both), "Invalid FixedIpsSubnetsNotOnSameSegment");

    let placed = cloud.bind(network, json!({}));
    assert_eq!((placed.ip_allocation, prefixes(&placed)), (IpAllocation::Immediate, vec!["10.1.".into()]));
    let slaac = json!({"network_id": network, "ip_version": 6, "cidr": "fd00:1::/64", "segment_id": first,
                       "ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"});
    cloud.create("Subnet", slaac);
    assert_eq!([placed, port].map(|it| cloud.port(it.id.0).fixed_ips.len()), [2, 1]);
}

#[test]
fn a_deferred_port_binds_to_a_routed_driver_and_takes_the_segment_that_its_driver_reaches() {
    let mut cloud = Cloud::new("routed,sriovnicswitch");
    let (network, _) = routed_network(&mut cloud);
    let sriov = json!({"device_mappings": {"rack1": ["ens1"]}});
    cloud.host("host1", json!({"routed": {"physnets": ["rack2"], "local_ips": []}, "sriov": sriov}));
    for (vnic_type, driver, prefix) in [("normal", "routed", "10.2."), ("direct", "sriovnicswitch", "10.1.")]
    {
        let port = cloud.new_port(network, json!({"binding:vnic_type": vnic_type}));
        let port = cloud.update_port(&port, json!({"binding:host_id": "host1"}));
        assert_eq!((bound_by(&port), prefixes(&port)), (vec![driver], vec![prefix.into()]));
    }
    assert_binding_failed(&cloud.bind(network, json!({"fixed_ips": []})), "needs l2 connectivity");
}

#[test]
fn segments_and_subnets_stay_consistent() {
    let mut cloud = Cloud::new("linuxbridge");
    let (routed, [first, second]) = routed_network(&mut cloud);
    let (plain, only) = cloud.network("10.0.0.0/24", json!({}));
    let subnet = |network: Uuid, segment: Option<Uuid>| {
        create(
            "Subnet",
            json!({"network_id": network, "ip_version": 4, "cidr": "10.9.0.0/24", "segment_id": segment}),
        )
    };
    cloud.assert_refused(subnet(routed, None), "Invalid SubnetsNotAllAssociatedWithSegments");
    cloud.assert_refused(subnet(plain, Some(first)), "Invalid NetworkIdsDontMatch");
    cloud.assert_refused(subnet(plain, Some(plain)), "NotFound SegmentNotFound");
    let taken = json!({"network_id": plain, "network_type": "flat", "physical_network": "rack2"});
    cloud.assert_refused(create("NetworkSegment", taken.clone()), "Conflict FlatNetworkInUse");

    cloud.assert_refused(delete("NetworkSegment", second), "Conflict SegmentInUse: subnet");
    let on_second = cloud.snapshot.subnets.by_segment(second.into()).next().unwrap().id.0;
    cloud.run(delete("Subnet", on_second)).unwrap();
    let port = cloud.bind(routed, json!({"binding:host_id": "host2", "fixed_ips": []}));
    cloud.assert_refused(delete("NetworkSegment", second), "Conflict SegmentInUse: is bound to it");
    cloud.run(delete("Port", port.id.0)).unwrap();
    cloud.run(delete("NetworkSegment", second)).unwrap();
    assert_eq!(
        json!(cloud.snapshot.networks[routed.into()].segments),
        json!([{"type": "vlan", "physnet": "rack1", "tag": 100}])
    );

    let own = first_segment(&cloud, plain);
    cloud.run(update("Subnet", only, json!({"segment_id": own}))).unwrap();
    let undo = update("Subnet", only, json!({"segment_id": null}));
    cloud.assert_refused(undo, "Invalid SubnetSegmentAssociationChangeNotAllowed");

    cloud.create("NetworkSegment", taken);
    cloud.run(delete("Network", plain)).unwrap();
    assert_eq!(cloud.snapshot.segments.len(), 1);
}
