//! A release's agents and drivers go on working.

use baryon_lab::Server;

use super::{Conversation, FIRST, db, read, take_over};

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
