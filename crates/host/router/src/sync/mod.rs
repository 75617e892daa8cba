//! Keeps a copy of the active host's translated connections in each standby's kernel, as `conntrackd` would.
//!
//! A standby dials the active host once for each router, and sends [`MAGIC`] and the election's token. It gets all
//! connections, then `Synced`, and then each change. To start afresh, either side hangs up. All routers share one
//! thread and take turns on it, so a flood of connections through one slows only its own copy.

mod active;
mod standby;

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use baryon_host_kernel::conntrack::{Connection, Flow, Table};
use baryon_host_kernel::{Context, Error, Namespace, Result};
use baryon_model::RouterId;
use baryon_protocol::host::Election;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{self, Runtime};
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking, yield_now};
use tokio::time::timeout;
use uuid::Uuid;

const MAGIC: [u8; 8] = *b"baryonc1";

/// Packets put a connection's end off without an event, so the whole copy is made anew this often.
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
const TIMEOUT: Duration = Duration::from_secs(10);

/// What a router handles in one turn.
const MAX_BATCH: usize = 256;
const MAX_BATCH_BYTES: u32 = 1 << 20;

/// Sent in batches, each as its length in four bytes and then in postcard's format.
#[derive(Serialize, Deserialize)]
enum Message {
    Put(Connection),
    Remove(Flow),
    Synced,
}

type Elections = BTreeMap<RouterId, Election>;

pub struct ConnectionSync {
    runtime: Runtime,
    ip: IpAddr,
    elections: watch::Sender<Elections>,
}

/// One router's copy on this host.
#[derive(Default)]
pub struct Replica {
    shared: Arc<Shared>,
    source: Option<IpAddr>,
    task: JoinSet<()>,
}

#[derive(Default)]
struct Shared {
    /// This host runs the router, so what it has counts for more than what it is told.
    is_active: AtomicBool,
    is_current: AtomicBool,
}

impl ConnectionSync {
    /// Listens at the election address.
    pub fn start(ip: IpAddr) -> Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        builder.worker_threads(1).max_blocking_threads(2).thread_name("baryon-sync").enable_all();
        let runtime = builder.build().to(|| "start a runtime")?;
        let (elections, known) = watch::channel(Elections::new());
        runtime.spawn(active::listen(ip, known));
        Ok(Self { runtime, ip, elections })
    }

    /// Only a router's candidates are served.
    pub fn set_elections(&self, elections: Elections) {
        self.elections.send_replace(elections);
    }

    /// Keeps the replica up to date from `source`, if there is one.
    pub fn steer(&self, replica: &mut Replica, id: RouterId, token: Uuid, source: Option<IpAddr>) {
        if std::mem::replace(&mut replica.source, source) != source {
            replica.task = JoinSet::new();
            if let Some(source) = source {
                let follower =
                    standby::Follower { id, token, own_ip: self.ip, source, shared: replica.shared.clone() };
                replica.task.spawn_on(follower.run(), self.runtime.handle());
            }
        }
    }
}

impl Replica {
    pub fn set_active(&self, is_active: bool) {
        self.shared.is_active.store(is_active, Relaxed);
        self.shared.is_current.fetch_or(is_active, Relaxed);
    }

    /// Whether this host could take over with the router's connections.
    pub fn is_current(&self) -> bool {
        self.shared.is_current.load(Relaxed)
    }
}

/// Others pass a router whether it knows them or not. One that nobody has answered is opened again at no cost.
fn is_worth_copying(connection: &Connection) -> bool {
    connection.flow.is_translated() && connection.is_answered()
}

/// Opens the router's table, and lists what is worth copying. `first` runs in its namespace before that.
async fn open_table<T: Send + 'static>(
    id: RouterId,
    first: fn() -> Result<T>,
) -> Result<(T, Table, Vec<Connection>)> {
    let open = move || {
        let namespace = Namespace::open(&crate::namespace::name(id))?;
        namespace.ok_or_else(|| Error::Refused("this host does not have the router".into()))?.run(|| {
            let (prepared, table) = (first()?, Table::open()?);
            let connections = table.list()?.into_iter().filter(is_worth_copying).collect();
            Ok((prepared, table, connections))
        })
    };
    spawn_blocking(open).await.to(|| "list connections")?
}

async fn send(stream: &mut TcpStream, batch: &[Message]) -> io::Result<()> {
    let bytes = postcard::to_stdvec(batch).map_err(io::Error::other)?;
    timeout(TIMEOUT, stream.write_all(&[&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat())).await??;
    yield_now().await;
    Ok(())
}

async fn receive(stream: &mut TcpStream) -> io::Result<Vec<Message>> {
    yield_now().await;
    let length = stream.read_u32().await?;
    let mut bytes = Vec::new();
    stream.take(length.min(MAX_BATCH_BYTES).into()).read_to_end(&mut bytes).await?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
