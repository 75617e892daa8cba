//! What holds for a SQLite file.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use baryon_store::{Failure, backup};
use futures_util::future::join_all;

use crate::counters::{Step, count};
use crate::site::{Backend, Site, step};

#[tokio::test]
async fn a_file_is_private_and_has_one_writer() {
    let site = Site::new(&Backend::Sqlite);
    let _store = site.open().await;
    assert!(site.refusal().await.contains("another server is using"));
    backup::save(&site.storage(), &site.path("backup")).await.unwrap();
    assert!(backup::restore(&site.storage(), &site.path("backup"), true).await.is_err());
    for file in ["baryon.db", "baryon.db-wal", "backup"] {
        assert_eq!(fs::metadata(site.path(file)).unwrap().permissions().mode() & 0o777, 0o600, "{file}");
    }
}

#[tokio::test]
async fn a_file_of_a_newer_format_stays_untouched() {
    let site = Site::new(&Backend::Sqlite);
    site.sql("CREATE TABLE baryon_head (format INTEGER); INSERT INTO baryon_head VALUES (99)");
    let before = fs::read(site.path("baryon.db")).unwrap();
    assert!(site.refusal().await.contains("upgrade Baryon"));
    assert!(fs::read(site.path("baryon.db")).unwrap() == before);
}

#[tokio::test]
async fn a_file_of_something_else_stays_untouched() {
    let site = Site::new(&Backend::Sqlite);
    fs::write(site.path("baryon.db"), "[DEFAULT]\n".repeat(100)).unwrap();
    assert!(site.refusal().await.contains("not a database"));
    assert_eq!(fs::read_to_string(site.path("baryon.db")).unwrap(), "[DEFAULT]\n".repeat(100));
}

#[tokio::test]
async fn a_full_queue_turns_commands_away() {
    let site = Site::new(&Backend::Sqlite);
    let store = site.open().await;
    step(&store, Step::Count(1)).await;
    let obstacle = rusqlite::Connection::open(site.path("baryon.db")).unwrap();
    obstacle.execute_batch("BEGIN IMMEDIATE").unwrap();

    let mut flood = Vec::from_iter((0..5000).map(|_| Box::pin(store.submit(Step::Count(2)))));
    let mut turned_away = 0;
    flood.retain_mut(|command| match futures_util::FutureExt::now_or_never(command) {
        Some(outcome) => {
            assert!(matches!(outcome, Err(Failure::Overloaded)));
            turned_away += 1;
            false
        }
        None => true,
    });
    drop(obstacle);
    let stored = join_all(flood).await.iter().flatten().count() as u64;
    assert!(turned_away > 0);
    assert_eq!((stored + turned_away, count(&store.snapshot(), 2)), (5000, stored));
}

#[tokio::test]
async fn a_backup_clears_away_what_interrupted_ones_left() {
    let site = Site::new(&Backend::Sqlite);
    let _store = site.open().await;
    let files =
        [("monday.partial-1", r#"{"baryon":"#), ("running.partial-2", ""), ("notes.partial-3", "mine")];
    files.iter().for_each(|(name, text)| fs::write(site.path(name), text).unwrap());
    let running = fs::File::open(site.path(files[1].0)).unwrap();
    running.lock().unwrap();
    backup::save(&site.storage(), &site.path("tuesday")).await.unwrap();
    assert_eq!(files.map(|(name, _)| site.path(name).exists()), [false, true, true]);
}
