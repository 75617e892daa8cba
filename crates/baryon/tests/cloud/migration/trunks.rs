//! A guest moves with its subport.

use baryon_lab::{Cloud, CloudBuilder, Trial, VlanGuest, eventually, require_lab};
use serde_json::json;

use super::moving::Inbox;
use crate::trunks::{network, subport};

on_both_backends!(@ ovn, baryon_lab::Ovn, a_silent_subport_follows_its_parent_and_gets_what_it_missed);

#[test]
#[ignore = "takes minutes under another kernel"]
fn on_linux_bridges_a_silent_subport_follows_its_parent_and_gets_what_it_missed() {
    require_lab!();
    crate::full_kernel::run(|| {
        a_silent_subport_follows_its_parent_and_gets_what_it_missed(Cloud::builder(crate::BARYON));
    });
}

fn a_silent_subport_follows_its_parent_and_gets_what_it_missed(builder: CloudBuilder) {
    let mut trial = Trial::start(builder);
    let api = trial.cloud.api.clone();
    let red = network(&api, "10.1.0.0/24");
    let port = api.port(&red);
    let trunk =
        api.create("trunks", json!({"port_id": trial.vm.port.id(), "sub_ports": [subport(&port, 100)]}));
    let guest = VlanGuest::inside(&trial.vm.machine, 100, &api.await_active(&port));
    guest.sysctl("ipv6/conf/eth0/disable_ipv6", "1");
    guest.configure(24);
    // One is at the destination. Every bridge learns where the subport is, which then has no cause to speak again.
    let peers = [1, 2].map(|host| trial.cloud.boot(host, &red));
    let inboxes = [0, 1].map(|number| {
        let peer = &peers[number];
        peer.machine().ip(&format!("neighbour replace {} lladdr {} dev eth0", port.ip(), port.mac()));
        guest.machine().ip(&format!("neighbour replace {} lladdr {} dev eth0", peer.ip(), peer.port.mac()));
        peer.await_ping(port.ip());
        Inbox::between(peer, &guest, (port.ip(), 7000 + number as u16))
    });

    trial.migration().prepare("");
    let (tap, to) = (trial.open_destination(), trial.migration().to);
    eventually("the new tap has its gate", || to.sh("nft list tables").contains("baryon-arrival"));
    trial.cloud.wait_for_flows();
    let old_tap = trial.vm.pause();
    inboxes.iter().for_each(|inbox| inbox.send(0..20));
    std::thread::sleep(std::time::Duration::from_millis(200));
    trial.vm.resume(tap);
    inboxes.iter().for_each(|inbox| inbox.expect(0..20));
    drop(old_tap);
    // Bridges take an announcement within moments of the replay.
    std::thread::sleep(std::time::Duration::from_millis(500));
    for inbox in &inboxes {
        inbox.send(0..40);
        inbox.expect(0..40);
    }

    let migration = trial.migration();
    migration.activate();
    migration.finish();
    assert_eq!(api.await_active(&port)["binding:host_id"], migration.to.name());
    api.await_status("trunks", trunk.id(), "ACTIVE");
    peers.iter().for_each(|peer| peer.await_ping(port.ip()));
    assert!(!migration.from.has_link(&port.tap_name()));
}
