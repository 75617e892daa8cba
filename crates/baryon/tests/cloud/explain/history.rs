//! Who changed what.

use baryon_lab::Server;
use baryon_model::Uuid;
use serde_json::json;

use super::Run;
use crate::BARYON;

#[test]
fn history_outlasts_the_record_and_names_each_request() {
    let server = Server::builder(BARYON).start();
    let member = server.api.member_of("shop");
    let network = member.network("old");
    let path = format!("networks/{}", network.id());
    let renamed =
        member.request("PUT", &path).json(&json!({"network": {"name": "new\u{1b}[2J"}})).send().unwrap();
    let request_id = renamed.headers()["x-openstack-request-id"].to_str().unwrap();
    server.api.delete("networks", network.id());
    server.restart();

    let history = Run::on_loopback(&server, &format!("history {} --json", network.id())).json();
    let actions: Vec<_> = history.as_array().unwrap().iter().map(|entry| &entry["action"]).collect();
    assert_eq!(actions, ["create", "update", "delete"]);
    assert_eq!((&history[1]["project_id"], &history[1]["request_id"]), (&json!("shop"), &json!(request_id)));
    assert_eq!(history[1]["changes"], json!([{"field": "name", "before": "old", "after": "new\u{1b}[2J"}]));
    assert_eq!([&history[2]["user_id"], &history[2]["user_name"]], ["admin"; 2]);

    let text = Run::on_loopback(&server, &format!("history {} --limit 2", network.id())).out;
    assert!(
        text.contains(r#"name: "old" -> "new"#) && !text.contains('\u{1b}') && !text.contains("create"),
        "{text}"
    );
    assert_eq!(member.get(&format!("baryon/history/{}", network.id())).status, 403);
    assert_eq!(Run::on_loopback(&server, &format!("history {}", Uuid::new_v4())).code, 1);
    assert_eq!(Run::on_loopback(&server, &format!("history {} --limit 0", network.id())).code, 2);
}
