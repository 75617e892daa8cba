//! `baryon vif`, with a real tap.

use std::io::{Read, Write};

use baryon_lab::{Cloud, eventually, require_lab};
use serde_json::json;

use super::{bridge_of, guest, network};
use crate::BARYON;
use crate::frames::Station;

#[test]
fn plug_makes_a_working_tap_and_unplug_removes_it_however_often_they_run() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    let (port, peer) = (cloud.api.port_with(&network, json!({"name": "web"})), guest(&cloud, 1, &network));
    let vif = |host, words: &str| cloud.vif(host, words).output().unwrap();
    let complaint = |host, words| String::from_utf8(vif(host, words).stderr).unwrap();
    assert!(complaint(host, "plug nonesuch").contains("there is no port nonesuch"));
    assert!(complaint(host, "plug web").contains("add --bind"));

    for _ in 0..2 {
        let plugged = vif(host, "plug web --bind --wait 60");
        assert_eq!(String::from_utf8_lossy(&plugged.stdout).trim(), port.tap_name(), "{plugged:?}");
    }
    assert!(complaint(&cloud.hosts[1], "plug web --bind").contains("is bound to host1"));
    assert!(host.ip(&format!("link show {}", port.tap_name())).contains("mtu 1450"));

    let mut tap = host.open_tap(&port.tap_name());
    let (own, other) = (Station::ipv4(&port), Station::ipv4(&peer.port));
    eventually("the other host's guest answers ARP", || {
        tap.write_all(&own.arp(1, other)).unwrap();
        let mut frame = [0; 2048];
        std::iter::from_fn(|| tap.read(&mut frame).ok().map(|_| frame))
            .any(|frame| frame.starts_with(&other.arp(2, own)))
    });
    drop(tap);

    for _ in 0..2 {
        assert!(vif(host, &format!("unplug {} --unbind", port.id())).status.success());
    }
    assert!(!host.has_link(&port.tap_name()));
    assert_eq!(cloud.api.show("ports", port.id())["binding:host_id"], "");
    eventually("the bridge is gone", || !host.has_link(&bridge_of(&network)));
}
