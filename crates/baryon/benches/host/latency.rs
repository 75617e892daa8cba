//! How soon a host follows a change, in milliseconds.

use std::net::{Ipv4Addr, UdpSocket};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use baryon_lab::{Resource, WAIT_TIMEOUT, eventually};
use serde_json::json;

use crate::site::{PORT, Site, make_tap};

/// As at a boot: the port is bound well before the hypervisor makes its tap.
pub fn tap_to_active(site: &Site, network: &Resource) -> f64 {
    let port = site.cloud.api.port_with(network, json!({"binding:host_id": site.host().name()}));
    eventually("the agent knows the port", || site.host().agent_log().contains(port.id()));
    time(|| make_tap(site.host(), &port), || is_active(site, &port))
}

/// Includes a change of the firewall.
pub fn binding_to_active(site: &Site) -> f64 {
    let port = site.cloud.api.port(&site.network);
    make_tap(site.host(), &port);
    let binding = json!({"binding:host_id": site.host().name()});
    time(|| drop(site.cloud.api.update("ports", port.id(), binding)), || is_active(site, &port))
}

/// The stranger sends from an address that a new member, on no host, is about to get.
pub fn new_member(site: &Site) -> f64 {
    static NEXT: AtomicU32 = AtomicU32::new(Ipv4Addr::new(10, 0, 240, 1).to_bits());
    let address = Ipv4Addr::from_bits(NEXT.fetch_add(1, Ordering::Relaxed));
    site.stranger.sh(&format!("ip address add {address}/16 dev eth0"));
    let sender = site.stranger.enter(|| UdpSocket::bind((address, 0))).expect("a socket");
    let receiver = site.server.enter(|| UdpSocket::bind(("0.0.0.0", PORT))).expect("a socket");
    receiver.set_nonblocking(true).expect("a socket that does not block");
    let member = json!({"security_groups": [site.friends.id()], "fixed_ips": [{"ip_address": address}]});
    let arrives =
        || sender.send_to(b"?", (site.server.ip(), PORT)).and_then(|_| receiver.recv(&mut [0])).is_ok();
    time(|| drop(site.cloud.api.port_with(&site.network, member)), arrives)
}

fn is_active(site: &Site, port: &Resource) -> bool {
    site.cloud.api.show("ports", port.id())["status"] == "ACTIVE"
}

fn time(change: impl FnOnce(), mut done: impl FnMut() -> bool) -> f64 {
    let start = Instant::now();
    change();
    while !done() {
        assert!(start.elapsed() < WAIT_TIMEOUT, "the host did not follow");
        sleep(Duration::from_micros(500));
    }
    start.elapsed().as_secs_f64() * 1e3
}
