//! Guests keep their network through restarts, and get it back after damage.

use std::io::{BufRead, BufReader};
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use baryon_lab::{Cloud, Host, WAIT_TIMEOUT, eventually, require_lab};

use super::{bridge_of, guest, network, vxlan_of};
use crate::BARYON;

#[test]
fn restarting_the_agent_loses_no_packet_with_the_server_up_or_down() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let network = network(&cloud, "vxlan");
    let [a, b] = [0, 1].map(|host| guest(&cloud, host, &network));
    let _echo = b.serve_udp_with(7, |datagram, _| datagram.into());
    a.await_ping(b.ip());
    let socket = a.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap();
    socket.connect((b.ip(), 7)).unwrap();
    socket.set_read_timeout(Some(WAIT_TIMEOUT / 4)).unwrap();

    let done = AtomicBool::new(false);
    let ping = || {
        for number in (0u32..).take_while(|_| !done.load(Ordering::Relaxed)) {
            let mut echo = [0; 4];
            socket.send(&number.to_be_bytes()).unwrap();
            socket.recv(&mut echo).unwrap_or_else(|_| panic!("ping {number} was lost"));
            assert_eq!(echo, number.to_be_bytes());
            thread::sleep(Duration::from_micros(500));
        }
    };
    let restart = || {
        cloud.hosts.iter().for_each(|host| until_logged(host, "is wired", || host.restart_agent()));
        cloud.server.kill();
        cloud.hosts.iter().for_each(|host| until_logged(host, "no plan", || host.restart_agent()));
        until_logged(&cloud.hosts[0], "is wired", || {
            until_logged(&cloud.hosts[1], "is wired", || cloud.server.start())
        });
    };
    thread::scope(|scope| {
        scope.spawn(ping);
        let restarted = scope.spawn(restart).join();
        done.store(true, Ordering::Relaxed);
        restarted.unwrap();
    });
    assert_eq!(cloud.api.show("ports", a.port.id())["status"], "ACTIVE");
    assert!(cloud.hosts.iter().all(|host| !host.agent_log().contains("cannot reuse")));
}

fn until_logged(host: &Host, text: &str, action: impl FnOnce()) {
    let count = || host.agent_log().matches(text).count();
    let before = count();
    action();
    eventually(&format!("the agent logs '{text}' again"), || count() > before);
}

#[test]
fn a_connection_through_a_closed_group_outlives_the_agent() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    let closed = cloud
        .api
        .port_with(&network, serde_json::json!({"security_groups": [cloud.api.group("closed").id()]}));
    let open = cloud.api.port_with(&network, serde_json::json!({"port_security_enabled": false}));
    let [client, server] = [closed, open].map(|port| cloud.plug(0, &port));
    [&client, &server].iter().for_each(|guest| guest.configure(24));
    let listener = server.enter(|| std::net::TcpListener::bind("0.0.0.0:80")).unwrap();
    let stream = baryon_lab::wait_for("the client connects", || client.connect(server.ip(), 80).ok());
    let (accepted, _) = listener.accept().unwrap();

    until_logged(host, "is wired", || host.restart_agent());
    // The server speaks first, so only the state from before can let this in.
    std::io::Write::write_all(&mut &accepted, b"still here\n").unwrap();
    assert_eq!(BufReader::new(stream).lines().next().unwrap().unwrap(), "still here");
}

#[test]
fn what_is_broken_by_hand_comes_back() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).start();
    let (host, network) = (&cloud.hosts[0], network(&cloud, "vxlan"));
    let [a, b] = [0, 1].map(|host| guest(&cloud, host, &network));
    let (bridge, vxlan, tap) = (bridge_of(&network), vxlan_of(&network), a.port.tap_name());
    for damage in [
        format!("link delete {bridge}"),
        format!("link delete {vxlan}"),
        format!("link set {bridge} down"),
        format!("link set {tap} nomaster"),
    ] {
        host.ip(&damage);
        a.sh("ip neighbour flush all");
        a.await_ping(b.ip());
    }

    // A hard reboot makes a new tap of the same name.
    a.unplug();
    a.make_tap(1450);
    a.configure(24);
    a.await_ping(b.ip());

    // Without the elements, which nft lists in no fixed order.
    let rules = || {
        host.sh("nft --terse list table bridge baryon || true; nft --terse list table inet baryon || true")
            .len()
    };
    let before = rules();
    for damage in ["flush ruleset", "flush chain bridge baryon from_guest"] {
        host.sh(&format!("nft {damage}"));
        eventually("the rules are back", || rules() == before);
    }
    a.await_ping(b.ip());
}
