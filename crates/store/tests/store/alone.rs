//! What holds for one server on any database.

use std::fs;

use baryon_model::{Credential, Kind, Record};
use baryon_store::{Failure, backup};
use futures_util::future::join_all;

use crate::counters::{Counters, QUIET, SECRET, Step, all, count, id};
use crate::site::{Backend, Site, Store, step};

pub async fn answered_writes_are_there_after_reopening(site: &Site<'_>) {
    let store = site.open().await;
    join_all((0..300).map(|turn| step(&store, Step::Count(turn % 100)))).await;
    join_all((0..70).map(|counter| step(&store, Step::Remove(counter)))).await;
    let before = store.snapshot();
    store.close().await;

    let after = site.open().await.snapshot();
    assert_eq!((after.credentials.len(), count(&after, 99)), (30, 3));
    assert_eq!((after.epoch, after.revision, all(&after)), (before.epoch, before.revision, all(&before)));
}

pub async fn a_failed_command_leaves_no_trace_and_spares_its_neighbours(site: &Site<'_>) {
    let store = site.open().await;
    let steps = [
        Step::Count(1),
        Step::CountThenPanic(1),
        Step::CountThenPanic(2),
        Step::CountThenRefuse(3),
        Step::Count(1),
    ];
    let outcomes = join_all(steps.map(|step| store.submit(step))).await;
    use Failure::{Crashed, Refused};
    assert!(matches!(outcomes[..], [Ok(_), Err(Crashed), Err(Crashed), Err(Refused(_)), Ok(_)]));
    assert_eq!(outcomes[0].as_ref().ok().map(|done| count(&done.own_snapshot(), 1)), Some(1));
    assert!(store.history(id(2), 10).await.unwrap().is_empty());
    store.close().await;

    for snapshot in [store.snapshot(), site.open().await.snapshot()] {
        assert_eq!((snapshot.credentials.len(), count(&snapshot, 1)), (1, 2));
        assert_eq!(snapshot.credentials.by_digest(format!("{SECRET}-1").into()).count(), 1);
    }
}

pub async fn any_text_is_stored_as_it_is(site: &Site<'_>) {
    let name = "'); DROP TABLE baryon_head; -- ? $1 \\ \0 \n\r 🦀 é ".to_owned() + &"x".repeat(70_000);
    let store = site.open().await;
    step(&store, Step::Name(0..20, name.clone())).await;
    store.close().await;
    assert_eq!(all(&site.open().await.snapshot())[19].meta.name, name);
}

pub async fn a_feed_has_each_change_once(site: &Site<'_>) {
    let store = site.open().await;
    let mut feed = store.follow();
    assert!(feed.next().await.commits.is_none());
    for _ in 0..3 {
        step(&store, Step::Count(1)).await;
    }
    let update = feed.next().await;
    let deltas = update.changes().unwrap().filter_map(Credential::delta);
    assert_eq!(Vec::from_iter(deltas.map(|delta| delta.new.as_ref().unwrap().meta.revision)), [1, 2, 3]);
}

pub async fn a_newer_format_is_refused(site: &Site<'_>) {
    let store = site.open().await;
    site.sql("UPDATE baryon_head SET format = 99");
    assert!(matches!(store.submit(Step::Count(1)).await, Err(Failure::NotStored(_))));
    store.close().await;
    assert!(site.refusal().await.contains("has format 99"));
}

pub async fn an_unknown_field_is_refused(site: &Site<'_>) {
    let store = site.open().await;
    step(&store, Step::Count(1)).await;
    store.close().await;
    site.sql("UPDATE baryon_records SET body = REPLACE(body, 'digest', 'novelty')");
    let refusal = site.refusal().await;
    assert!(refusal.contains(&id(1).to_string()) && refusal.contains("novelty"), "{refusal}");
}

pub async fn history_says_who_did_what(site: &Site<'_>) {
    let store = site.open().await;
    let steps = [Step::Name(1..3, "first".into()), Step::Name(1..2, "second".into()), Step::Remove(1)];
    join_all(steps.map(|each| step(&store, each))).await;

    let events = store.history(id(1), 10).await.unwrap();
    let name = |record: &Option<serde_json::Value>| record.as_ref().map(|it| it["meta"]["name"].to_string());
    let names = Vec::from_iter(events.iter().map(|event| (name(&event.before), name(&event.after))));
    let (first, second) = (Some(r#""first""#.to_owned()), Some(r#""second""#.to_owned()));
    assert_eq!(names, [(None, first.clone()), (first, second.clone()), (second, None)]);
    let last = &events[2];
    assert_eq!(
        (last.kind, &*last.author.user, &*last.author.request_id),
        (Kind::Credential, "ada\0", "req-1")
    );
    assert_eq!(last.revision, store.snapshot().revision);
    assert!(last.changed_at >= all(&store.snapshot())[0].meta.created_at);
    assert!(!format!("{events:?}").contains(SECRET));
    assert_eq!(store.history(id(1), 1).await.unwrap(), events[2..]);
}

pub async fn old_history_is_deleted(site: &Site<'_>) {
    let store = site.open().await;
    step(&store, Step::Name(0..700, "old".into())).await;
    site.sql("UPDATE baryon_history SET changed_at = changed_at - 31 * 86400");
    step(&store, Step::Count(699)).await;
    store.close().await;

    let store = site.open().await;
    let pruned = async { while store.history(id(699), 10).await.unwrap().len() != 1 {} };
    tokio::time::timeout(baryon_lab::WAIT_TIMEOUT, pruned).await.unwrap();
    assert!(store.history(id(0), 10).await.unwrap().is_empty());
}

pub async fn a_project_past_its_share_loses_its_own_oldest_history(site: &Site<'_>) {
    let storage = baryon_config::Storage { history_project_mib: 1, ..site.storage() };
    let store = Store::open(&storage, Counters).await.unwrap();
    step(&store, Step::Count(QUIET)).await;
    step(&store, Step::Name(0..1200, "x".repeat(2000))).await;

    let pruned = async { while !store.history(id(700), 1).await.unwrap().is_empty() {} };
    tokio::time::timeout(baryon_lab::WAIT_TIMEOUT, pruned).await.unwrap();
    for kept in [QUIET, 900, 1199] {
        assert_eq!(store.history(id(kept), 9).await.unwrap().len(), 1, "{kept}");
    }
}

pub async fn an_interrupted_restore_is_named_and_can_be_finished(site: &Site<'_>) {
    let (source, file) = (Site::new(&Backend::Sqlite), site.path("backup"));
    step(&source.open().await, Step::Name(0..1100, "saved".into())).await;
    backup::save(&source.storage(), &file).await.unwrap();
    site.open().await.close().await;
    let is_postgres = site.nodes.first().is_some_and(|node| node.product == baryon_lab::Product::Postgres);
    let grant = if is_postgres { "GRANT ALL ON baryon_history TO baryon" } else { "" };
    // The last of the history runs into this.
    let refused = format!("record_id <> '{}'", id(1099));
    site.sql(&format!(
        "DROP TABLE baryon_history; CREATE TABLE baryon_history \
         (ordinal BIGINT PRIMARY KEY, record_id VARCHAR(36), changed_at BIGINT, body TEXT, CHECK ({refused})); {grant}"
    ));
    assert!(backup::restore(&site.storage(), &file, false).await.unwrap_err().to_string().contains("again"));
    assert!(baryon_store::check(&site.storage()).await.unwrap().is_history_incomplete);

    site.sql(&format!(
        "ALTER TABLE baryon_history RENAME TO cut; CREATE TABLE baryon_history \
         (ordinal BIGINT PRIMARY KEY, record_id VARCHAR(36), changed_at BIGINT, body TEXT); \
         INSERT INTO baryon_history SELECT * FROM cut; {grant}"
    ));
    let store = site.open().await;
    step(&store, Step::Count(2000)).await;
    store.close().await;
    backup::restore(&site.storage(), &file, false).await.unwrap();
    assert!(!baryon_store::check(&site.storage()).await.unwrap().is_history_incomplete);
    let store = site.open().await;
    assert_eq!((store.history(id(1099), 9).await.unwrap().len(), count(&store.snapshot(), 2000)), (1, 1));
}

/// From SQLite to this database, and back while it is in use.
pub async fn backups_move_between_databases(site: &Site<'_>) {
    let (source, target, file) =
        (Site::new(&Backend::Sqlite), Site::new(&Backend::Sqlite), site.path("backup"));
    let original = source.open().await;
    step(&original, Step::Name(0..1100, "kept \n 🦀".into())).await;
    backup::save(&source.storage(), &file).await.unwrap();
    backup::restore(&site.storage(), &file, false).await.unwrap();

    let store = site.open().await;
    assert_eq!(all(&store.snapshot()), all(&original.snapshot()));
    assert_ne!(store.snapshot().epoch, original.snapshot().epoch);
    let storage = site.storage();
    let contents = tokio::select! {
        contents = backup::save(&storage, &file) => contents.unwrap(),
        () = async { loop { step(&store, Step::Name(0..2, format!("{}", store.snapshot().revision))).await; } } => unreachable!(),
    };
    assert_eq!(backup::restore(&target.storage(), &file, false).await.unwrap(), (contents, Vec::new()));

    let copy = target.open().await;
    let snapshot = copy.snapshot();
    assert_eq!((snapshot.credentials.len(), count(&snapshot, 0)), (1100, contents.revision));
    assert_eq!(copy.history(id(1), 100_000).await.unwrap().len() as u64, contents.revision);
    assert_eq!(copy.history(id(1099), 9).await.unwrap(), original.history(id(1099), 9).await.unwrap());
}

pub async fn a_damaged_backup_changes_nothing(site: &Site<'_>) {
    let (store, file) = (site.open().await, site.path("backup"));
    step(&store, Step::Name(1..2, "saved".into())).await;
    backup::save(&site.storage(), &file).await.unwrap();
    step(&store, Step::Count(2)).await;
    store.close().await;

    let text = fs::read_to_string(&file).unwrap();
    let without_last_line = &text[..text.trim_end().rfind('\n').unwrap()];
    for (damaged, replace, cause) in [
        (&*text, false, "already holds 2 records"),
        (&text.replace("saved", "shaved"), true, "checksum"),
        (without_last_line, true, "ends too early"),
        (&text[..100], true, "line 2 of the backup: it is damaged"),
        (&text.repeat(2), true, "out of place"),
        (&text.replace(r#""format":2"#, r#""format":9"#), true, "format 9"),
        ("-- MariaDB dump", true, "not a file that"),
    ] {
        fs::write(&file, damaged).unwrap();
        let error = backup::restore(&site.storage(), &file, replace).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(all(&site.open().await.snapshot()), all(&store.snapshot()));
}
