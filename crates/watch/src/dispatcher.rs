//! The thread that follows the store for one kind of consumer, and feeds all of their streams.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use baryon_model::{Change, Credential, CredentialId, CredentialRole, Format, Snapshot, Text};
use baryon_plan::{Fleet, Planner};
use baryon_protocol::{KEEPALIVE, Message, VERSION};
use baryon_store::Update;
use baryon_telemetry::metrics::SERVER;
use bytes::Bytes;
use serde::Serialize;
use tokio::runtime::Builder;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};
use tracing::warn;

use crate::line::{self, Batches};
use crate::presence::Presence;
use crate::{Refusal, Store, Stream, credential};

/// A consumer with this many lines unread is dropped. It dials again, and gets the whole plan.
const BACKLOG: usize = 1024;

/// A consumer that dials again may have streams that nobody yet knows to be dead. The oldest goes first.
const MAX_STREAMS: usize = 4;

/// After some work, the thread rests this many times as long while commits gather. So a flood of writes is
/// sent in few, large batches, and leaves the processors to the API.
const REST: u32 = 4;
const MAX_REST: Duration = Duration::from_millis(10);

/// What may lag, of which one project can cause much, is worked out in turns of this length, with rests of their own.
const LAGGING_TURN: Duration = Duration::from_millis(5);

/// What other threads spend on sending a line.
const LINE_COST: Duration = Duration::from_micros(20);

#[derive(Clone)]
pub struct Dispatcher {
    calls: mpsc::Sender<Call>,
    pub presence: Arc<Presence>,
}

type Call = (Arc<Credential>, bool, oneshot::Sender<Result<Stream, Refusal>>);

impl Dispatcher {
    pub fn start<P>(store: Store, planner: P, role: CredentialRole) -> io::Result<Self>
    where
        P: Planner<Key: Serialize + Send, Item: Serialize + Send + Sync> + Send + 'static,
    {
        let (calls, queue) = mpsc::channel(64);
        let presence = Arc::new(Presence::default());
        let worker = Worker {
            role,
            cloud: store.snapshot(),
            fleet: Fleet::new(planner),
            streams: BTreeMap::new(),
            presence: presence.clone(),
            next_catch_up: Instant::now(),
        };
        let run = move || {
            Builder::new_current_thread()
                .enable_time()
                .build()
                .map(|it| it.block_on(worker.run(store, queue)))
        };
        thread::Builder::new().name(format!("{role} plans")).spawn(run)?;
        Ok(Self { calls, presence })
    }

    /// Waits until its thread has ended, which only a bug can cause.
    pub async fn ended(&self) {
        self.calls.closed().await;
    }

    /// A stream that starts no earlier than the store's present state. Unless what the consumer announced
    /// `is_recorded`, the stream ends once the store has room for that, so that the consumer announces it again.
    pub async fn open(&self, credential: Arc<Credential>, is_recorded: bool) -> Result<Stream, Refusal> {
        let (reply, answer) = oneshot::channel();
        // If the thread is gone, so is `reply`, and the wait below ends.
        let _ = self.calls.send((credential, is_recorded, reply)).await;
        answer.await.unwrap_or_else(|_| Err(Refusal::Unavailable("plans cannot be sent: see the log".into())))
    }
}

struct Worker<P: Planner> {
    role: CredentialRole,
    /// The state that every stream has reached.
    cloud: Arc<Snapshot>,
    fleet: Fleet<P>,
    streams: BTreeMap<Text, Vec<Subscription>>,
    presence: Arc<Presence>,
    /// When what may lag has its next turn.
    next_catch_up: Instant,
}

struct Subscription {
    credential: CredentialId,
    is_recorded: bool,
    lines: mpsc::Sender<Bytes>,
}

impl<P: Planner<Key: Serialize, Item: Serialize>> Worker<P> {
    async fn run(mut self, store: Store, mut calls: mpsc::Receiver<Call>) {
        let mut feed = store.follow();
        self.advance(feed.next().await);
        let mut keepalives = interval(KEEPALIVE / 2);
        keepalives.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let consumers = SERVER.watch_streams.with([self.role.as_str()]);
        loop {
            consumers.set(self.streams.len() as u64);
            tokio::select! {
                update = feed.next() => {
                    let started = Instant::now();
                    self.advance(update);
                    let rest = (started.elapsed() * REST).min(MAX_REST);
                    self.send_news();
                    // Timers cannot wait for less.
                    if rest >= Duration::from_millis(1) {
                        sleep_until(Instant::now() + rest).await;
                    }
                }
                () = sleep_until(self.next_catch_up), if self.fleet.is_lagging() => self.send_news(),
                call = calls.recv() => {
                    let Some((credential, is_recorded, reply)) = call else { return };
                    if !Arc::ptr_eq(&store.snapshot(), &self.cloud) {
                        self.advance(feed.next().await);
                        self.send_news();
                    }
                    let _ = reply.send(self.open(&credential, is_recorded));
                }
                _ = keepalives.tick() => {
                    let keepalive = line::marker(Message::Keepalive);
                    let has_room = self.cloud.format >= Format::V2;
                    for name in self.names() {
                        self.keep(&name, |subscription| subscription.is_recorded || !has_room);
                        self.send(&name, &keepalive);
                        // A server that has lost its database hears of no change, so they must try another.
                        self.keep(&name, |_| store.is_in_touch());
                    }
                }
            }
        }
    }

    fn open(&mut self, credential: &Credential, is_recorded: bool) -> Result<Stream, Refusal> {
        self.cloud.credentials.get(credential.id).ok_or_else(credential::unknown)?;
        let (name, epoch, revision) = (&credential.meta.name, self.cloud.epoch, self.cloud.revision);
        let plan = self.fleet.join(&self.cloud, name);
        let (lines, stream) = mpsc::channel(BACKLOG);
        for line in [
            line::marker(Message::Welcome { version: VERSION, epoch, revision }),
            Batches::at(revision).encode::<P::Key>(&plan, &[]),
            line::marker(Message::Synced { revision }),
        ] {
            lines.try_send(line).expect("a new stream has room");
        }
        let subscriptions = self.streams.entry(name.clone()).or_default();
        subscriptions.retain(|subscription| !subscription.lines.is_closed());
        subscriptions.drain(..subscriptions.len().saturating_sub(MAX_STREAMS - 1));
        subscriptions.push(Subscription { credential: credential.id, is_recorded, lines });
        self.presence.note(name, |contact| (contact.connected, contact.sent) = (true, revision));
        Ok(stream)
    }

    fn advance(&mut self, update: Update) {
        let before = std::mem::replace(&mut self.cloud, update.snapshot.clone());
        let cloud = &update.snapshot;
        match update.changes() {
            Some(changes) => {
                let changes: Vec<_> = changes.collect();
                changes.iter().for_each(|change| self.disconnect_after(change));
                self.fleet.update(cloud, changes);
            }
            None => {
                let is_same_history = cloud.epoch == before.epoch && cloud.revision >= before.revision;
                for name in self.names() {
                    self.keep(&name, |subscription| {
                        is_same_history && cloud.credentials.get(subscription.credential).is_some()
                    });
                }
                self.fleet.redo(cloud);
            }
        }
    }

    fn send_news(&mut self) {
        let (started, revision) = (Instant::now(), self.cloud.revision);
        let catches_up = self.fleet.is_lagging() && started >= self.next_catch_up;
        while catches_up && self.fleet.catch_up(&self.cloud) && started.elapsed() < LAGGING_TURN {}
        let batches = self.fleet.take_batches();
        let mut lines = Batches::at(revision);
        for (name, batch) in &batches {
            self.presence.note(name, |contact| contact.sent = revision);
            self.send(name, &lines.encode(&batch.put, &batch.delete));
        }
        if catches_up {
            // A process that was paused meanwhile has not been working.
            let worked = started.elapsed().min(LAGGING_TURN * 100) + LINE_COST * batches.len() as u32;
            self.next_catch_up = Instant::now() + worked * REST;
        }
    }

    fn disconnect_after(&mut self, change: &Change) {
        match change {
            Change::Credential(delta) if delta.new.is_none() => {
                delta.sides().for_each(|gone| {
                    self.keep(&gone.meta.name, |subscription| subscription.credential != gone.id)
                });
            }
            // An agent that was deleted while it runs dials again, and so registers again.
            Change::Agent(delta) if delta.new.is_none() && self.role == CredentialRole::Agent => {
                delta.sides().for_each(|gone| self.keep(&gone.host, |_| false));
            }
            _ => {}
        }
    }

    fn send(&mut self, name: &Text, line: &Bytes) {
        let role = self.role;
        self.keep(name, |subscription| {
            let sent = subscription.lines.try_send(line.clone());
            if matches!(sent, Err(TrySendError::Full(_))) {
                SERVER.watch_streams_dropped.inc();
                warn!("the {role} {name} is too far behind, and will have to dial again");
            }
            sent.is_ok()
        });
    }

    /// Ends those of a consumer's streams that fail the test.
    fn keep(&mut self, name: &Text, test: impl FnMut(&Subscription) -> bool) {
        let Some(subscriptions) = self.streams.get_mut(name) else { return };
        subscriptions.retain(test);
        if subscriptions.is_empty() {
            self.streams.remove(name);
            self.fleet.leave(name);
            self.presence.note(name, |contact| contact.connected = false);
        }
    }

    fn names(&self) -> Vec<Text> {
        self.streams.keys().cloned().collect()
    }
}
