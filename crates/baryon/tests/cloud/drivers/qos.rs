//! Rate limits and DSCP marks, with real packets.

use std::net::{IpAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use baryon_lab::{Cloud, CloudBuilder, Guest, Machine, PHYSNET, Resource, Routed, eventually, require_lab};
use serde_json::json;

use super::{policy, provider_network};
use crate::BARYON;
use crate::conversion::mixed::mixed_cloud;
use crate::wire::Wire;

pub const KBPS: u64 = 400;
/// More than any back end's bucket holds at that rate.
const BURST_BYTES: u64 = 200_000;

on_both_backends!(rules_hold);

fn rules_hold(builder: CloudBuilder) {
    let cloud = builder.hosts(1).start();
    let network = cloud.api.network("paced");
    check(&cloud, &network, [0, 0], |_| {});
}

#[test]
fn rules_hold_on_the_routed_back_end() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).backend(Routed).hosts(1).start();
    check(&cloud, &provider_network(&cloud.api, "flat", Some(PHYSNET)), [0, 0], |_| {});
}

#[test]
fn rules_hold_between_ovn_and_a_linux_bridge() {
    require_lab!("ovn-controller");
    let cloud = mixed_cloud(Cloud::builder(BARYON));
    for hosts in [[0, 1], [1, 0]] {
        check(&cloud, &cloud.api.network("paced"), hosts, |_| {});
    }
}

#[test]
fn rules_hold_through_a_port_bridge() {
    require_lab!("ovn-northd", "ovn-controller", "ovs-vswitchd");
    let cloud = Cloud::builder(BARYON).backend(baryon_lab::Ovn).hosts(1).start();
    check(&cloud, &cloud.api.network("paced"), [0, 0], |guest| {
        // By hand, because `baryon vif` plugs only real taps, and a lab's guest has a veth.
        let (tap, id) = (guest.port.tap_name(), guest.port.id());
        cloud.hosts[0].sh(&format!(
            "ovs-vsctl del-port {tap}
             ovs-vsctl add-br pbr -- set bridge pbr datapath_type=$(ovs-vsctl get bridge br-int datapath_type) \
                -- add-port pbr {tap} -- add-port pbr pbp -- set interface pbp type=patch options:peer=ipb \
                -- add-port br-int ipb -- set interface ipb type=patch options:peer=pbp external_ids:iface-id={id}"
        ));
    });
}

#[test]
fn a_packet_rate_holds_in_its_own_direction() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (api, network) = (&cloud.api, cloud.api.network("paced"));
    api.subnet(&network, "10.0.0.0/24");
    let [paced, peer] = [(); 2].map(|()| cloud.boot(0, &network));
    paced.await_ping(peer.ip());
    let is_limited = |from: &Guest, to: &Guest| {
        // The link counts them, since no reader would keep up.
        let received = || to.sh("awk '/eth0/ { print $3 }' /proc/net/dev").trim().parse::<u128>().unwrap();
        let socket = from.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap();
        // The last attempt may have emptied the bucket.
        sleep(Duration::from_secs(1));
        let (start, before) = (Instant::now(), received());
        (0..10_000).for_each(|_| drop(socket.send_to(&[0], (to.ip(), 9))));
        // The bucket, a packet for each millisecond, and a few that are no part of this.
        let arrived = received() - before;
        (500..=1010 + start.elapsed().as_millis()).contains(&arrived)
    };
    let gold = policy(api, &[("packet_rate_limit", json!({"max_kpps": 1, "max_burst_kpps": 1}))]);
    api.update("ports", paced.port.id(), json!({"qos_policy_id": gold.id()}));
    eventually("only what it sends is limited", || is_limited(&paced, &peer) && !is_limited(&peer, &paced));

    let limits = format!("qos/policies/{}/packet_rate_limit_rules", gold.id());
    api.update(&limits, api.list(&limits)[0].id(), json!({"direction": "ingress", "max_burst_kpps": 0}));
    eventually("only what it receives is", || !is_limited(&paced, &peer) && is_limited(&peer, &paced));
}

fn check(cloud: &Cloud, network: &Resource, hosts: [usize; 2], replug: impl Fn(&Guest)) {
    let api = &cloud.api;
    api.subnet(network, "10.0.0.0/24");
    api.subnet_with(network, "fd00:1::/64", json!({"enable_dhcp": false}));
    let [paced, peer] = hosts.map(|host| cloud.boot(host, network));
    replug(&paced);
    [&paced, &peer].into_iter().for_each(|guest| guest.configure(24));
    paced.await_ping(peer.ip());
    paced.await_ping(peer.ipv6());

    let gold = policy(
        api,
        &[("bandwidth_limit", json!({"max_kbps": KBPS})), ("dscp_marking", json!({"dscp_mark": 26}))],
    );
    api.update("ports", paced.port.id(), json!({"qos_policy_id": gold.id()}));
    eventually("its packets are marked", || marks(&paced, &peer) == [26, 26]);
    assert_eq!(marks(&peer, &paced), [0, 0]);
    eventually("what it sends is limited", || is_limited(&paced, &peer));
    eventually("what it receives is not", || !is_limited(&peer, &paced));

    let limits = format!("qos/policies/{}/bandwidth_limit_rules", gold.id());
    api.update(&limits, api.list(&limits)[0].id(), json!({"direction": "ingress"}));
    eventually("what it sends is free again", || !is_limited(&paced, &peer));
    eventually("what it receives is limited", || is_limited(&peer, &paced));

    // A port's own policy takes the place of its network's, and the peer now has that.
    api.update("ports", paced.port.id(), json!({"qos_policy_id": policy(api, &[]).id()}));
    api.update("networks", network.id(), json!({"qos_policy_id": gold.id()}));
    eventually("the marks have changed sides", || {
        marks(&paced, &peer) == [0, 0] && marks(&peer, &paced) == [26, 26]
    });
    eventually("it receives freely", || !is_limited(&peer, &paced));
}

/// The DSCP of an IPv4 and of an IPv6 datagram, as they arrive.
fn marks(from: &Guest, to: &Guest) -> [u8; 2] {
    [(to.ip(), 7), (to.ipv6(), 8)].map(|address| mark(from, address, to))
}

pub fn mark(from: &Machine, (ip, port): (IpAddr, u16), to: &Machine) -> u8 {
    const TEXT: &[u8] = b"marked?";
    let link = if to.has_link("eth0") { "eth0" } else { "eth1" };
    let (wire, _echo) = (Wire::on(to, link), to.serve_udp(port));
    // An answer also shows that the checksums are still right.
    eventually("the datagram is answered", || from.exchange(ip, port, TEXT).is_ok());
    let frame =
        wire.expect("the datagram", |frame| frame.ends_with(TEXT) && (frame[12] == 8) == ip.is_ipv4());
    if ip.is_ipv4() { frame[15] >> 2 } else { (u16::from_be_bytes([frame[14], frame[15]]) >> 6) as u8 & 63 }
}

fn is_limited(from: &Guest, to: &Guest) -> bool {
    is_limited_at(from, to.ip(), to)
}

/// Offers far more than the limit, and says whether some arrived, but no more than it allows.
pub fn is_limited_at(from: &Machine, ip: IpAddr, to: &Machine) -> bool {
    let arrived = Arc::new(AtomicU64::new(0));
    let count = arrived.clone();
    let _sink = to.serve_udp_with(9, move |datagram, _| {
        count.fetch_add(datagram.len() as u64, Ordering::Relaxed);
        Vec::new()
    });
    let (socket, start) = (from.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap(), Instant::now());
    for _ in 0..100 {
        (0..10).for_each(|_| drop(socket.send_to(&[0; 1200], (ip, 9))));
        sleep(Duration::from_millis(2));
    }
    let (arrived, allowed) =
        (arrived.load(Ordering::Relaxed), BURST_BYTES + start.elapsed().as_millis() as u64 * KBPS / 8);
    (1..=allowed).contains(&arrived)
}
