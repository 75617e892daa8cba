//! The leader's end of its followers' connections: it takes their commands, and sends them its commits.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use baryon_model::Apply;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::frame::{self, Answer, HANDOVER_TIMEOUT, LeaderMessage, RequestId};
use super::role::Roles;
use crate::log::Entry;
use crate::writer::Client;
use crate::{Failure, QUEUE, Queue};

/// A follower is cut off if it takes longer to shake hands or to read. It then catches up from the log.
const PEER_TIMEOUT: Duration = Duration::from_secs(5);

/// Connections that have not yet proved anything.
const MAX_HANDSHAKES: usize = 64;

/// The frames that wait to go to one follower.
struct Outbox {
    frames: mpsc::Sender<Arc<[u8]>>,
    /// A frame was lost, so the connection must end.
    broken: Notify,
}

impl Outbox {
    fn send(&self, frame: Option<Arc<[u8]>>) {
        if frame.is_none_or(|frame| self.frames.try_send(frame).is_err()) {
            self.broken.notify_one();
        }
    }
}

#[derive(Default)]
pub struct Followers(watch::Sender<Vec<Arc<Outbox>>>);

impl Followers {
    pub fn announce(&self, mut entry: Entry) {
        let outboxes = self.0.borrow();
        if !outboxes.is_empty() {
            let changes = std::mem::take(&mut entry.changes);
            let frame = frame::encode(&LeaderMessage::<(), ()>::Commit(entry), &changes).ok();
            outboxes.iter().for_each(|outbox| outbox.send(frame.clone()));
        }
    }

    pub async fn all_gone(&self) {
        let _ = self.0.subscribe().wait_for(Vec::is_empty).await;
    }
}

/// Where a forwarded command came from.
#[derive(Clone)]
pub struct Origin {
    outbox: Arc<Outbox>,
    request_id: RequestId,
    roles: Roles,
    /// The term in which the follower connected.
    term: u64,
}

impl Origin {
    /// A server that wakes from a pause finds commands that their clients have long given up on.
    pub fn is_in_term_or_decline(&self) -> bool {
        let is_in_term = self.roles.term() == Some(self.term);
        if !is_in_term {
            self.send(Answer::<(), ()>::Declined);
        }
        is_in_term
    }

    pub fn answer<T: Serialize, E: Serialize>(self, revision: u64, result: Result<(T, usize), Failure<E>>) {
        self.send(result.map_or_else(Answer::from, |(output, later_changes)| Answer::Done {
            output,
            revision,
            later_changes,
        }));
    }

    fn send(&self, answer: Answer<impl Serialize, impl Serialize>) {
        self.outbox.send(frame::encode(&LeaderMessage::Answer(self.request_id, answer), "").ok());
    }
}

pub async fn serve<A: Apply>(
    listener: std::net::TcpListener,
    tls: TlsAcceptor,
    roles: Roles,
    followers: Arc<Followers>,
    queue: Queue<A>,
) {
    let Ok(listener) = TcpListener::from_std(listener) else { return };
    let (mut sessions, handshakes) = (JoinSet::new(), Arc::new(Semaphore::new(MAX_HANDSHAKES)));
    loop {
        let Ok((stream, address)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        while sessions.try_join_next().is_some() {}
        let Ok(permit) = handshakes.clone().try_acquire_owned() else { continue };
        let (tls, roles, followers, queue) = (tls.clone(), roles.clone(), followers.clone(), queue.clone());
        sessions.spawn(async move {
            // Listed first, so that a leader that leaves waits for every follower that it lets in.
            let (frames, outgoing) = mpsc::channel(2 * QUEUE);
            let outbox = Arc::new(Outbox { frames, broken: Notify::new() });
            followers.0.send_modify(|outboxes| outboxes.push(outbox.clone()));
            let session = async {
                let term = roles.term().ok_or_else(|| io::Error::other("this server does not lead"))?;
                stream.set_nodelay(true)?;
                let stream = timeout(PEER_TIMEOUT, tls.accept(stream)).await??;
                drop(permit);
                let origin = Origin { outbox: outbox.clone(), request_id: 0, roles, term };
                run_session(stream, outgoing, origin, &queue).await
            };
            if let Err(error) = session.await {
                tracing::debug!("{address} does not follow this server: {error}");
            }
            followers.0.send_modify(|outboxes| outboxes.retain(|other| !Arc::ptr_eq(other, &outbox)));
        });
    }
}

async fn run_session<A: Apply>(
    stream: tokio_rustls::server::TlsStream<TcpStream>,
    mut outgoing: mpsc::Receiver<Arc<[u8]>>,
    origin: Origin,
    queue: &Queue<A>,
) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let send = async {
        let mut frames = Vec::new();
        while outgoing.recv_many(&mut frames, 512).await > 0 {
            // A commit's answers are just behind it, and one write should carry them all.
            tokio::task::yield_now().await;
            frames.extend(std::iter::from_fn(|| outgoing.try_recv().ok()).take(512));
            let bytes = std::mem::take(&mut frames).concat();
            timeout(PEER_TIMEOUT, async { writer.write_all(&bytes).await.and(writer.flush().await) })
                .await??;
        }
        Ok(())
    };
    tokio::select! {
        outcome = take_commands(BufReader::new(reader), &origin, queue) => outcome,
        outcome = send => outcome,
        () = origin.outbox.broken.notified() => Err(io::Error::other("it is too far behind")),
    }
}

/// Queues a follower's commands until the term ends, and then tells it which was the last.
async fn take_commands<A: Apply>(
    mut reader: impl AsyncRead + Unpin,
    origin: &Origin,
    queue: &Queue<A>,
) -> io::Result<()> {
    let (mut roles, mut first_unread) = (origin.roles.clone(), 0);
    let mut term_end = pin!(roles.end_of(origin.term));
    loop {
        let (request_id, command) = tokio::select! {
            biased;
            () = &mut term_end => break,
            frame = frame::read(&mut reader) => frame?,
        };
        first_unread = request_id + 1;
        let origin = Origin { request_id, ..origin.clone() };
        match serde_json::from_str(&command).map(|command| queue.push(command, Client::Peer(origin.clone())))
        {
            Ok(Ok(())) => {}
            Ok(Err(failure)) => origin.send(Answer::<(), _>::from(failure)),
            Err(_) => origin.send(Answer::<(), ()>::Declined),
        }
    }
    origin.outbox.send(frame::encode(&LeaderMessage::<(), ()>::TermEnded { first_unread }, "").ok());
    // The follower hangs up once it has its answers. Closing over unread bytes would reset the connection.
    timeout(HANDOVER_TIMEOUT, tokio::io::copy(&mut reader, &mut tokio::io::sink())).await?.map(drop)
}
