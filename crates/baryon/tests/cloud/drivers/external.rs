//! External mechanism drivers, and bindings of several levels.

use std::process::Command;
use std::thread;

use baryon_lab::{Cloud, PHYSNET, Process, Resource, eventually, require, require_lab};
use serde_json::{Value, json};

use super::script::{Driver, bind_all};
use super::{Site, assert_error, assert_refused, bound_by, bridges};
use crate::BARYON;

const ON_HOST1: &str = r#"{"binding:host_id": "host1", "device_owner": "compute:nova"}"#;

fn start_binding<'a>(
    scope: &'a thread::Scope<'a, '_>,
    site: &'a Site,
    port: &'a Resource,
) -> impl FnOnce() -> Resource {
    let request = scope.spawn(|| site.api.update("ports", port.id(), ON_HOST1.parse().unwrap()));
    || request.join().unwrap()
}

#[test]
fn a_driver_hears_of_its_ports_and_says_when_they_are_up() {
    let site = Site::new("absent,fabric,other");
    let (fabric, other) =
        ["fabric", "other"].map(|name| Driver::start(&site.api, name, json!({}), bind_all)).into();
    let port = site.bind(&site.network("vxlan", None), json!({}));
    assert_eq!((bound_by(&port), &port["binding:vif_details"]["own"]), (vec!["fabric"], &json!(1)));

    let item = fabric.await_item("port", &port, |_| true);
    assert_eq!((&item["port"]["mac"], &item["bindings"][0]["host"]), (&port["mac_address"], &json!("host1")));
    let wired = json!({"ports": [{"id": port.id(), "generation": item["bindings"][0]["generation"], "state": "wired"}]});
    other.report(wired.clone());
    assert_eq!(site.api.show("ports", port.id())["status"], "DOWN");
    fabric.report(wired);
    assert_eq!(site.api.show("ports", port.id())["status"], "ACTIVE");
    assert_eq!(other.item("port", &port), None);

    site.api.update("networks", port.text("network_id"), json!({"admin_state_up": false}));
    fabric.await_item("port", &port, |item| item["port"]["enabled"] == false);
    site.api.delete("ports", port.id());
    eventually("the port leaves the driver's plan", || fabric.item("port", &port).is_none());
}

#[test]
fn a_driver_that_hangs_fails_that_binding_and_stalls_nothing_else() {
    let site = Site::with_config("stuck,sriovnicswitch,linuxbridge", "[ml2]\ndriver_timeout = 3");
    site.host(
        "host1",
        json!({"linux_bridge": bridges("rack1"), "sriov": {"device_mappings": {"rack1": ["ens1"]}}}),
    );
    let stuck = Driver::start(&site.api, "stuck", json!({"vnic_types": ["normal"]}), |_| None);
    let network = site.network("vlan", Some("rack1"));
    let port = site.api.port(&network);
    thread::scope(|scope| {
        let reply = start_binding(scope, &site, &port);
        let question = stuck.await_item("question", &port, |_| true);
        // If this had to wait for the timeout, the port would have failed by its end.
        let direct = site.bind(&network, json!({"binding:vnic_type": "direct"}));
        assert_eq!(bound_by(&direct), ["sriovnicswitch"]);
        assert!(super::diagnosis(&site.api, &port).contains(r#""waiting_for":"stuck""#));

        assert_refused(&site.api, &reply(), "it did not answer within 3 s");
        stuck.answer(&question, bind_all(&question).unwrap());
        assert_eq!(site.api.show("ports", port.id())["binding:vif_type"], "binding_failed");
    });
}

#[test]
fn an_answer_counts_only_for_the_port_as_it_was_asked_about_and_survives_a_restart() {
    let site = Site::with_config("slow,other", "[ml2]\ndriver_timeout = 600");
    let (slow, other) =
        ["slow", "other"].map(|name| Driver::start(&site.api, name, json!({}), |_| None)).into();
    let port = site.api.port(&site.network("vxlan", None));
    let is_open = || site.api.show("ports", port.id())["binding:vif_type"] == "unbound";
    thread::scope(|scope| {
        let change = |changes: Value| {
            let request =
                site.api.request("PUT", &format!("ports/{}", port.id())).json(&json!({"port": changes}));
            scope.spawn(|| drop(request.send()))
        };
        change(ON_HOST1.parse().unwrap());
        let first = slow.await_item("question", &port, |_| true);
        change(json!({"binding:profile": {"changed": true}}));
        let second = slow.await_item("question", &port, |it| it["profile"]["changed"] == true);
        slow.answer(&first, bind_all(&first).unwrap());
        other.answer(&second, bind_all(&second).unwrap());
        assert!(is_open());

        site.server.restart();
        slow.answer(&second, bind_all(&second).unwrap());
        assert_eq!(bound_by(&site.api.show("ports", port.id())), ["slow"]);
    });
}

#[test]
fn a_refusal_or_a_senseless_answer_passes_the_port_on_and_is_kept_as_the_reason() {
    let site = Site::new("absent,picky,linuxbridge");
    site.host("host1", json!({"linux_bridge": bridges("rack1")}));
    let _picky = Driver::start(&site.api, "picky", json!({}), |question| {
        let segment = &question["segments"][0];
        Some(match question["host"].as_str()? {
            "segment" => json!({"answer": "bind", "segment": {"type": "local"}, "vif_type": "ovs"}),
            "type" => json!({"answer": "bind", "segment": segment, "vif_type": "unbound"}),
            "next" => {
                json!({"answer": "hand_on", "segment": segment, "next": {"type": "vlan", "physnet": "rack9"}})
            }
            _ => json!({"answer": "refuse", "reason": "not today"}),
        })
    });
    let network = site.network("vlan", Some("rack1"));
    let port = site.bind(&network, json!({}));
    assert_eq!(bound_by(&port), ["linuxbridge"]);
    for (host, reason) in [
        ("other", "not today"),
        ("other", "no external driver of this name has ever dialled in"),
        ("segment", "a segment that it was not asked about"),
        ("type", "a vif_type that no bound port can have"),
        ("next", "'rack9' is not in [ml2_type_vlan] network_vlan_ranges"),
    ] {
        assert_refused(&site.api, &site.bind(&network, json!({"binding:host_id": host})), reason);
    }

    // Nova takes an error here as the sign to try another host, and expects nothing to be left.
    let bindings = format!("ports/{}/bindings", port.id());
    assert_error(site.api.post(&bindings, json!({"binding": {"host": "other"}})), 409, "PortBindingError");
    assert_eq!(site.api.list(&bindings).len(), 1);
}

#[test]
fn the_example_driver_gives_a_network_one_vlan_in_each_rack_for_as_long_as_it_has_ports_there() {
    require!("python3");
    let site = Site::new("racks,linuxbridge");
    for (host, rack) in [("host1", "rack1"), ("host2", "rack1"), ("host3", "rack2")] {
        site.host(host, json!({"linux_bridge": bridges(rack)}));
    }
    let mut example =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/mechanism-driver/driver.py"));
    example.env("BARYON_TOKEN", site.api.token("driver", "racks")).env("no_proxy", "*");
    example.arg(site.server.url()).args(["host1=rack1", "host2=rack1", "host3=rack2", "agentless=rack2"]);
    let example = Process::spawn(example, site.server.state_path().join("driver.log"));
    eventually("the driver has dialled in", || example.log().contains("joining nothing"));

    let network = site.network("vxlan", None);
    let vlans = || {
        let segments = site.api.list("segments?network_type=vlan&sort_key=segmentation_id&sort_dir=asc");
        Vec::from_iter(segments.iter().map(|it| it["segmentation_id"].as_u64().unwrap()))
    };
    assert_refused(
        &site.api,
        &site.bind(&network, json!({"binding:host_id": "agentless"})),
        "no Linux bridge agent",
    );
    assert_eq!(vlans(), [0; 0]);

    let [a, b] = ["host1", "host2"].map(|host| site.bind(&network, json!({"binding:host_id": host})));
    assert_eq!(a["binding:vif_details"]["bound_drivers"], json!({"0": "racks", "1": "linuxbridge"}));
    assert_eq!(vlans(), [100]);
    eventually("the driver knows both levels", || example.log().contains(r#""tag": 100"#));
    assert_eq!(site.api.show("networks", network.id())["provider:network_type"], "vxlan");

    let moved = site.api.create(&format!("ports/{}/bindings", a.id()), json!({"host": "host3"}));
    assert_eq!(moved["vif_details"]["bound_drivers"]["1"], "linuxbridge");
    assert_eq!(vlans(), [100, 200]);
    site.api.delete("ports", a.id());
    assert_eq!(vlans(), [100]);
    site.api.update("ports", b.id(), json!({"binding:host_id": ""}));
    assert_eq!(vlans(), [0; 0]);
}

#[test]
fn guests_talk_over_the_segment_that_was_handed_on() {
    require_lab!();
    let cloud = Cloud::builder(BARYON).server_config("[ml2]\nmechanism_drivers = rack,linuxbridge").start();
    let _rack = Driver::start(&cloud.api, "rack", json!({"connectivity": "l2"}), |question| {
        let next = json!({"type": "flat", "physnet": PHYSNET});
        Some(json!({"answer": "hand_on", "segment": question["segments"][0], "next": next}))
    });
    let network = cloud.api.network("tunnelled");
    cloud.api.subnet(&network, "10.0.0.0/24");
    let [a, b] = [0, 1].map(|host| cloud.boot(host, &network));
    assert_eq!(bound_by(&a.port), ["rack", "linuxbridge"]);
    cloud.hosts[0].cut("underlay0");
    a.await_ping(b.ip());
}
