//! What is carried, what is refused, and what the store holds afterwards.

use baryon_lab::{FakeAgent, eventually};
use serde_json::json;

use super::{Target, altered, each, serve};
use crate::api::tenant::Tenant;

#[test]
fn one_of_everything_arrives_whole_and_verify_sees_a_later_change() {
    let (source, target) = (serve(), Target::new());
    let tenant = Tenant::populate(&source.api);
    let (url, port) = (source.url(), tenant.id("ports"));
    source.api.update("ports", port, json!({"binding:host_id": "host", "device_owner": "compute:nova"}));
    source.api.put(&format!("ports/{port}/tags"), json!({"tags": ["a", "ü"]})).expect(200);
    source.api.put("quotas/owner", json!({"quota": {"port": 1, "force": true}})).expect(200);
    target.import(&url, "--final");
    assert_eq!(target.import(&url, "--verify")["admin"]["differences"], json!([]));

    target.0.start();
    for (route, sample) in
        tenant.samples.iter().filter(|(route, _)| !["agents", "baryon/credentials"].contains(route))
    {
        let path = format!("{}/{}", sample.collection, sample.id);
        let [before, after] = [&source, &target.0].map(|server| server.api.get(&path).expect(200));
        assert_eq!(before, after, "{route}");
    }
    target.0.terminate();

    source.api.update("ports", port, json!({"name": "new"}));
    target.assert_refused(&url, "--verify", &format!("port {port}: name is \"new\" in Neutron"));
}

#[test]
fn a_second_run_fetches_only_what_changed_and_drops_what_went() {
    let (source, target) = (serve(), Target::new());
    let network = source.api.network("blue");
    let ports = Vec::from_iter((0..40).map(|_| source.api.port(&network)));
    let first = target.import(&source.url(), "")["fetched"].as_u64().unwrap();
    let idle = target.import(&source.url(), "")["fetched"].as_u64().unwrap();
    assert!(first - idle >= 40, "{first} and then {idle}");

    source.api.update("ports", ports[0].id(), json!({"name": "renamed"}));
    source.api.delete("ports", ports[1].id());
    assert_eq!(target.import(&source.url(), "--final")["fetched"], idle + 1);
    target.import(&source.url(), "--verify");
    assert_eq!(target.count("ports"), 39);
}

#[test]
fn a_store_that_holds_anything_but_an_import_is_refused() {
    let (source, target) = (serve(), Target::new());
    source.api.network("theirs");
    target.import(&source.url(), "--final");
    target.0.start();
    eventually("it is adopted", || target.0.log().contains("is now Baryon's"));
    target.assert_refused(&source.url(), "", "an import that a server has adopted");
    target.0.api.network("new");
    target.0.terminate();
    target.assert_refused(&source.url(), "", "an earlier import, which has been changed since");
    assert_eq!(target.count("networks"), 2);

    source.terminate();
    target.0.start();
    Target(source).assert_refused(&target.0.url(), "", "the store holds a cloud");
}

#[test]
fn whatever_cannot_be_carried_is_named_and_nothing_is_stored() {
    let (source, target) = (serve(), Target::new());
    let _agent = FakeAgent::register(&source.api, "host", [192, 0, 2, 1].into());
    let (network, router) = (source.api.network("blue"), source.api.router("edge", &[]));
    let port = source.api.port_with(&network, json!({"binding:host_id": "host"}));
    let neutron = altered(&source, |asked, reply| {
        each(reply, "routers").for_each(|it| it["distributed"] = true.into());
        each(reply, "networks").for_each(|it| it["vendor:colour"] = "red".into());
        each(reply, "ports")
            .for_each(|it| it["binding:vif_details"] = json!({"bound_drivers": {"0": "openvswitch"}}));
        if let Some(extensions) = reply.body.get_mut("extensions").and_then(|it| it.as_array_mut()) {
            extensions.push(json!({"alias": "vpnaas"}));
        }
        if asked.path.contains("vpnservices") {
            (reply.status, reply.body) = (200, json!({"vpnservices": [{"id": "tunnel"}]}));
        }
    });
    let (has_passed, said) = target.run(&neutron.url(), "");
    for finding in [
        format!("router {}: It is distributed", router.id()),
        format!("network {}: Baryon has no vendor:colour", network.id()),
        format!("port {}: It is bound by openvswitch", port.id()),
        "vpnservice tunnel: Baryon has no VPNs".into(),
    ] {
        assert!(!has_passed && said.contains(&finding), "{finding} is not in {said}");
    }
    let (_, said) =
        target.run(&neutron.url(), "--dry-run --json --without vpnservices --without vendor:colour");
    assert!(said.contains("distributed") && !said.contains("VPN") && !said.contains("colour"), "{said}");
    assert_eq!(target.count("networks"), 0);
}

#[test]
fn an_import_that_is_killed_while_it_writes_leaves_the_earlier_one() {
    const PORTS: usize = 6000;
    let (source, target) = (serve(), Target::new());
    source.api.put("quotas/owner", json!({"quota": {"port": -1}})).expect(200);
    let network = source.api.network("blue");
    source.api.port(&network);
    target.import(&source.url(), "");
    let port = json!({"network_id": network.id(), "project_id": "owner", "description": "x".repeat(255)});
    for _ in 0..PORTS / 500 {
        source.api.post("ports?fields=id", json!({"ports": vec![&port; 500]})).expect(201);
    }

    let mut import = target.command(&source.url(), "").spawn().unwrap();
    let log = target.0.state_path().join("baryon.db-wal");
    eventually("it writes", || {
        log.metadata().is_ok_and(|it| it.len() > 100_000) || import.try_wait().unwrap().is_some()
    });
    import.kill().unwrap();
    import.wait().unwrap();
    // On a busy machine the commit may have come first.
    assert!([1, PORTS + 1].contains(&target.count("ports?fields=id")));
    target.import(&source.url(), "--final");
    assert_eq!(target.count("ports?fields=id"), PORTS + 1);
}
