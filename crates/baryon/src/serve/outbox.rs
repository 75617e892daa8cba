//! Sends Nova the events in the outbox, oldest first. One leaves the outbox only once Nova has answered it.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use baryon_model::{Notice, Snapshot};
use baryon_openstack::nova::{Event, EventStatus, Notifier, Outcome};
use baryon_rules::{Command, Request};
use baryon_watch::Store;

const MOST_AT_ONCE: usize = 100;

/// Short, because a boot may be waiting.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Never returns.
pub async fn run(store: &Store, notifier: &Notifier) {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(LONGEST_PAUSE)
        .without_max_times();
    let (mut feed, mut pauses) = (store.follow(), backoff.build());
    loop {
        let notices = oldest(&store.snapshot());
        if notices.is_empty() {
            feed.next().await;
        } else if deliver(store, notifier, &notices).await {
            pauses = backoff.build();
        } else {
            tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        }
    }
}

fn oldest(cloud: &Snapshot) -> Vec<Notice> {
    cloud.notices.oldest_first().take(MOST_AT_ONCE).map(|notice| Notice::clone(notice)).collect()
}

/// Returns whether they have left the outbox.
async fn deliver(store: &Store, notifier: &Notifier, notices: &[Notice]) -> bool {
    let events = notices.iter().map(|notice| Event {
        name: notice.event,
        server_uuid: notice.server,
        port: notice.port,
        status: EventStatus::Completed,
    });
    if notifier.send(&events.collect::<Vec<_>>()).await.contains(&Outcome::Retry) {
        return false;
    }
    let forget = Command::ForgetNotices(notices.iter().map(|notice| notice.id).collect());
    store.submit(Request::system(forget)).await.is_ok()
}
