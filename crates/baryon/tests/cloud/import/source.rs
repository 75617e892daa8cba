//! A source that fails, changes or pages.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use baryon_lab::Server;
use serde_json::json;

use super::{Target, altered, each, serve};
use crate::BARYON;

#[test]
fn short_pages_and_passing_failures_lose_nothing_and_nothing_is_written_to_the_source() {
    let source = Server::builder(BARYON).config("[DEFAULT]\npagination_max_limit = 3").start();
    let network = source.api.network("blue");
    (0..10).for_each(|_| drop(source.api.port(&network)));
    let (target, asked) = (Target::new(), AtomicUsize::new(0));
    let neutron = altered(&source, move |request, reply| {
        if request.path.contains("marker=") && asked.fetch_add(1, Relaxed) == 1 {
            (reply.status, reply.body) = (503, json!({}));
        }
    });
    let (has_passed, said) = target.run(&neutron.url(), "--final");
    assert!(has_passed && said.contains("trying again"), "{said}");
    assert_eq!(target.count("ports"), 10);
    assert!(neutron.asked().iter().all(|request| request.method == "GET"));
}

#[test]
fn a_source_that_keeps_changing_will_do_for_a_rehearsal_alone() {
    let (source, target) = (serve(), Target::new());
    source.api.network("blue");
    let revision = AtomicUsize::new(1);
    let neutron = altered(&source, move |_, reply| {
        each(reply, "networks").for_each(|it| it["revision_number"] = revision.fetch_add(1, Relaxed).into());
    });
    target.assert_refused(&neutron.url(), "--final", "networks keep changing");
    assert_eq!(target.count("networks"), 0);
    let (has_passed, said) = target.run(&neutron.url(), "");
    assert!(has_passed && said.contains("networks changed while they were read"), "{said}");
}

#[test]
fn a_rehearsal_leaves_out_what_a_busy_source_has_shown_halfway() {
    let (source, target) = (serve(), Target::new());
    let [blue, _] = ["blue", "red"].map(|name| source.api.network(name));
    let port = source.api.port(&blue);
    let revision = AtomicUsize::new(1);
    let neutron = altered(&source, move |_, reply| {
        if let Some(networks) = reply.body.get_mut("networks").and_then(|it| it.as_array_mut()) {
            networks.retain(|it| it["name"] == "red");
            networks[0]["revision_number"] = revision.fetch_add(1, Relaxed).into();
        }
    });
    let (has_passed, said) = target.run(&neutron.url(), "");
    assert!(has_passed && said.contains(&format!("port {}: It does not fit", port.id())), "{said}");
    assert_eq!((target.count("networks"), target.count("ports")), (1, 0));
    target.import(&source.url(), "--final");
    target.import(&source.url(), "--verify");
}

#[test]
fn a_subnet_that_changes_under_the_same_revision_is_fetched_again() {
    let (source, target) = (serve(), Target::new());
    source.api.subnet_with(&source.api.network("blue"), "10.0.0.0/24", json!({}));
    target.import(&source.url(), "");
    let neutron = altered(&source, |_, reply| {
        each(reply, "subnets").for_each(|it| it["dns_nameservers"] = json!(["192.0.2.53"]));
    });
    target.import(&neutron.url(), "--final");
    target.0.start();
    assert_eq!(target.0.api.list("subnets")[0]["dns_nameservers"], json!(["192.0.2.53"]));
}

#[test]
fn a_source_without_security_groups_is_refused_while_a_port_would_be_cut_off() {
    let (source, target) = (serve(), Target::new());
    let port = source.api.port_with(&source.api.network("blue"), json!({"security_groups": []}));
    let neutron = altered(&source, |_, reply| {
        each(reply, "extensions")
            .filter(|it| it["alias"] == "security-group")
            .for_each(|it| it["alias"] = "other".into());
    });
    target.assert_refused(&neutron.url(), "", &format!("--disable-port-security {}", port.id()));
    source.api.update("ports", port.id(), json!({"port_security_enabled": false}));
    target.import(&neutron.url(), "");
}
