//! A router with two gateways, each with an upstream router of its own.

use std::collections::BTreeSet;
use std::net::{IpAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::{Cloud, Guest, OUTSIDE_IP, Resource, WAIT_TIMEOUT, eventually, require_lab};
use serde_json::json;

use super::cloud;
use crate::routers::{INTERNET, Site};

const SECOND_UPSTREAM: &str = "172.31.0.1";
const BFD_PORT: u16 = 3784;

/// Gives the router a gateway on another external network, and returns that network and the gateway's address.
fn add_gateway(site: &Site) -> (Resource, IpAddr) {
    let (cloud, api) = (site.cloud, &site.cloud.api);
    // A second name for the same wire, since a physical network has one flat network.
    for host in &cloud.hosts {
        host.sh("mappings=$(ovs-vsctl get open . external_ids:ovn-bridge-mappings | tr -d '\"')
                 ovs-vsctl set open . external_ids:ovn-bridge-mappings=$mappings,second:${mappings##*:}");
    }
    cloud.outside().ip(&format!("address add {SECOND_UPSTREAM}/24 dev eth1"));
    let flat = json!({"router:external": true, "provider:network_type": "flat", "provider:physical_network": "second"});
    let network = api.create("networks", flat);
    api.subnet_with(&network, "172.31.0.0/24", json!({"enable_dhcp": false}));
    let gateways = json!({"router": {"external_gateways": [{"network_id": network.id()}]}});
    api.put(&format!("routers/{}/add_external_gateways", site.router.id()), gateways).expect(200);
    let ip = site.router_port(&network).ip();
    (network, ip)
}

fn start() -> Cloud {
    cloud().hosts(1).server_config("[ml2_type_flat]\nflat_networks = *").start()
}

/// As what the outside sees each of 16 connections. Absent for one that failed.
fn sources(guest: &Guest) -> BTreeSet<Option<IpAddr>> {
    (0..16).map(|_| guest.tcp(INTERNET, 80)).collect()
}

#[test]
fn each_gateway_translates_what_leaves_by_it_and_carries_its_own_floating_ips() {
    require_lab!("ovn-controller");
    let cloud = start();
    let (site, outside) = (Site::new(&cloud), cloud.outside());
    let (guest, (second, second_ip)) = (site.boot(0), add_gateway(&site));
    let _services = (outside.serve_tcp(80), guest.serve_tcp(22));
    eventually("the second gateway is in use", || guest.tcp(SECOND_UPSTREAM, 80) == Some(second_ip));
    assert_eq!(guest.await_tcp(OUTSIDE_IP, 80), site.gateway_ip());
    assert_eq!(sources(&guest), [Some(site.gateway_ip())].into());

    let floating = json!({"floating_network_id": second.id(), "port_id": guest.port.id()});
    let floating: IpAddr =
        cloud.api.create("floatingips", floating).text("floating_ip_address").parse().unwrap();
    outside.await_tcp(floating, 22);
    eventually("the guest leaves as its floating IP", || sources(&guest) == [Some(floating)].into());
}

#[test]
fn ecmp_spreads_connections_over_the_gateways_whose_next_hops_answer_bfd() {
    require_lab!("ovn-controller");
    let cloud = start();
    let (site, outside) = (Site::new(&cloud), cloud.outside());
    let (guest, (_, second_ip)) = (site.boot(0), add_gateway(&site));
    let _service = outside.serve_tcp(80);
    site.update_router(json!({"enable_default_route_ecmp": true}));
    eventually("both gateways are used", || {
        sources(&guest) == [Some(site.gateway_ip()), Some(second_ip)].into()
    });

    site.update_router(json!({"enable_default_route_bfd": true}));
    let socket = outside.enter(|| UdpSocket::bind((SECOND_UPSTREAM, BFD_PORT))).unwrap();
    socket.set_ttl(255).unwrap();
    socket.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let deadline = Instant::now() + 2 * WAIT_TIMEOUT;
        let (socket, is_done) = (&socket, &is_done);
        scope.spawn(move || {
            while !is_done.load(Relaxed) && Instant::now() < deadline {
                answer_bfd(socket);
            }
        });
        eventually("only the gateway whose next hop answers is used", || {
            sources(&guest) == [Some(second_ip)].into()
        });
        is_done.store(true, Relaxed);
    });
}

/// Answers one control packet of RFC 5880, with a state that is ahead of the sender's.
fn answer_bfd(socket: &UdpSocket) {
    const DOWN: u8 = 1 << 6;
    const INIT: u8 = 2 << 6;
    const UP: u8 = 3 << 6;
    let mut packet = [0; 24];
    let Ok((_, sender)) = socket.recv_from(&mut packet) else { return };
    packet[1] = if packet[1] & UP == DOWN { INIT } else { UP };
    // The sender's discriminator is returned to it, and serves as ours too.
    packet.copy_within(4..8, 8);
    socket.send_to(&packet, (sender.ip(), BFD_PORT)).unwrap();
}
