//! Damaged records are named, and never make a server panic.

use std::fs;
use std::path::PathBuf;

use baryon_lab::{Product, Server, output_of};
use serde_json::Value;

use super::{CONFIG, FIRST, db, recorded};
use crate::BARYON;

/// The recorded backup with its records edited, under a checksum that matches.
fn edited_backup(server: &Server, edit: impl FnOnce(&mut Vec<Value>)) -> PathBuf {
    let text = fs::read_to_string(recorded(FIRST, "baryon.backup")).unwrap();
    let mut lines = Vec::from_iter(text.lines().map(|line| line.parse::<Value>().unwrap()));
    lines.pop();
    edit(&mut lines);
    let (text, path) =
        (String::from_iter(lines.iter().map(|it| format!("{it}\n"))), server.state_path().join("edited"));
    fs::write(&path, &text).unwrap();
    let sum = output_of(std::process::Command::new("sha256sum").arg(&path));
    fs::write(&path, format!("{text}{{\"sha256\":\"{}\"}}\n", &sum[..64])).unwrap();
    path
}

#[test]
fn a_backup_with_a_dangling_reference_is_refused_by_name() {
    let server = Server::builder(BARYON).config(CONFIG).start();
    server.api.network("kept");
    server.terminate();
    let is_web =
        |line: &Value| line["record"]["kind"] == "network" && line["record"]["body"]["meta"]["name"] == "web";
    let backup = edited_backup(&server, |lines| lines.retain(|line| !is_web(line)));
    let refusal = db(&server, &["restore", backup.to_str().unwrap(), "--replace"]).unwrap_err();
    assert!(refusal.contains("refers to network") && refusal.contains("which does not exist"), "{refusal}");
    server.start();
    assert_eq!(server.api.list("networks?name=kept").len(), 1);
}

#[test]
fn records_that_only_contradict_each_other_are_restored_and_can_be_mended() {
    let server = Server::builder(BARYON).config(CONFIG).start();
    server.terminate();
    let twin = "00000000-0000-4000-8000-000000000001";
    let backup = edited_backup(&server, |lines| {
        let is_guest = |line: &&Value| line["record"]["body"]["meta"]["name"] == "guest";
        let mut line = lines.iter().find(is_guest).unwrap().clone();
        (line["record"]["id"], line["record"]["body"]["id"]) = (twin.into(), twin.into());
        lines.insert(1, line);
    });
    db(&server, &["restore", backup.to_str().unwrap(), "--replace"]).unwrap();
    let report = db(&server, &["check"]).unwrap_err();
    for what in ["MAC", "IP address"] {
        assert!(report.contains(&format!("the same {what} as port {twin}")), "{report}");
    }
    server.start();
    server.api.delete("ports", twin);
    db(&server, &["check"]).unwrap();
}

#[test]
fn a_server_names_the_damage_in_its_store_and_does_not_start() {
    if !Product::Postgres.require() {
        return;
    }
    let nodes = Product::Postgres.start();
    let database = format!("[database]\nconnection = {}", nodes[0].create("neutron"));
    let server = Server::builder(BARYON).config(CONFIG).config(&database).start();
    let network = server.api.network("web");
    let port = server.api.port(&network);
    server.terminate();
    let config = server.state_path().join("server.conf");
    let refusal = || {
        let output =
            std::process::Command::new(BARYON).args(["serve", "--config-file"]).arg(&config).output();
        let (status, said) = output.map(|it| (it.status, String::from_utf8(it.stderr).unwrap())).unwrap();
        assert!(status.code() == Some(1) && !said.contains("panicked"), "{said}");
        said
    };

    nodes[0].sql("neutron", "UPDATE baryon_records SET body = '{' WHERE kind = 'network'");
    assert!(refusal().contains(&format!("network {} cannot be read", network.id())));
    nodes[0].sql("neutron", "DELETE FROM baryon_records WHERE kind = 'network'");
    assert!(refusal().contains(&format!("refers to network {}", network.id())));
    let report = db(&server, &["check"]).unwrap_err();
    assert!(
        report.contains(&format!("fatal: port {}: it refers to network {}", port.id(), network.id())),
        "{report}"
    );
}
