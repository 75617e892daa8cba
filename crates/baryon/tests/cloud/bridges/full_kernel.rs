//! VLAN devices and the bridge family's connection tracking, which some kernels lack.
//!
//! Booting another kernel is slow, so one test holds several.

use baryon_lab::{Cloud, PHYSNET, require_lab};
use serde_json::json;

use super::{await_log, bridge_of};
use crate::{BARYON, groups};

#[test]
fn vlans_and_bridge_family_tracking_work() {
    require_lab!();
    crate::full_kernel::run(check);
}

fn check() {
    let cloud = Cloud::builder(BARYON).start();
    await_log(&cloud.hosts[0], "tracking=Bridge");
    guests_talk_over_a_vlan_and_its_tag_is_on_the_wire(&cloud);
    let bench = groups::Bench::new(&cloud, &[0, 0, 1]);
    groups::model::check(&bench, 2);
    groups::spoofing::check_addresses(&bench);
    groups::spoofing::check_roles_tags_and_fragments(&bench);
}

fn guests_talk_over_a_vlan_and_its_tag_is_on_the_wire(cloud: &Cloud) {
    let vlan = json!({"provider:network_type": "vlan", "provider:physical_network": PHYSNET, "provider:segmentation_id": 123});
    let network = cloud.api.create("networks", vlan);
    cloud.api.subnet(&network, "10.0.0.0/24");
    let [a, b] = [0, 1].map(|host| cloud.boot(host, &network));
    cloud.switches().sh(&format!(
        "nft 'add table bridge wire; add chain bridge wire seen {{ type filter hook forward priority 0; }}; \
              add rule bridge wire seen ether saddr {} vlan id 123 counter'",
        a.port.mac()
    ));
    a.await_ping(b.ip());
    let seen = cloud.switches().sh("nft list chain bridge wire seen");
    assert!(seen.contains("counter packets") && !seen.contains("packets 0 "), "{seen}");
    assert!(cloud.hosts[0].ip("link show eth1.123").contains(&bridge_of(&network)));
}
