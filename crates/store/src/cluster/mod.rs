//! How servers that share a database work together. Nothing here is needed for safety, only for progress.
//!
//! Servers that all raced for the head would mostly redo lost batches. So one holds a lease (`lease`), the
//! others send it their commands (`link`), and it sends them its commits (`followers`). A server that cannot reach
//! the leader, or runs another version, commits for itself. Before a read, each checks the head (`refresh`).

mod followers;
mod frame;
mod lease;
mod link;
mod members;
mod refresh;
mod role;
mod tls;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use baryon_config::Storage;
use baryon_model::{Apply, IpVersion};
use followers::Followers;
pub use followers::Origin;
pub use lease::Leader;
use link::Link;
use members::Membership;
pub use members::{Member, Status, live_members, status};
use refresh::Refresher;
use role::Roles;
pub use tls::PeerKey;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::database::Database;
use crate::error::{Error, Result};
use crate::replica::Replica;
use crate::{Failure, Heartbeats, Outcome, Queue};

/// The lease is renewed, and everything else looked after, this many times in its life.
const TICKS_PER_LEASE: u32 = 5;

/// How long a command is run again when other servers keep committing first.
const CONFLICT_RETRY_TIME: Duration = Duration::from_secs(10);

pub(crate) struct Cluster<A: Apply> {
    roles: Roles,
    queue: Queue<A>,
    link: Link<A>,
    refresher: Refresher,
    followers: Arc<Followers>,
    lease_time: Duration,
    tasks: Mutex<JoinSet<()>>,
}

impl<A: Apply> Cluster<A> {
    /// Called on the writer's thread, whose connection also keeps the lease. The rest runs on `runtime`.
    pub async fn join(
        storage: &Storage,
        database: &mut Database,
        replica: &Arc<Replica>,
        heartbeats: &Arc<Heartbeats>,
        queue: &Queue<A>,
        runtime: &Handle,
    ) -> Result<(Self, Leader)> {
        let (listener, key) = (listen(storage)?, database.peer_key().await?);
        let release = database.release;
        let membership = Arc::new(Membership::new(release, listener.local_addr()?, storage.lease_time));
        membership.sign(&mut database.sql).await?;
        let followers = Arc::new(Followers::default());
        let (mut leader, roles) = Leader::new(membership.clone(), followers.clone(), storage.lease_time);
        leader.keep_up(database, replica).await;

        let mut tasks = JoinSet::new();
        let (refresher, refreshing) = Refresher::new(Database::of_release(storage, release), replica.clone());
        tasks.spawn_on(refreshing, runtime);
        let (link, linking) =
            Link::new(key.connector(release)?, roles.clone(), replica.clone(), refresher.clone());
        tasks.spawn_on(linking, runtime);
        let serving = followers::serve(
            listener,
            key.acceptor(release)?,
            roles.clone(),
            followers.clone(),
            queue.clone(),
        );
        tasks.spawn_on(serving, runtime);
        let housekeeping = members::do_housekeeping(
            storage.clone(),
            membership,
            roles.clone(),
            replica.clone(),
            heartbeats.clone(),
        );
        tasks.spawn_on(housekeeping, runtime);

        let (queue, lease_time) = (queue.clone(), storage.lease_time);
        Ok((Self { roles, queue, link, refresher, followers, lease_time, tasks: tasks.into() }, leader))
    }

    pub async fn refresh(&self) -> Result<(), Arc<Error>> {
        if self.is_alone() { Ok(()) } else { self.refresher.refresh().await }
    }

    /// Tries the leader, then this server's own writer, for as long as it takes to replace a leader.
    pub async fn submit(&self, mut command: A::Command) -> Outcome<A> {
        let text: Arc<str> = serde_json::to_string(&command).map_err(Failure::not_stored)?.into();
        let start = Instant::now();
        loop {
            if let Some(outcome) = self.link.forward(&text).await {
                return outcome;
            }
            match self.queue.run(command).await {
                Err(Failure::NotStored(cause))
                    if matches!(*cause, Error::Overtaken)
                        && start.elapsed() < self.lease_time + CONFLICT_RETRY_TIME => {}
                outcome => return outcome,
            }
            tokio::time::sleep((start.elapsed() / 8).min(Duration::from_millis(100))).await;
            command = serde_json::from_str(&text).map_err(Failure::not_stored)?;
        }
    }

    pub async fn failure(&self) {
        let mut tasks = self.tasks.lock().await;
        while let Some(ended) = tasks.join_next().await {
            if ended.is_err() {
                return;
            }
        }
        std::future::pending().await
    }

    pub fn is_alone(&self) -> bool {
        self.roles.is_alone()
    }

    pub fn is_leading(&self) -> bool {
        self.roles.term().is_some()
    }

    pub async fn while_leading<F: Future>(&self, mut job: impl FnMut() -> F) -> F::Output {
        let mut roles = self.roles.clone();
        loop {
            let term = roles.next_term().await;
            tokio::select! {
                biased;
                () = roles.end_of(term) => {}
                output = job() => return output,
            }
        }
    }

    /// Gives the followers time to read their last answers, and that the term has ended.
    pub async fn leave(&self) {
        let _ = tokio::time::timeout(self.lease_time, self.followers.all_gone()).await;
    }
}

fn listen(storage: &Storage) -> Result<TcpListener> {
    let host = storage.peer_host.or_else(|| address_towards_database(storage));
    let address = SocketAddr::new(host.unwrap_or(Ipv4Addr::LOCALHOST.into()), storage.peer_port);
    let listener = TcpListener::bind(address).map_err(|cause| Error::Listen { address, cause })?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Asks the kernel for its route. No packet is sent.
fn address_towards_database(storage: &Storage) -> Option<IpAddr> {
    let server = storage.connection.server()?;
    let database = (&*server.host, server.port).to_socket_addrs().ok()?.next()?;
    let socket = UdpSocket::bind((IpVersion::of(database.ip()).unspecified(), 0)).ok()?;
    socket.connect(database).and_then(|()| socket.local_addr()).ok().map(|address| address.ip())
}
