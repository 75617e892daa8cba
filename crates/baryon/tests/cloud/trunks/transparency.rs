//! `vlan_transparent` and `qinq` networks.

use baryon_host_kernel::{Direction, Sniffer};
use baryon_lab::{Cloud, CloudBuilder, PHYSNET, Resource, VlanGuest, eventually, require_lab};
use serde_json::json;

use crate::groups::{Bench, model, spoofing};
use crate::{BARYON, full_kernel};

const TAG: u16 = 5;

on_both_backends!(tags_cross_a_transparent_network_and_port_security_holds_inside_them);

mod physical {
    use super::qinq_puts_the_guests_tag_inside_a_service_tag;
    on_both_backends!(@ ovn, baryon_lab::Ovn, qinq_puts_the_guests_tag_inside_a_service_tag);
}

fn tags_cross_a_transparent_network_and_port_security_holds_inside_them(builder: CloudBuilder) {
    let cloud = builder.start();
    check_passage(&cloud, &transparent(&cloud));
    spoofing::check_addresses(&Bench::on(&cloud, &[0, 0], &transparent(&cloud), Some(TAG)));
}

#[test]
fn on_linux_bridges_no_role_hides_in_a_tag() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let bench = Bench::on(&cloud, &[0, 0, 1], &transparent(&cloud), Some(TAG));
    model::check(&bench, 2);
    spoofing::check_roles_tags_and_fragments(&bench);
}

#[test]
#[ignore = "takes minutes under another kernel"]
fn on_linux_bridges_qinq_works_and_the_bridge_family_looks_inside_tags() {
    require_lab!();
    full_kernel::run(|| {
        let cloud = Cloud::builder(BARYON).start();
        check_qinq(&cloud);
        let bench = Bench::on(&cloud, &[0, 0], &transparent(&cloud), Some(TAG));
        spoofing::check_addresses(&bench);
        spoofing::check_roles_tags_and_fragments(&bench);
    });
}

fn qinq_puts_the_guests_tag_inside_a_service_tag(builder: CloudBuilder) {
    check_qinq(&builder.start());
}

fn transparent(cloud: &Cloud) -> Resource {
    cloud.api.create("networks", json!({"vlan_transparent": true}))
}

fn check_qinq(cloud: &Cloud) {
    let network = json!({"qinq": true, "provider:network_type": "vlan", "provider:physical_network": PHYSNET,
                         "provider:segmentation_id": 123});
    let switches = cloud.switches();
    let cable = switches.link_index("host1-eth1").unwrap();
    let mut sniffer = switches.enter(|| Sniffer::open(cable, Direction::In)).unwrap();
    check_passage(cloud, &cloud.api.create("networks", network));
    let mut seen = false;
    sniffer.drain(|it| seen |= it.frame()[12..].starts_with(&[0x88, 0xa8, 0, 123, 0x81, 0, 0, TAG as u8]));
    assert!(seen, "no frame had both tags");
}

/// Between two hosts, with each port's own addresses inside the tag.
fn check_passage(cloud: &Cloud, network: &Resource) {
    let api = &cloud.api;
    api.subnet_with(network, "10.0.0.0/24", json!({"enable_dhcp": false}));
    let web = api.group("web");
    api.rule(&web, json!({"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}));
    let carriers =
        [0, 1].map(|host| cloud.plug(host, &api.port_with(network, json!({"security_groups": [web.id()]}))));
    let [client, server] = carriers.each_ref().map(|carrier| {
        let guest = VlanGuest::inside(carrier, TAG, &api.await_active(&carrier.port));
        guest.configure(24);
        guest
    });
    let _services = [80, 81].map(|port| server.serve_tcp(port));
    assert_eq!(client.await_tcp(server.ip(), 80), client.ip());
    assert_eq!(client.tcp(server.ip(), 81), None);
    api.rule(&web, json!({"protocol": "tcp", "port_range_min": 81, "port_range_max": 81}));
    eventually("a rule lets it in", || client.tcp(server.ip(), 81).is_some());
}
