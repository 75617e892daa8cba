//! Connections, as rules and members come and go.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use baryon_lab::{Cloud, CloudBuilder, Guest, Resource, eventually, require_lab, wait_for};
use serde_json::{Value, json};

on_both_backends!(
    removing_a_rule_or_a_member_ends_the_connections_that_it_allowed,
    networks_with_the_same_addresses_share_no_connection_state,
    a_remote_group_includes_its_members_address_pairs,
);

fn network(cloud: &Cloud) -> Resource {
    let network = cloud.api.network("web");
    cloud.api.subnet_with(&network, "10.0.0.0/16", json!({"enable_dhcp": false}));
    network
}

fn guest(cloud: &Cloud, network: &Resource, group: &Resource, ip: &str) -> Guest {
    let port = json!({"security_groups": [group.id()], "fixed_ips": [{"ip_address": ip}]});
    let guest = cloud.plug(0, &cloud.api.port_with(network, port));
    guest.configure(16);
    cloud.api.await_active(&guest.port);
    guest
}

fn tcp_from(group: &Resource, port: u16) -> Value {
    json!({"protocol": "tcp", "port_range_min": port, "port_range_max": port, "remote_group_id": group.id()})
}

fn carries(mut from: &TcpStream, mut to: &TcpStream, patience: Duration) -> bool {
    to.set_read_timeout(Some(patience)).unwrap();
    from.write_all(b"?").is_ok() && to.read(&mut [0]).is_ok_and(|count| count == 1)
}

fn removing_a_rule_or_a_member_ends_the_connections_that_it_allowed(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).start();
    let (api, network) = (&cloud.api, network(&cloud));
    let [clients, servers, others] = ["clients", "servers", "others"].map(|name| api.group(name));
    let rule = api.rule(&servers, tcp_from(&clients, 80));
    api.rule(&servers, tcp_from(&clients, 81));
    // Both may send anything, and the client takes anything: only the server's ingress rules stand between them.
    for group in [&clients, &others] {
        api.rule(group, json!({}));
    }
    let (client, server) =
        (guest(&cloud, &network, &clients, "10.0.0.10"), guest(&cloud, &network, &servers, "10.0.0.20"));
    let listeners = [80, 81].map(|port| server.enter(|| TcpListener::bind(("0.0.0.0", port))).unwrap());
    let [by_rule, by_member] = [0, 1].map(|n| {
        let near = wait_for("the client connects", || client.connect(server.ip(), 80 + n as u16).ok());
        (near, listeners[n].accept().unwrap().0)
    });
    let assert_ended = |(near, far): &(TcpStream, TcpStream), port| {
        eventually("new connections fail", || client.connect(server.ip(), port).is_err());
        eventually("the client's data stops", || !carries(near, far, Duration::from_millis(300)));
        assert!(!carries(far, near, Duration::from_millis(300)), "the server's data still arrives");
    };

    api.delete("security-group-rules", rule.id());
    assert_ended(&by_rule, 80);
    assert!(
        carries(&by_member.1, &by_member.0, baryon_lab::WAIT_TIMEOUT),
        "the other rule's connection goes on"
    );
    api.update("ports", client.port.id(), json!({"security_groups": [others.id()]}));
    assert_ended(&by_member, 81);
}

fn networks_with_the_same_addresses_share_no_connection_state(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).start();
    let [closed, open] = ["closed", "open"].map(|name| cloud.api.group(name));
    cloud.api.rule(&open, json!({}));
    let [red, blue] = [(); 2].map(|()| {
        let network = network(&cloud);
        let guests =
            [guest(&cloud, &network, &closed, "10.0.0.10"), guest(&cloud, &network, &open, "10.0.0.20")];
        guests[0].await_ping(guests[1].ip());
        guests.map(|guest| {
            let socket = guest.enter(|| UdpSocket::bind("0.0.0.0:5000")).unwrap();
            socket.set_read_timeout(Some(Duration::from_millis(500))).unwrap();
            (socket, guest)
        })
    });
    let arrives = |(from, _): &(UdpSocket, Guest), (to, guest): &(UdpSocket, Guest)| {
        from.send_to(b"?", (guest.ip(), 5000)).unwrap();
        to.recv(&mut [0]).is_ok()
    };
    eventually("red's exchange works", || arrives(&red[0], &red[1]) && arrives(&red[1], &red[0]));
    assert!(!arrives(&blue[1], &blue[0]), "it passed as a reply to the other network's datagram");
}

fn a_remote_group_includes_its_members_address_pairs(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).start();
    let (api, network) = (&cloud.api, network(&cloud));
    let [clients, servers, others] = ["clients", "servers", "others"].map(|name| api.group(name));
    api.rule(&servers, tcp_from(&clients, 80));
    let (client, server) =
        (guest(&cloud, &network, &clients, "10.0.0.10"), guest(&cloud, &network, &servers, "10.0.0.20"));
    let _service = server.serve_tcp(80);
    client.sh("ip address flush dev eth0; ip address add 10.0.9.9/16 dev eth0");

    for prefix in ["10.0.9.0/24", "0.0.0.0/0"] {
        let pairs = json!([{"ip_address": prefix}]);
        api.update(
            "ports",
            client.port.id(),
            json!({"security_groups": [clients.id()], "allowed_address_pairs": pairs}),
        );
        assert_eq!(client.await_tcp(server.ip(), 80).to_string(), "10.0.9.9");
        api.update("ports", client.port.id(), json!({"security_groups": [others.id()]}));
        eventually("the pair has left with its port", || client.tcp(server.ip(), 80).is_none());
    }
}

#[test]
fn a_new_member_of_a_large_group_rewrites_no_chain() {
    require_lab!();
    let cloud = Cloud::builder(crate::BARYON).hosts(1).server_config("[quotas]\nquota_port = -1").start();
    let (host, network, group) = (&cloud.hosts[0], network(&cloud), cloud.api.group("large"));
    cloud.api.rule(&group, tcp_from(&group, 80));
    let _local = guest(&cloud, &network, &group, "10.0.200.1");
    let member = json!({"network_id": network.id(), "security_groups": [group.id()]});
    let has = |port: &Value| {
        let ip = port["fixed_ips"][0]["ip_address"].as_str().unwrap();
        eventually("the host knows the member", || {
            host.succeeds(&format!("nft list ruleset | grep -qwF {ip}"))
        });
    };
    has(&cloud.api.post("ports", json!({"ports": vec![&member; 999]})).expect(201)["ports"][998]);

    // Handles are never used twice, so a rule that was written again shows.
    let chains =
        || host.sh("for family in bridge inet; do nft --handle --terse list table $family baryon; done");
    let before = chains();
    has(&cloud.api.create("ports", member));
    assert_eq!(chains(), before);
}

#[test]
fn many_ipv6_addresses_and_mapped_prefixes_do_not_upset_the_firewall() {
    require_lab!();
    let cloud = Cloud::builder(crate::BARYON).hosts(1).start();
    let (network, group) = (network(&cloud), cloud.api.group("odd"));
    let ipv6 = cloud.api.subnet_with(&network, "fd00::/64", json!({"enable_dhcp": false}));
    cloud.api.rule(&group, json!({"ethertype": "IPv6", "remote_ip_prefix": "::ffff:0:0/96"}));
    let port = json!({
        "security_groups": [group.id()],
        "fixed_ips": vec![json!({"subnet_id": ipv6.id()}); 100],
        "allowed_address_pairs": [{"ip_address": "::ffff:10.0.0.1"}],
    });
    let crowded = cloud.plug(0, &cloud.api.port_with(&network, port));
    cloud.api.await_active(&crowded.port);

    cloud.hosts[0].restart_agent();
    cloud.api.rule(&group, json!({"protocol": "icmp"}));
    let [a, b] = ["10.0.0.5", "10.0.0.6"].map(|ip| guest(&cloud, &network, &group, ip));
    a.await_ping(b.ip());
}
