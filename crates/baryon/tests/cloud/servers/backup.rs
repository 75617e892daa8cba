//! `baryon db`.

use std::fs;
use std::path::Path;

use baryon_lab::{Product, Server};
use serde_json::{Value, json};

use super::VXLAN;
use crate::BARYON;
use crate::releases::db;

fn everything(server: &Server) -> [Value; 5] {
    ["networks", "subnets", "ports", "routers", "security-groups"]
        .map(|list| server.api.get(list).expect(200))
}

#[test]
fn a_cloud_moves_from_sqlite_to_a_running_server_on_postgresql() {
    if !Product::Postgres.require() {
        return;
    }
    let old = Server::builder(BARYON).config(VXLAN).start();
    let network = old.api.member_of("ada").network("web");
    old.api.router("router", &[&old.api.subnet(&network, "10.0.0.0/24")]);
    let reply = old.api.member_of("ada").post("ports", json!({"port": {"network_id": network.id()}}));
    let before = everything(&old);
    let path = old.state_path().join("cloud.backup");
    let file = path.to_str().unwrap();
    assert!(db(&old, &["backup", file]).unwrap().starts_with("Saved revision"));
    assert!(db(&old, &["restore", file]).unwrap_err().contains("stop it first"));
    let request_id = &reply.headers["x-openstack-request-id"].to_str().unwrap();
    let author = json!({"user": "user-of-ada", "user_name": "user-of-ada", "project": "ada", "request_id": request_id});
    let lines =
        fs::read_to_string(file).unwrap().lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>();
    assert!(lines.iter().any(|line| line["history"]["body"]["author"] == author));

    let nodes = Product::Postgres.start();
    let database = format!("[database]\nconnection = {}", nodes[0].create("neutron"));
    let new = Server::builder(BARYON).config(VXLAN).config(&database).start();
    new.api.network("in the way");
    let refusal = db(&new, &["restore", file]).unwrap_err();
    assert!(refusal.contains("--replace") && !refusal.contains("p%40ss"), "{refusal}");
    db(&new, &["restore", file, "--replace"]).unwrap();
    baryon_lab::eventually("the server has reloaded", || everything(&new) == before);
    assert!(!new.api.port(&network).ips().contains(&"10.0.0.1".parse().unwrap()));
    assert!(db(&new, &["upgrade"]).unwrap().contains("the newest that this version knows"));
    assert!(db(&new, &["status"]).unwrap().contains(&format!("{}:9695 leads", new.address().ip())));
}

#[test]
fn a_backup_of_nothing_makes_no_store_and_no_file() {
    let server = Server::builder(BARYON).start();
    server.add_config("[database]\nconnection = sqlite:///$state_path/mistyped.db");
    let file = server.state_path().join("cloud.backup");
    assert!(db(&server, &["backup", file.to_str().unwrap()]).unwrap_err().contains("mistyped.db"));
    assert!(db(&server, &["upgrade"]).unwrap_err().contains("mistyped.db"));
    assert!(!Path::exists(&file) && !server.state_path().join("mistyped.db").exists());
}

#[test]
fn a_backup_replaces_an_older_backup_and_nothing_else() {
    let server = Server::builder(BARYON).start();
    let back_up = |name| db(&server, &["backup", server.state_path().join(name).to_str().unwrap()]);
    server.api.network("kept");
    assert!(back_up("baryon.db").unwrap_err().contains("not a backup"));
    back_up("cloud.backup").and_then(|_| back_up("cloud.backup")).unwrap();
    server.restart();
    assert_eq!(server.api.list("networks?name=kept").len(), 1);
}
