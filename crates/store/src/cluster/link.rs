//! A follower's connection to the leader.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use baryon_model::{Apply, Change};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::frame::{self, Answer, News, Ticket};
use super::refresh::Refresher;
use super::role::Roles;
use crate::log::Entry;
use crate::replica::Replica;
use crate::{Done, Error, Failure, Outcome, QUEUE};

const CONNECT_TIME: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);

/// How long a leader that has been replaced may take to answer what it was sent.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// The leader's answer, with the changes that it refers to. A reply that is dropped leaves the command in doubt.
type Reply<A> = oneshot::Sender<(Answer<<A as Apply>::Output, <A as Apply>::Error>, Vec<Change>)>;
type Errand<A> = (Arc<str>, Reply<A>);

pub struct Link<A: Apply> {
    /// Present while there is a connection.
    errands: watch::Receiver<Option<mpsc::Sender<Errand<A>>>>,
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
        let (door, errands) = watch::channel(None);
        let link = Self { errands, replica: replica.clone(), refresher: refresher.clone() };
        (link, Courier::<A> { door, replica, refresher, waiting: Mutex::default() }.run(tls, roles))
    }

    /// Has the leader run a command. Returns nothing if that is certain not to have happened.
    pub async fn forward(&self, command: &Arc<str>) -> Option<Outcome<A>> {
        let (reply, answer) = oneshot::channel();
        match self.errands.borrow().as_ref()?.try_send((command.clone(), reply)) {
            Ok(()) => {}
            Err(mpsc::error::TrySendError::Full(_)) => return Some(Err(Failure::Overloaded)),
            Err(mpsc::error::TrySendError::Closed(_)) => return None,
        }
        let Ok((answer, changes)) = answer.await else {
            return Some(Err(Failure::InDoubt(Arc::new(Error::LeaderLost))));
        };
        Some(Err(match answer {
            Answer::Done { output, revision, .. } => return Some(self.done(output, revision, changes).await),
            Answer::Declined => return None,
            Answer::Refused(refusal) => Failure::Refused(refusal),
            Answer::NotStored(cause) => Failure::not_stored(Error::Relayed(cause)),
            Answer::InDoubt(cause) => Failure::InDoubt(Arc::new(Error::Relayed(cause))),
            Answer::Overloaded => Failure::Overloaded,
            Answer::Crashed => Failure::Crashed,
        }))
    }

    async fn done(&self, output: A::Output, revision: u64, changes: Vec<Change>) -> Outcome<A> {
        if self.replica.published.snapshot().revision < revision {
            self.refresher.refresh().await.map_err(Failure::InDoubt)?;
        }
        Ok(Done { output, snapshot: self.replica.published.snapshot(), changes })
    }
}

struct Courier<A: Apply> {
    door: watch::Sender<Option<mpsc::Sender<Errand<A>>>>,
    replica: Arc<Replica>,
    refresher: Refresher,
    /// The commands that have been sent and not answered.
    waiting: Mutex<HashMap<Ticket, Reply<A>>>,
}

impl<A: Apply> Courier<A> {
    async fn run(self, tls: TlsConnector, mut roles: Roles) {
        let mut warned_of = None;
        loop {
            let leader @ (_, address) = roles.next_leader().await;
            match timeout(CONNECT_TIME, connect(&tls, address)).await.unwrap_or_else(|late| Err(late.into()))
            {
                Ok(stream) => self.converse(stream, roles.fall_of(leader)).await,
                Err(error) if warned_of.replace(leader) != Some(leader) => tracing::warn!(
                    "cannot reach the leading server at {address}, so this one commits for itself: {error}"
                ),
                Err(_) => {}
            }
            let _ = timeout(RECONNECT_PAUSE, roles.fall_of(leader)).await;
        }
    }

    async fn converse(&self, stream: TlsStream<TcpStream>, fall: impl Future<Output = ()>) {
        let (reader, writer) = tokio::io::split(stream);
        let (door, mut errands) = mpsc::channel(QUEUE);
        self.door.send_replace(Some(door));
        let speak_until_fall = async {
            tokio::select! {
                outcome = self.speak(writer, &mut errands) => outcome?,
                () = fall => {}
            }
            self.door.send_replace(None);
            let all_answered = async {
                while !self.waiting().is_empty() {
                    sleep(Duration::from_millis(5)).await;
                }
            };
            Ok(timeout(LAST_WORDS, all_answered).await?)
        };
        let outcome: io::Result<()> = tokio::select! {
            outcome = self.listen(reader) => outcome,
            outcome = speak_until_fall => outcome,
        };
        if let Err(error) = outcome {
            tracing::info!("contact with the leading server was lost: {error}");
        }
        self.door.send_replace(None);
        self.waiting().clear();
        while let Ok((_, reply)) = errands.try_recv() {
            drop(reply.send((Answer::Declined, Vec::new())));
        }
    }

    async fn speak(
        &self,
        mut writer: impl AsyncWrite + Unpin,
        errands: &mut mpsc::Receiver<Errand<A>>,
    ) -> io::Result<()> {
        let (mut batch, mut tickets) = (Vec::new(), 0..);
        while errands.recv_many(&mut batch, 256).await > 0 {
            // Commands come in bursts, and one write should carry a whole burst.
            tokio::task::yield_now().await;
            batch.extend(std::iter::from_fn(|| errands.try_recv().ok()).take(256));
            let mut bytes = Vec::new();
            for ((command, reply), ticket) in batch.drain(..).zip(&mut tickets) {
                bytes.extend_from_slice(&frame::encode(&ticket, &command)?);
                self.waiting().insert(ticket, reply);
            }
            writer.write_all(&bytes).await?;
            writer.flush().await?;
        }
        Ok(())
    }

    async fn listen(&self, reader: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut reader = BufReader::with_capacity(64 << 10, reader);
        let mut last_commit = Vec::new();
        loop {
            match frame::read(&mut reader).await? {
                (News::Commit(entry), changes) => {
                    last_commit = self.take_in(Entry { changes, ..entry }).await?
                }
                (News::Answer(ticket, answer), _) => {
                    let changes = match &answer {
                        Answer::Done { changes, .. } => last_commit.get(changes.clone()).unwrap_or_default(),
                        _ => &[],
                    };
                    if let Some(reply) = self.waiting().remove(&ticket) {
                        drop(reply.send((answer, changes.into())));
                    }
                }
            }
        }
    }

    async fn take_in(&self, entry: Entry) -> io::Result<Vec<Change>> {
        let results = entry.results().map_err(io::Error::other)?;
        if !self.replica.replay(&entry, &results)
            && self.replica.published.snapshot().revision < entry.revision
        {
            self.refresher.refresh().await.map_err(io::Error::other)?;
        }
        Ok(results)
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<Ticket, Reply<A>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn connect(tls: &TlsConnector, address: SocketAddr) -> io::Result<TlsStream<TcpStream>> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    tls.connect(ServerName::from(address.ip()), stream).await
}
