//! A release's agents and drivers go on working.

use std::io;

use baryon_lab::{Product, Server, eventually};
use serde_json::json;

use super::{CONFIG, Conversation, FIRST, db, read, recorded, take_over};
use crate::BARYON;

fn upgraded(server: Server) -> Server {
    server.terminate();
    db(&server, &["upgrade"]).unwrap();
    server.start();
    server
}

/// Not a member more: the release refuses some that it does not know, and would overlook the others.
#[test]
fn the_first_releases_agents_and_drivers_get_the_plans_that_they_got_from_it() {
    for server in [take_over(FIRST), upgraded(take_over(FIRST))] {
        let status = || server.api.list("ports?name=guest")[0]["status"].clone();
        assert_eq!(status(), "DOWN");
        for conversation in read::<Vec<Conversation>>(FIRST, "conversations.json") {
            assert_eq!(conversation.plan_from(&server), conversation.plan);
            for report in &conversation.reports {
                conversation.client(&server).post("/baryon/agent/report", report.clone()).expect(204);
            }
        }
        assert_eq!(status(), "ACTIVE");
    }
}

#[test]
fn after_the_upgrade_a_new_agent_and_driver_are_made_to_announce_themselves_again() {
    if !Product::Postgres.require() {
        return;
    }
    let nodes = Product::Postgres.start();
    let database = format!("[database]\nconnection = {}", nodes[0].create("neutron"));
    let server = Server::builder(BARYON).config(CONFIG).config(&database).start();
    server.terminate();
    db(&server, &["restore", recorded(FIRST, "baryon.backup").to_str().unwrap(), "--replace"]).unwrap();
    server.start();
    let mut conversations = read::<Vec<Conversation>>(FIRST, "conversations.json");
    conversations.iter_mut().for_each(|it| it.hello["release"] = "0.2.7".into());
    let streams = Vec::from_iter(conversations.iter().map(|it| it.watch(&server)));

    db(&server, &["upgrade"]).unwrap();
    let releases = || {
        let (agents, drivers) = (server.api.list("agents?host=host1"), server.api.list("baryon/drivers"));
        json!([agents[0]["release"], drivers[0]["release"], drivers[1]["release"]])
    };
    eventually("the server has the new format", || releases() == json!(["0.1.0", "0.1.0", "0.1.0"]));
    for (conversation, mut stream) in conversations.iter().zip(streams) {
        io::copy(&mut stream, &mut io::sink()).unwrap();
        assert_eq!(conversation.plan_from(&server), conversation.plan);
    }
    assert_eq!(releases(), json!(["0.2.7", "0.2.7", "0.2.7"]));
}
