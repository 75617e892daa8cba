//! What the server has answered, it has.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use baryon_lab::{Machine, Reply, Server, require_lab};
use serde_json::json;

use super::{assert_refused, serve};
use crate::BARYON;

#[test]
fn fifty_kills_under_load_lose_no_answered_write() {
    let server = serve("[quotas]\nquota_address_group = -1");
    let mut random = fastrand::Rng::with_seed(9);
    let mut answered = BTreeSet::new();
    let write_until_killed = || {
        let request = || server.api.request("POST", "address-groups").json(&json!({"address_group": {}}));
        let replies = std::iter::from_fn(|| Reply::to(request()).ok());
        Vec::from_iter(
            replies.map(|reply| reply.expect(201)["address_group"]["id"].as_str().unwrap().to_owned()),
        )
    };
    for _ in 0..50 {
        thread::scope(|scope| {
            let writers = Vec::from_iter((0..4).map(|_| scope.spawn(write_until_killed)));
            answered.insert(server.api.create("address-groups", json!({})).id().to_owned());
            thread::sleep(Duration::from_micros(random.u64(..30_000)));
            server.kill();
            answered.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
        });
        server.start();
    }
    let stored =
        BTreeSet::from_iter(server.api.list("address-groups?fields=id").iter().map(|it| it.id().to_owned()));
    assert!(answered.len() > 100, "only {} writes were answered", answered.len());
    assert_eq!(Vec::from_iter(answered.difference(&stored)), Vec::<&String>::new());
}

#[test]
fn a_full_disk_fails_the_request_and_loses_nothing() {
    require_lab!();
    let machine = Machine::new("small");
    let server = Server::builder(BARYON).on(&machine, [127, 0, 0, 1].into()).start();
    let api = &server.api;
    api.network("before");
    machine.sh("mount -o remount,size=8m /run; cat /dev/zero >/run/ballast 2>/dev/null || true");

    let attempts = (0..90).map(|_| api.post("networks", json!({"network": {"name": "during"}})));
    let (stored, refusal) = attempts.enumerate().find(|(_, reply)| reply.status != 201).expect("a refusal");
    assert_refused(refusal, 503, "ServiceUnavailable", "full");
    assert_eq!(api.list("networks").len(), 1 + stored);

    machine.sh("rm /run/ballast");
    api.network("after");
    server.restart();
    assert_eq!(api.list("networks").len(), 2 + stored);
}

#[test]
fn the_last_of_a_disk_is_kept_for_deletions_and_the_health_check_says_so() {
    require_lab!();
    let machine = Machine::new("small");
    let server = Server::builder(BARYON).on(&machine, [127, 0, 0, 1].into()).start();
    let (api, network) = (&server.api, server.api.network("before"));
    api.subnet(&network, "10.0.0.0/24");
    machine.sh("mount -o remount,size=8m /run; cat /dev/zero >/run/ballast 2>/dev/null || true; truncate -s -512K /run/ballast");

    assert_refused(api.post("networks", json!({"network": {}})), 503, "ServiceUnavailable", "nearly full");
    assert_refused(api.get("/healthcheck"), 503, "ServiceUnavailable", "full");
    api.delete("networks", network.id());
    machine.sh("rm /run/ballast");
    api.get("/healthcheck").expect(200);
}

#[test]
fn a_small_change_to_a_large_record_takes_little_history() {
    let server = serve("");
    let addresses = Vec::from_iter((0..9999).map(|n| format!("10.{}.{}.0/24", n / 256, n % 256)));
    let group = server.api.create("address-groups", json!({"addresses": addresses}));
    (0..20).for_each(|turn| {
        drop(server.api.update("address-groups", group.id(), json!({"name": turn.to_string()})))
    });
    let path = format!("address-groups/{}/add_addresses", group.id());
    server.api.put(&path, json!({"addresses": ["192.0.2.0/24"]})).expect(200);

    let history = server.api.get(&format!("/v2.0/baryon/history/{}", group.id())).expect(200);
    assert_eq!(
        history["history"][21]["changes"],
        json!([{"field": "addresses", "before": [], "after": ["192.0.2.0/24"]}])
    );
    let database = rusqlite::Connection::open(server.state_path().join("baryon.db")).unwrap();
    let large = "SELECT COUNT(*) FROM baryon_history WHERE LENGTH(body) > 1000";
    assert_eq!(database.query_row(large, [], |row| row.get(0)), Ok(1));
}
