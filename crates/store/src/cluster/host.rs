//! The leader's end of its followers' connections: it takes their commands, and sends them its commits.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use baryon_model::Apply;
use serde::Serialize;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::frame::{self, Answer, News, Ticket};
use super::role::Roles;
use crate::log::Entry;
use crate::writer::Client;
use crate::{Failure, QUEUE, Queue};

/// A follower is cut off if it takes longer to shake hands or to read. It then catches up from the log.
const PATIENCE: Duration = Duration::from_secs(5);

/// Connections that have not yet proved anything.
const MAX_STRANGERS: usize = 64;

/// The frames that wait to go to one follower.
struct Outlet {
    frames: mpsc::Sender<Arc<[u8]>>,
    /// A frame was lost, so the connection must end.
    broken: Notify,
}

impl Outlet {
    fn send(&self, frame: Option<Arc<[u8]>>) {
        if frame.is_none_or(|frame| self.frames.try_send(frame).is_err()) {
            self.broken.notify_one();
        }
    }
}

#[derive(Default)]
pub struct Followers(watch::Sender<Vec<Arc<Outlet>>>);

impl Followers {
    pub fn announce(&self, mut entry: Entry) {
        let outlets = self.0.borrow();
        if !outlets.is_empty() {
            let changes = std::mem::take(&mut entry.changes);
            let frame = frame::encode(&News::<(), ()>::Commit(entry), &changes).ok();
            outlets.iter().for_each(|outlet| outlet.send(frame.clone()));
        }
    }

    pub async fn all_gone(&self) {
        let _ = self.0.subscribe().wait_for(Vec::is_empty).await;
    }
}

/// Where a forwarded command came from.
#[derive(Clone)]
pub struct Origin {
    outlet: Arc<Outlet>,
    ticket: Ticket,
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

    pub fn answer<T: Serialize, E: Serialize>(
        self,
        revision: u64,
        result: Result<(T, Range<usize>), Failure<E>>,
    ) {
        self.send(result.map_or_else(Answer::from, |(output, changes)| Answer::Done {
            output,
            revision,
            changes,
        }));
    }

    fn send(&self, answer: Answer<impl Serialize, impl Serialize>) {
        self.outlet.send(frame::encode(&News::Answer(self.ticket, answer), "").ok());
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
    let (mut sessions, strangers) = (JoinSet::new(), Arc::new(Semaphore::new(MAX_STRANGERS)));
    loop {
        let Ok((stream, address)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        while sessions.try_join_next().is_some() {}
        let (Some(term), Ok(stranger)) = (roles.term(), strangers.clone().try_acquire_owned()) else {
            continue;
        };
        let (tls, roles, followers, queue) = (tls.clone(), roles.clone(), followers.clone(), queue.clone());
        sessions.spawn(async move {
            let _ = stream.set_nodelay(true);
            let stream = match timeout(PATIENCE, tls.accept(stream)).await {
                Ok(Ok(stream)) => stream,
                Ok(Err(error)) => return tracing::debug!("{address} is not a server of this store: {error}"),
                Err(_) => return,
            };
            drop(stranger);
            let (frames, outgoing) = mpsc::channel(2 * QUEUE);
            let outlet = Arc::new(Outlet { frames, broken: Notify::new() });
            followers.0.send_modify(|outlets| outlets.push(outlet.clone()));
            let origin = Origin { outlet: outlet.clone(), ticket: 0, roles, term };
            if let Err(error) = converse(stream, outgoing, origin, &queue).await {
                tracing::debug!("the server at {address} no longer follows: {error}");
            }
            followers.0.send_modify(|outlets| outlets.retain(|other| !Arc::ptr_eq(other, &outlet)));
        });
    }
}

async fn converse<A: Apply>(
    stream: tokio_rustls::server::TlsStream<TcpStream>,
    mut outgoing: mpsc::Receiver<Arc<[u8]>>,
    origin: Origin,
    queue: &Queue<A>,
) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let listen = async {
        let mut reader = BufReader::new(reader);
        loop {
            let (ticket, command) = frame::read(&mut reader).await?;
            let origin = Origin { ticket, ..origin.clone() };
            match serde_json::from_str(&command)
                .map(|command| queue.push(command, Client::Peer(origin.clone())))
            {
                Ok(Ok(())) => {}
                Ok(Err(failure)) => origin.send(Answer::<(), _>::from(failure)),
                Err(_) => origin.send(Answer::<(), ()>::Declined),
            }
        }
    };
    let speak = async {
        let mut frames = Vec::new();
        while outgoing.recv_many(&mut frames, 512).await > 0 {
            // A commit's answers are just behind it, and one write should carry them all.
            tokio::task::yield_now().await;
            frames.extend(std::iter::from_fn(|| outgoing.try_recv().ok()).take(512));
            let bytes = std::mem::take(&mut frames).concat();
            timeout(PATIENCE, async { writer.write_all(&bytes).await.and(writer.flush().await) }).await??;
        }
        Ok(())
    };
    // After the term, the connection lasts just long enough to decline what is on its way.
    let outlast = async {
        origin.roles.clone().end_of(origin.term).await;
        sleep(PATIENCE).await;
    };
    tokio::select! {
        outcome = listen => outcome,
        outcome = speak => outcome,
        () = outlast => Ok(()),
        () = origin.outlet.broken.notified() => Err(io::Error::other("it is too far behind")),
    }
}
