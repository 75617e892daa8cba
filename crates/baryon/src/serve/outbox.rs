//! Sends Nova the events in the outbox. One leaves it once Nova has answered it, or has long stopped waiting.
//!
//! Projects take turns, and only the events of one port keep their order. So neither a flood nor an event that
//! Nova fails on holds up the others.

use std::collections::HashMap;
use std::time::Duration;

use baryon_model::{NovaEvent, NovaEventName, PortId, Snapshot};
use baryon_openstack::nova::{Event, EventStatus, Notifier, Outcome};
use baryon_rules::{Command, Request};
use baryon_telemetry::metrics::SERVER;
use baryon_watch::Store;
use tokio::time::{Instant, sleep, timeout};

const MAX_BATCH: usize = 100;

/// Short, because a boot may be waiting.
const MIN_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

/// More failures in a row than it takes to halve a batch down to one event mean that Nova fails on everything.
const MAX_UNPAUSED_FAILURES: u32 = 2 + MAX_BATCH.ilog2() + 1;
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

/// Never returns.
pub async fn run(store: &Store, notifier: &Notifier) {
    let (mut feed, mut delay) = (store.follow(), MIN_RETRY_DELAY);
    let mut sender =
        Sender { store, notifier, failing: HashMap::new(), next_retry: Instant::now(), failures: 0 };
    loop {
        let batches = sender.next_batches(&store.snapshot());
        if batches.is_empty() {
            let _ = timeout(MIN_RETRY_DELAY * 5, feed.next()).await;
        } else if sender.deliver(batches).await {
            delay = MIN_RETRY_DELAY;
        } else {
            sleep(delay).await;
            delay = MAX_RETRY_DELAY.min(delay * 2);
        }
    }
}

struct Sender<'a> {
    store: &'a Store,
    notifier: &'a Notifier,
    /// The ports whose oldest event Nova has failed on, with when to try it again and the delay until then.
    failing: HashMap<PortId, (Instant, Duration)>,
    /// Retries get a fifth of the time at most, however slowly Nova fails.
    next_retry: Instant,
    /// In a row.
    failures: u32,
}

impl Sender<'_> {
    /// The last goes first. An event that has failed goes by itself.
    fn next_batches(&mut self, cloud: &Snapshot) -> Vec<Vec<NovaEvent>> {
        let events = &cloud.nova_events;
        self.failing.retain(|port, _| events.index.by_port.contains(*port));
        let due = self
            .failing
            .iter()
            .filter(|(_, (at, _))| self.next_retry.max(*at) <= Instant::now())
            .min_by_key(|(_, retry)| **retry);
        let retry = due.and_then(|(port, _)| events.by_port(*port).min_by_key(|event| event.sequence));

        let queues = events.projects().flat_map(|project| {
            events
                .queue_of(project)
                .filter(|it| !self.failing.contains_key(&it.port))
                .take(MAX_BATCH)
                .enumerate()
        });
        let mut turns = Vec::from_iter(queues);
        // Events that an older release queued have no project, and are older than the others of their ports.
        turns.sort_by_key(|(turn, event)| (!event.meta.project.is_empty(), *turn, event.sequence));
        let fresh = turns.into_iter().take(MAX_BATCH).map(|(_, event)| NovaEvent::clone(event)).collect();
        let batches = [fresh, Vec::from_iter(retry.map(|event| NovaEvent::clone(event)))];
        batches.into_iter().filter(|batch| !batch.is_empty()).collect()
    }

    /// Returns false if Nova or the store is away. Halving a batch finds the event that Nova fails on.
    async fn deliver(&mut self, mut batches: Vec<Vec<NovaEvent>>) -> bool {
        while let Some(mut batch) = batches.pop() {
            let expired = Vec::from_iter(batch.extract_if(.., |event| is_expired(event)));
            if !expired.is_empty() {
                tracing::warn!("{} events have waited too long for Nova, and are dropped", expired.len());
                SERVER.outbox_events_expired.inc_by(expired.len() as u64);
            }
            let (started, outcome) = (Instant::now(), self.send(&batch).await);
            let settled = if outcome == Outcome::Settled { &batch[..] } else { &[] };
            if !self.forget(expired.iter().chain(settled)).await || outcome == Outcome::Unavailable {
                return false;
            }
            match (outcome, &batch[..]) {
                (Outcome::Failed, [event]) if self.postpone(event.port) => {
                    self.next_retry = Instant::now() + started.elapsed() * 4;
                }
                // The rest is chosen anew, without that port's and with what has come meanwhile.
                (Outcome::Failed, [_]) => break,
                (Outcome::Failed, _) => {
                    batches.extend(batch.chunks(batch.len().div_ceil(2)).rev().map(Vec::from))
                }
                _ => {}
            }
        }
        true
    }

    async fn send(&mut self, events: &[NovaEvent]) -> Outcome {
        let batch = Vec::from_iter(events.iter().map(|event| Event {
            name: event.event,
            server_uuid: event.server,
            port: event.port,
            status: EventStatus::Completed,
        }));
        if batch.is_empty() {
            return Outcome::Settled;
        }
        if self.failures > MAX_UNPAUSED_FAILURES {
            sleep(FAILURE_PAUSE).await;
        }
        let outcome = self.notifier.send(&batch).await;
        self.failures = if outcome == Outcome::Failed { self.failures + 1 } else { 0 };
        outcome
    }

    async fn forget(&mut self, events: impl Iterator<Item = &NovaEvent>) -> bool {
        let ids = Vec::from_iter(
            events.inspect(|event| _ = self.failing.remove(&event.port)).map(|event| event.id),
        );
        ids.is_empty() || self.store.submit(Request::system(Command::ForgetNovaEvents(ids))).await.is_ok()
    }

    /// Returns whether it had failed before.
    fn postpone(&mut self, port: PortId) -> bool {
        let delay =
            self.failing.get(&port).map_or(MIN_RETRY_DELAY, |(_, delay)| MAX_RETRY_DELAY.min(*delay * 2));
        self.failing.insert(port, (Instant::now() + delay, delay)).is_some()
    }
}

/// Nova waits five minutes for a port, by default. The other events mend its cache, which stays wrong without them.
fn is_expired(event: &NovaEvent) -> bool {
    let hours = match event.event {
        NovaEventName::Plugged | NovaEventName::Unplugged => 1,
        NovaEventName::Changed | NovaEventName::Deleted => 72,
    };
    baryon_store::now().0 - event.meta.created_at.0 > hours * 3600
}
