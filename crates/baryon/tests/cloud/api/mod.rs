//! The server alone, through its API.

mod access;
mod addresses;
mod bad_input;
mod certificates;
mod durability;
mod every_route;
mod keystone;
mod lists;
mod nova;
mod openapi;
mod sharing;
mod spellings;
pub mod tenant;

use baryon_lab::{Api, Reply, Server};
use serde_json::Value;

use crate::BARYON;

fn serve(config: &str) -> Server {
    Server::builder(BARYON).config(config).start()
}

/// Everything that the caller can list, to show that nothing changed.
fn everything(api: &Api) -> Vec<Value> {
    let routes = baryon_api::route_list().into_iter();
    let lists =
        routes.filter(|(method, path)| method == "GET" && path.starts_with("/v2.0/") && !path.contains('{'));
    lists.filter(|(_, path)| path != "/v2.0/agents").map(|(_, path)| api.get(&path).body).collect()
}

#[track_caller]
fn assert_refused(reply: Reply, status: u16, kind: &str, cause: &str) {
    assert_eq!((reply.status, reply.error_type()), (status, kind), "{}", reply.body);
    assert!(reply.error_message().contains(cause), "{} does not mention {cause}", reply.body);
}
