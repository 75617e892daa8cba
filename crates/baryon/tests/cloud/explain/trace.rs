//! Faults are planted, and `trace` names each, to those who may know.

use baryon_lab::{Cloud, OUTSIDE_IP, Resource, require_lab};
use serde_json::json;

use super::{Run, await_named};
use crate::BARYON;

#[test]
fn names_what_stops_a_packet_and_its_advice_mends_that() {
    require_lab!();
    baryon_lab::require!("openstack");
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let api = &cloud.api;
    let (front, back, public) = (api.network("front"), api.network("back"), cloud.public_network());
    let (front_subnet, back_subnet) = (api.subnet(&front, "10.0.0.0/24"), api.subnet(&back, "10.0.1.0/24"));
    let group = api.group("database");
    let web = cloud.boot_with(0, &front, json!({"name": "web"}));
    let db = cloud.boot_with(0, &back, json!({"name": "db", "security_groups": [group.id()]}));
    let _service = db.serve_tcp(5432);
    let trace = |words: &str| Run::in_lab(&cloud, &format!("trace {words}"));
    let to_db = || trace("web db --tcp 5432");

    await_named("lacks a router", front_subnet.id(), to_db);
    let router = api.router("r1", &[&front_subnet]);
    await_named(&format!("no route to {} in router r1", db.ip()), "subnet or a route", to_db);
    api.add_interface(&router, &back_subnet);
    await_named("no ingress rule of group database", "--dst-port 5432", to_db);
    let advice =
        trace("web db --tcp 5432 --json").json()["request"].as_array().unwrap().last().unwrap()["advice"]
            .clone();
    cloud.server.openstack(advice.as_str().unwrap().strip_prefix("openstack ").unwrap());
    web.await_tcp(db.ip(), 5432);
    let passed = to_db();
    assert!(passed.code == 0 && passed.out.contains("of group database allows it"), "{passed:?}");

    await_named("send from 10.0.0.99", "--allowed-address", || trace("web db --tcp 5432 --source 10.0.0.99"));
    await_named("reachable from outside", "floating IP", || trace(&format!("{OUTSIDE_IP} web")));
    api.update("routers", router.id(), json!({"external_gateway_info": {"network_id": public.id()}}));
    await_named("keeps outsiders", "floating IP", || trace(&format!("{OUTSIDE_IP} web")));
    let floating = api.create("floatingips", json!({"floating_network_id": public.id()}));
    let to_floating = format!("{OUTSIDE_IP} {}", floating.text("floating_ip_address"));
    await_named("leads nowhere", floating.id(), || trace(&to_floating));
    api.update("routers", router.id(), json!({"admin_state_up": false}));
    await_named("router r1, which is administratively down", "--enable", to_db);

    for (words, cause) in
        [("web nobody", "nobody"), ("web ::1", "IP version"), ("web db --tcp 0", "1 to 65535")]
    {
        let run = trace(words);
        assert!(run.code == 2 && run.err.contains(cause), "{run:?}");
    }
}

#[test]
fn a_member_cannot_tell_another_projects_port_from_no_port() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).hosts(1).start();
    let shared = cloud.api.create("networks", json!({"name": "shared", "shared": true}));
    let subnet = cloud.api.subnet(&shared, "10.0.0.0/24");
    let me = cloud.api.member_of("me");
    let mine = cloud.plug(0, &me.port_with(&shared, json!({"name": "mine"})));
    cloud.api.await_active(&mine.port);
    let ask = |from: &str, to: &str| me.get(&format!("baryon/trace?from={from}&to={to}&port=22"));
    let questions = [("mine", "10.0.0.50"), ("mine", "10.9.9.9"), ("10.0.0.50", "mine"), ("mine", "theirs")];
    let answers = || questions.map(|(from, to)| ask(from, to).body);
    let before = answers();
    assert_eq!(before[0]["trace"]["verdict"], "left");

    let theirs = cloud.api.port_with(
        &shared,
        json!({"name": "theirs", "project_id": "other", "fixed_ips": [{"ip_address": "10.0.0.50"}]}),
    );
    let theirs = cloud.plug(0, &theirs);
    cloud.api.await_active(&theirs.port);
    cloud.api.router("operators", &[&subnet]);
    assert_eq!(answers(), before);
    assert_eq!((ask("mine", theirs.port.id()).status, ask(theirs.port.id(), "mine").status), (404, 404));
    let admins = cloud.api.get("baryon/trace?from=mine&to=theirs&port=22").expect(200);
    assert_eq!(admins["trace"]["verdict"], "dropped");

    // The network's owner may read the port, and still learns nothing of its groups' rules.
    let owner = cloud.api.member_of(shared.text("project_id"));
    let owners = || owner.get("baryon/trace?from=mine&to=theirs&port=22").expect(200);
    let before = owners();
    cloud.api.rule(&Resource(json!({"id": theirs.port["security_groups"][0]})), json!({"protocol": "tcp"}));
    assert_eq!((&before["trace"]["verdict"], &before), (&json!("left"), &owners()));
}
