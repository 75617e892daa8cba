use std::io::{Read, Write};

use baryon_lab::{CONTROLLER_IP, CloudBuilder, Guest, eventually, wait_for};
use serde_json::json;

use super::{service_port, simple_network};

on_both_backends!(
    guests_resolve_the_names_of_their_own_network,
    other_names_go_to_the_hosts_resolver_and_long_answers_over_tcp
);

fn nslookup(guest: &Guest, words: &str) -> String {
    guest.sh(&format!("busybox timeout 2 busybox nslookup {words} 2>&1 || true"))
}

#[track_caller]
fn await_answer(guest: &Guest, words: &str, wanted: &str) {
    eventually(&format!("nslookup {words} says {wanted}"), || nslookup(guest, words).contains(wanted));
}

fn guests_resolve_the_names_of_their_own_network(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).server_config("[DEFAULT]\ndns_domain = cloud.example.").start();
    let networks = [simple_network(&cloud), simple_network(&cloud)];
    let port_at = |network, ip: &str| {
        cloud.api.port_with(network, json!({"dns_name": "db", "fixed_ips": [{"ip_address": ip}]}))
    };
    let (db, _) = (port_at(&networks[0], "10.0.0.100"), port_at(&networks[1], "10.0.0.200"));
    let [guest, stranger] = networks.each_ref().map(|network| cloud.boot(0, network));

    await_answer(&guest, "-type=a db.cloud.example", "Address: 10.0.0.100\n");
    await_answer(&stranger, "-type=a db.cloud.example", "Address: 10.0.0.200\n");
    await_answer(&guest, "10.0.0.100", "name = db.cloud.example");

    cloud.api.update("ports", db.id(), json!({"dns_name": "archive"}));
    await_answer(&guest, "-type=a archive.cloud.example", "Address: 10.0.0.100\n");
    assert!(!nslookup(&guest, "-type=a db.cloud.example").contains("10.0.0.100"));
}

/// An answer with `count` copies of the address 198.51.100.7.
fn answer(query: &[u8], count: u8) -> Vec<u8> {
    let record = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 198, 51, 100, 7];
    [&query[..2], &[0x81, 0x80, 0, 1, 0, count, 0, 0, 0, 0], &query[12..], &record.repeat(count.into())]
        .concat()
}

fn other_names_go_to_the_hosts_resolver_and_long_answers_over_tcp(cloud: CloudBuilder) {
    let cloud = cloud.hosts(1).start();
    let network = simple_network(&cloud);
    let guest = cloud.boot(0, &network);
    await_answer(&guest, "-type=a example.org", "REFUSED");

    let size = |query: &[u8]| if query[13..].starts_with(b"long") { 200 } else { 1 };
    let _udp = cloud.controller.serve_udp_with(53, move |query, _| answer(query, size(query)));
    let _tcp = cloud.controller.serve_tcp_with(53, move |mut stream| {
        let query = read_message(&mut stream);
        write_message(&mut stream, &answer(&query, size(&query)));
    });
    // The first resolver is down.
    cloud.hosts[0]
        .sh(&format!("printf 'nameserver 127.0.0.1\\nnameserver {CONTROLLER_IP}\\n' >/etc/resolv.conf"));
    await_answer(&guest, "-type=a example.org", "Address: 198.51.100.7");

    let (server, query) =
        (service_port(&cloud, &network).ip(), b"id\x01\0\0\x01\0\0\0\0\0\0\x04long\x03org\0\0\x01\0\x01");
    let truncated = wait_for("an answer", || guest.exchange(server, 53, query).ok());
    assert!(truncated[2] & 2 != 0, "{truncated:x?}");
    let mut stream = wait_for("a connection", || guest.connect(server, 53).ok());
    write_message(&mut stream, query);
    assert_eq!(read_message(&mut stream), answer(query, 200));
}

fn read_message(stream: &mut impl Read) -> Vec<u8> {
    let mut length = [0; 2];
    stream.read_exact(&mut length).unwrap();
    let mut message = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut message).unwrap();
    message
}

fn write_message(stream: &mut impl Write, message: &[u8]) {
    stream.write_all(&[&(message.len() as u16).to_be_bytes(), message].concat()).unwrap();
}
