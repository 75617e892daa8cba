//! Sends Nova the events in the outbox, oldest first. One leaves the outbox only once Nova has answered it.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use baryon_model::{NovaEvent, Snapshot};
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
        let events = oldest(&store.snapshot());
        if events.is_empty() {
            feed.next().await;
        } else if deliver(store, notifier, &events).await {
            pauses = backoff.build();
        } else {
            tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        }
    }
}

fn oldest(cloud: &Snapshot) -> Vec<NovaEvent> {
    cloud.nova_events.oldest_first().take(MOST_AT_ONCE).map(|event| NovaEvent::clone(event)).collect()
}

/// Returns whether they have left the outbox.
async fn deliver(store: &Store, notifier: &Notifier, events: &[NovaEvent]) -> bool {
    let batch = events.iter().map(|event| Event {
        name: event.event,
        server_uuid: event.server,
        port: event.port,
        status: EventStatus::Completed,
    });
    if notifier.send(&batch.collect::<Vec<_>>()).await.contains(&Outcome::Retry) {
        return false;
    }
    let forget = Command::ForgetNovaEvents(events.iter().map(|event| event.id).collect());
    store.submit(Request::system(forget)).await.is_ok()
}
