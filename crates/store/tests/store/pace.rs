//! A back end that holds the writer back.

use std::pin::pin;
use std::time::Duration;

use baryon_store::LEAD;
use tokio::time::timeout;

use crate::counters::Step;
use crate::site::{Backend, Site, Store, step};

async fn change(store: &Store, records: i64) {
    step(store, Step::Name(0..records as u32, store.snapshot().revision.to_string())).await;
}

/// Makes one change, which must wait for `release`.
async fn is_held_until(store: &Store, release: impl FnOnce()) {
    let mut write = pin!(change(store, 1));
    assert!(timeout(Duration::from_millis(200), &mut write).await.is_err(), "the writer ran ahead");
    release();
    write.await;
}

#[tokio::test]
async fn the_writer_waits_for_a_back_end_until_that_has_gone() {
    let site = Site::new(&Backend::Sqlite);
    let store = site.open().await;
    let pace = store.set_pace();
    change(&store, LEAD).await;
    pace.begin_pass();
    is_held_until(&store, || pace.end_pass()).await;

    // A pass that began before these changes earns no room for more.
    pace.begin_pass();
    pace.end_pass();
    change(&store, LEAD).await;
    pace.end_pass();
    is_held_until(&store, || pace.progress(4)).await;
    is_held_until(&store, || drop(pace)).await;
}
