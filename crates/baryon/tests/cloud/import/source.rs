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
