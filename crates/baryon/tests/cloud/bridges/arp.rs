//! Which ARP requests cross a VXLAN network's tunnels.

use std::net::IpAddr;
use std::time::Duration;

use baryon_lab::{Cloud, Guest, Host, eventually, require_lab};
use serde_json::json;

use super::{guest, network};
use crate::BARYON;
use crate::wire::Wire;

fn answers_for(host: &Host, ip: IpAddr) -> bool {
    host.ip(&format!("neighbour show {ip}")).contains("PERMANENT")
}

/// Whether `witness` hears the request with which `asker` finds the address.
fn is_flooded(asker: &Guest, ip: IpAddr, witness: &Guest) -> bool {
    let (wire, IpAddr::V4(target)) = (Wire::on(witness, "eth0"), ip) else { unreachable!() };
    asker.machine().ip("neighbour flush all");
    asker.await_ping(ip);
    let is_request = |frame: &[u8]| {
        frame.starts_with(&[0xff; 6]) && frame[12..14] == [8, 6] && frame[38..42] == target.octets()
    };
    wire.find(Duration::from_millis(300), is_request).is_some()
}

#[test]
fn a_known_port_is_answered_for_and_an_address_that_moves_is_not() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(3).start();
    let (api, network, here) = (&cloud.api, network(&cloud, "vxlan"), &cloud.hosts[0]);
    let [asker, first, second] = [0, 1, 2].map(|host| guest(&cloud, host, &network));
    eventually("the host knows both", || answers_for(here, first.ip()) && answers_for(here, second.ip()));
    assert!(!answers_for(here, asker.ip()));
    assert!(!is_flooded(&asker, first.ip(), &second));

    // As with VRRP, the second takes the first one's address over.
    let pairs = json!({"allowed_address_pairs": [{"ip_address": first.ip()}]});
    api.update("ports", second.port.id(), pairs);
    eventually("the host no longer answers", || !answers_for(here, first.ip()));
    assert!(is_flooded(&asker, first.ip(), &second));
    first.machine().ip("address flush dev eth0");
    second.machine().ip(&format!("address add {}/24 dev eth0", first.ip()));
    eventually("the asker follows a gratuitous ARP", || {
        second.succeeds(&format!("busybox arping -U -c 1 -w 1 -I eth0 {}", first.ip()));
        asker.machine().ip(&format!("neighbour show {}", first.ip())).contains(second.port.mac())
    });
    asker.await_ping(first.ip());

    // A host that does not answer asks the others, and only the owner replies.
    here.add_agent_config("[vxlan]\narp_responder = false");
    here.restart_agent();
    eventually("the host has forgotten", || !answers_for(here, second.ip()));
    let (tunnel, baryon_model::Mac(mac)) = (Wire::on(&asker, "eth0"), second.port.mac().parse().unwrap());
    assert!(is_flooded(&asker, second.ip(), &first));
    let replies = tunnel
        .drain()
        .into_iter()
        .filter(|frame| frame[12..14] == [8, 6] && frame[21] == 2 && frame[0..6] != frame[6..12]);
    assert_eq!(replies.filter(|frame| frame[6..12] == mac).count(), 1);
}
