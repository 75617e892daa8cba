//! No request of the largest project costs the others much.
//!
//! The project and the requests follow from the resources' descriptions, so a new resource is covered without a word
//! here. The server runs in this process, under an allocator that counts. Nothing is timed.

mod description;
mod meter;
mod project;
mod requests;
mod server;
mod values;

use description::Description;
use meter::Cost;
use project::{NOISY, Project};
use serde_json::Value;
use server::{ADMIN, Server};

const SEED: u64 = 1;
const QUIET: &str = "quiet";

/// In a release build, a step and the work around it take about 100 ns.
const NOISY_LIMITS: Cost =
    Cost { on_workers: 5000, in_turns: 2_000_000, on_writer: 500_000, bytes: 64 << 20 };

/// What is left when the records of others cost nothing: the reading of a query.
const QUIET_LIMITS: Cost = Cost { on_workers: 5000, in_turns: 20_000, on_writer: 1000, bytes: 4 << 20 };

const MAX_PROJECT_BYTES: u64 = 128 << 20;

#[test]
fn the_worst_requests_of_the_largest_project_take_bounded_work() {
    let server = Server::start(SEED);
    let description =
        Description(server.send(ADMIN, "GET", "/v2.0/baryon/openapi.json", &Value::Null).json());
    let mut project = Project::build(&server, &description, SEED);
    let size = meter::heap_bytes();
    assert_is_at_its_quotas(&project);

    let operations =
        |methods: &'static [&str]| description.operations().filter(move |it| methods.contains(&it.method));
    for operation in operations(&["get"]) {
        requests::read(&mut project, operation, NOISY);
        // That document is made from no record.
        if !operation.route.contains("openapi") {
            requests::read(&mut project, operation, QUIET);
        }
    }
    for operation in operations(&["post", "put"]) {
        match operation.input() {
            Some(input) => requests::write(&mut project, operation, input),
            None => requests::send_without_body(&project, operation),
        }
    }
    // Backwards, so that what is inside a record goes before the record.
    let deletions = Vec::from_iter(operations(&["delete"]));
    deletions.into_iter().rev().for_each(|operation| requests::send_without_body(&project, operation));

    let excesses =
        [(NOISY, NOISY_LIMITS), (QUIET, QUIET_LIMITS)].map(|(name, limits)| excesses(&server, name, limits));
    assert!(excesses.iter().all(Vec::is_empty), "{excesses:#?}");
    assert!(size < MAX_PROJECT_BYTES, "the project takes {size} bytes");
}

/// A search that found little would prove little.
fn assert_is_at_its_quotas(project: &Project) {
    let details = project.send("GET", &format!("/v2.0/quotas/{NOISY}/details"), &Value::Null).json();
    // The quota of ports is what limits trunks.
    for (kind, quota) in description::members(&details["quota"]).filter(|(kind, _)| *kind != "trunk") {
        let [used, limit] = ["used", "limit"].map(|it| quota[it].as_i64().unwrap());
        assert!(10 * used >= 9 * limit && limit > 0, "{kind}: {quota}");
    }
}

/// For each measure, the project's costliest requests, if they are past the limit.
fn excesses(server: &Server, project: &str, limits: Cost) -> Vec<String> {
    let requests = server.requests.borrow();
    let mut own = Vec::from_iter(requests.iter().filter(|it| it.project == project));
    let measures: [fn(Cost) -> u64; 4] =
        [|it| it.on_workers, |it| it.in_turns, |it| it.on_writer, |it| it.bytes];
    let mut excesses = Vec::new();
    for measure in measures {
        own.sort_by_key(|it| std::cmp::Reverse(measure(it.cost)));
        let past = own.iter().take(3).filter(|it| measure(it.cost) > measure(limits));
        excesses.extend(past.map(|it| format!("{:?}: {}", it.cost, it.summary)));
    }
    excesses
}
