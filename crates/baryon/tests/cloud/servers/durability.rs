//! What was answered stays.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Mutex;
use std::thread;

use baryon_lab::{Api, Machine, Reply, Server, eventually, require_lab};
use serde_json::json;

use super::{NO_QUOTAS, VXLAN};
use crate::BARYON;

fn create_network(api: &Api) -> reqwest::Result<Reply> {
    Reply::to(api.request("POST", "networks").json(&json!({"network": {"description": "x".repeat(200)}})))
}

fn id_in(reply: Reply) -> String {
    reply.expect(201)["network"]["id"].as_str().unwrap().into()
}

fn networks(api: &Api) -> BTreeSet<String> {
    api.list("networks?fields=id").iter().map(|network| network.id().into()).collect()
}

#[test]
fn fifty_kills_under_load_lose_no_answered_write() {
    let server = Server::builder(BARYON).config(VXLAN).config(NO_QUOTAS).start();
    let answered = Mutex::new(BTreeSet::new());
    for round in 1..=50 {
        let goal = answered.lock().unwrap().len() + 1 + round % 7;
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    while let Ok(reply) = create_network(&server.api) {
                        answered.lock().unwrap().insert(id_in(reply));
                    }
                });
            }
            eventually("writes are answered", || answered.lock().unwrap().len() >= goal);
            server.kill();
        });
        server.start();
    }
    assert!(networks(&server.api).is_superset(&answered.into_inner().unwrap()));
}

#[test]
fn a_full_disk_fails_the_request_and_loses_nothing() {
    require_lab!();
    let machine = Machine::new("small");
    let disk = machine.directory().join("disk").display().to_string();
    machine.sh(&format!("mkdir {disk} && mount -t tmpfs -o size=1m disk {disk}"));
    let config = format!("{VXLAN}\n{NO_QUOTAS}\n[database]\nconnection = sqlite:///{disk}/baryon.db");
    let server = Server::builder(BARYON).config(&config).on(&machine, Ipv4Addr::LOCALHOST).start();

    let mut answered = BTreeSet::new();
    let refusal = loop {
        match create_network(&server.api).unwrap() {
            reply if reply.status == 201 => answered.insert(id_in(reply)),
            refusal => break refusal,
        };
    };
    assert_eq!(refusal.status, 503);
    assert!(refusal.error_message().contains("full"), "{refusal:?}");
    assert!(!answered.is_empty());
    assert_eq!(networks(&server.api), answered);

    machine.sh(&format!("mount -o remount,size=16m {disk}"));
    answered.insert(id_in(create_network(&server.api).unwrap()));
    server.restart();
    assert_eq!(networks(&server.api), answered);
}
