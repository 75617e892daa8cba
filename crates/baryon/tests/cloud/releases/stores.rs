//! A release's store and backup open whole, stay in their format, and are upgraded.

use std::fs;

use baryon_lab::{Product, Server, eventually};
use serde_json::{Value, json};

use super::{Answers, CONFIG, FIRST, db, read, recorded, take_over};
use crate::BARYON;

/// Everything that the release answered is still so. There may be more attributes.
#[track_caller]
fn assert_whole(server: &Server) {
    for (path, then) in read::<Answers>(FIRST, "answers.json") {
        assert_covers(&server.api.get(&path).expect(200), &then, &path);
    }
}

#[track_caller]
fn assert_covers(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (name, then) in then.iter().filter(|(name, _)| *name != "heartbeat_timestamp") {
                let place = format!("{place}/{name}");
                assert_covers(now.get(name).unwrap_or_else(|| panic!("{place} is gone")), then, &place);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_covers(now, then, place));
        }
        // These had no default quota.
        _ if *then == -1 && ["/address_group", "/subnetpool"].iter().any(|it| place.ends_with(it)) => {}
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// The lines of a backup, which are the stored JSON of the records and the history.
fn stored(server: &Server) -> String {
    let file = server.state_path().join("now.backup");
    db(server, &["backup", file.to_str().unwrap()]).unwrap();
    fs::read_to_string(file).unwrap()
}

fn is_advertised(server: &Server) -> bool {
    server.api.list("extensions").iter().any(|extension| extension["alias"] == "agent-release")
}

#[test]
fn the_first_releases_store_opens_whole_and_keeps_its_format_until_it_is_upgraded() {
    let server = take_over(FIRST);
    let api = &server.api;
    assert_whole(&server);
    assert!(db(&server, &["check"]).unwrap().contains("sound"));
    let agent = &api.list("agents")[0];
    assert!(!is_advertised(&server) && agent.get("release").is_none());
    for path in ["agents?release=0.1.0", "agents?sort_key=release&sort_dir=asc", "extensions/agent-release"] {
        assert!(api.get(path).error_message().contains("baryon db upgrade"), "{path}");
    }
    api.update("agents", agent.id(), json!({"description": "rack 7"}));
    let text = stored(&server);
    assert!(
        text.starts_with(r#"{"baryon":{"format":1,"#)
            && text.contains("rack 7")
            && !text.contains("software")
    );

    server.terminate();
    assert_eq!(
        db(&server, &["upgrade"]).unwrap(),
        "Raised the store from format 1 to 2\nConverted 7 records\n"
    );
    assert!(!db(&server, &["upgrade"]).unwrap().contains("Converted"));
    server.start();
    api.update("agents", agent.id(), json!({"description": agent["description"]}));
    assert_whole(&server);
    assert!(is_advertised(&server));
    assert_eq!(api.list("agents?release=0.1.0").len(), 6);
    // One shape, whichever format wrote each change.
    let history = api.list(&format!("baryon/history/{}", agent.id()));
    let (creation, updates) = history.split_first().unwrap();
    assert!(creation["changes"].to_string().contains("software.release"), "{creation:?}");
    assert!(
        updates.len() >= 2 && updates.iter().all(|it| !it["changes"].to_string().contains("software")),
        "{updates:?}"
    );

    let (web, guest) = (&api.list("networks?name=web")[0], &api.list("ports?name=guest")[0]);
    let same_address = json!({"network_id": web.id(), "fixed_ips": [{"ip_address": "10.0.0.5"}]});
    api.post("ports", json!({"port": same_address})).expect(409);
    api.delete("ports", guest.id());
    api.create("ports", same_address);
}

/// With the server running throughout, and back again.
fn the_first_releases_backup_is_restored_and_upgraded(product: Product) {
    if !product.require() {
        return;
    }
    let nodes = product.start();
    let database = format!("[database]\nconnection = {}", nodes[0].create("neutron"));
    let server = Server::builder(BARYON).config(CONFIG).config(&database).start();
    assert!(is_advertised(&server), "a new store has the newest format");
    let backup = recorded(FIRST, "baryon.backup");
    for _ in 0..2 {
        db(&server, &["restore", backup.to_str().unwrap(), "--replace"]).unwrap();
        eventually("the server has the backup's format", || !is_advertised(&server));
        assert_whole(&server);
        assert!(db(&server, &["upgrade"]).unwrap().contains("Converted 7 records"));
        eventually("the server has the new format", || is_advertised(&server));
        assert_whole(&server);
        server.api.network("new");
        db(&server, &["check"]).unwrap();
    }
}

#[test]
fn the_first_releases_backup_is_restored_and_upgraded_on_postgresql() {
    the_first_releases_backup_is_restored_and_upgraded(Product::Postgres);
}

#[test]
fn the_first_releases_backup_is_restored_and_upgraded_on_mariadb() {
    the_first_releases_backup_is_restored_and_upgraded(Product::MariaDb);
}
