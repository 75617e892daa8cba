//! A follower's connection to the leader.

use std::collections::BTreeMap;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use baryon_model::Apply;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader, ReadHalf};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::frame::{self, Answer, HANDOVER_TIMEOUT, LeaderMessage, RequestId};
use super::refresh::Refresher;
use super::role::Roles;
use crate::log::Entry;
use crate::replica::Replica;
use crate::{Done, Error, Failure, Feed, Outcome, QUEUE};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const RECONNECT_DELAY: Duration = Duration::from_millis(200);

/// How long a leader that has been replaced, and has not said so, may take to answer what it was sent.
const DEPOSED_LEADER_TIMEOUT: Duration = Duration::from_secs(2);

/// The leader's answer. A reply that is dropped leaves the command in doubt.
type Reply<A> = oneshot::Sender<Answer<<A as Apply>::Output, <A as Apply>::Error>>;
type Request<A> = (Arc<str>, Reply<A>);

pub struct Link<A: Apply> {
    /// Present while there is a connection.
    requests: watch::Receiver<Option<mpsc::Sender<Request<A>>>>,
    replica: Arc<Replica>,
    refresher: Refresher,
}

impl<A: Apply> Link<A> {
    /// Also returns the task that keeps it connected to whoever leads.
    pub fn new(
        tls: TlsConnector,
        roles: Roles,
        replica: Arc<Replica>,
        refresher: Refresher,
    ) -> (Self, impl Future<Output = ()>) {
        let (sender, requests) = watch::channel(None);
        let link = Self { requests, replica: replica.clone(), refresher: refresher.clone() };
        (
            link,
            Forwarder::<A> { requests: sender, replica, refresher, pending: Mutex::default() }
                .run(tls, roles),
        )
    }

    /// Has the leader run a command. Returns nothing if that is certain not to have happened.
    pub async fn forward(&self, command: &Arc<str>) -> Option<Outcome<A>> {
        let requests = self.requests.borrow().clone()?;
        let ((reply, answer), mut feed) = (oneshot::channel(), self.replica.published.follow());
        // From here on it collects the commits, the command's own among them.
        feed.try_next();
        match requests.try_send((command.clone(), reply)) {
            Ok(()) => {}
            Err(mpsc::error::TrySendError::Full(_)) => return Some(Err(Failure::Overloaded)),
            Err(mpsc::error::TrySendError::Closed(_)) => return None,
        }
        let Ok(answer) = answer.await else {
            return Some(Err(Failure::InDoubt(Arc::new(Error::LeaderLost))));
        };
        Some(Err(match answer {
            Answer::Done { output, revision, later_changes } => {
                return Some(self.done(output, revision, later_changes, feed).await);
            }
            Answer::Declined => return None,
            Answer::Refused(refusal) => Failure::Refused(refusal),
            Answer::NotStored(cause) => Failure::not_stored(Error::Relayed(cause)),
            Answer::InDoubt(cause) => Failure::InDoubt(Arc::new(Error::Relayed(cause))),
            Answer::Overloaded => Failure::Overloaded,
            Answer::Crashed => Failure::Crashed,
        }))
    }

    async fn done(
        &self,
        output: A::Output,
        revision: u64,
        later_in_commit: usize,
        mut feed: Feed,
    ) -> Outcome<A> {
        if self.replica.published.snapshot().revision < revision {
            self.refresher.refresh().await.map_err(Failure::InDoubt)?;
        }
        // After a reload there are no commits, and so no way back from the newest state.
        let (snapshot, commits) = match feed.try_next() {
            Some(update) => (update.snapshot, update.commits.unwrap_or_default()),
            None => (self.replica.published.snapshot(), Vec::new()),
        };
        let since = commits.iter().filter(|commit| commit.revision > revision);
        let later_changes = later_in_commit + since.map(|commit| commit.changes.len()).sum::<usize>();
        Ok(Done { output, snapshot, commits, later_changes })
    }
}

/// The task behind a [`Link`].
struct Forwarder<A: Apply> {
    requests: watch::Sender<Option<mpsc::Sender<Request<A>>>>,
    replica: Arc<Replica>,
    refresher: Refresher,
    /// The commands that may have been sent, and have no answer yet.
    pending: Mutex<BTreeMap<RequestId, Reply<A>>>,
}

/// What comes from the leader.
type Incoming = BufReader<ReadHalf<TlsStream<TcpStream>>>;

impl<A: Apply> Forwarder<A> {
    async fn run(self, tls: TlsConnector, mut roles: Roles) {
        // A leader whose refusal would be no news.
        let mut unreachable = None;
        loop {
            let leader @ (_, address) = roles.next_leader().await;
            match timeout(CONNECT_TIMEOUT, connect(&tls, address))
                .await
                .unwrap_or_else(|late| Err(late.into()))
            {
                Ok(stream) => {
                    match self.run_session(stream, roles.loss_of(leader)).await {
                        Ok(()) => unreachable = Some(leader),
                        Err(error) => tracing::info!("contact with the leading server was lost: {error}"),
                    }
                    self.pending().clear();
                }
                Err(error) if unreachable.replace(leader) != Some(leader) => tracing::warn!(
                    "cannot reach the leading server at {address}, so this one commits for itself: {error}"
                ),
                Err(_) => {}
            }
            let _ = timeout(RECONNECT_DELAY, roles.loss_of(leader)).await;
        }
    }

    /// Forwards commands until the leader's term ends. If that goes well, each has its answer or is declined.
    async fn run_session(&self, stream: TlsStream<TcpStream>, lease_lost: impl Future) -> io::Result<()> {
        let (reader, writer) = tokio::io::split(stream);
        let mut incoming = BufReader::with_capacity(64 << 10, reader);
        let (sender, mut requests) = mpsc::channel(QUEUE);
        self.requests.send_replace(Some(sender));
        let send = async {
            // A write fails if the leader has gone. What it said before is still there to be read.
            let _ = self.send(writer, &mut requests).await;
            self.requests.send_replace(None);
            pending().await
        };
        let receive = async {
            loop {
                if let Some(first_unread) = self.receive(&mut incoming).await? {
                    return Ok(first_unread);
                }
            }
        };
        // A leader that hangs says nothing of its term.
        let give_up = async {
            lease_lost.await;
            self.requests.send_replace(None);
            let start = Instant::now();
            while !self.pending().is_empty() && start.elapsed() < DEPOSED_LEADER_TIMEOUT {
                sleep(Duration::from_millis(5)).await;
            }
            Err(io::Error::other("it no longer has the lease"))
        };
        let first_unread = tokio::select! {
            biased;
            never = send => never,
            outcome = receive => outcome,
            outcome = give_up => outcome,
        };

        self.requests.send_replace(None);
        let decline = |reply: Reply<A>| drop(reply.send(Answer::Declined));
        std::iter::from_fn(|| requests.try_recv().ok()).for_each(|(_, reply)| decline(reply));
        self.pending().split_off(&first_unread?).into_values().for_each(decline);
        while !self.pending().is_empty() {
            timeout(HANDOVER_TIMEOUT, self.receive(&mut incoming)).await??;
        }
        Ok(())
    }

    /// May be dropped at any `await`, so a reply is always either in `requests` or pending.
    async fn send(
        &self,
        mut writer: impl AsyncWrite + Unpin,
        requests: &mut mpsc::Receiver<Request<A>>,
    ) -> io::Result<()> {
        let mut next_request_id = 0;
        let mut frame_of = |(command, reply): Request<A>| {
            let request_id = next_request_id;
            next_request_id += 1;
            self.pending().insert(request_id, reply);
            frame::encode(&request_id, &command)
        };
        while let Some(first) = requests.recv().await {
            let mut bytes = frame_of(first)?.to_vec();
            // Commands come in bursts, and one write should carry a whole burst.
            tokio::task::yield_now().await;
            for request in std::iter::from_fn(|| requests.try_recv().ok()).take(512) {
                bytes.extend_from_slice(&frame_of(request)?);
            }
            writer.write_all(&bytes).await?;
            writer.flush().await?;
        }
        Ok(())
    }

    /// Handles one frame. If that ends the term, returns the first command that the leader has not read.
    async fn receive(&self, incoming: &mut Incoming) -> io::Result<Option<RequestId>> {
        match frame::read(incoming).await? {
            (LeaderMessage::Commit(entry), changes) => self.apply_commit(Entry { changes, ..entry }).await?,
            (LeaderMessage::Answer(request_id, answer), _) => {
                if let Some(reply) = self.pending().remove(&request_id) {
                    drop(reply.send(answer));
                }
            }
            (LeaderMessage::TermEnded { first_unread }, _) => return Ok(Some(first_unread)),
        }
        Ok(None)
    }

    async fn apply_commit(&self, entry: Entry) -> io::Result<()> {
        let results = entry.results().map_err(io::Error::other)?;
        if !self.replica.replay(&entry, &results)
            && self.replica.published.snapshot().revision < entry.revision
        {
            self.refresher.refresh().await.map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn pending(&self) -> MutexGuard<'_, BTreeMap<RequestId, Reply<A>>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn connect(tls: &TlsConnector, address: SocketAddr) -> io::Result<TlsStream<TcpStream>> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    tls.connect(ServerName::from(address.ip()), stream).await
}
