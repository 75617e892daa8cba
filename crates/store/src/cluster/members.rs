//! The list of live servers, and the housekeeping that each does besides serving.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use baryon_config::Storage;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::TICKS_PER_LEASE;
use super::role::Roles;
use crate::database::Database;
use crate::error::Result;
use crate::history::Pruner;
use crate::replica::Replica;
use crate::sql::{Connection, Row, Statement};
use crate::{Heartbeats, Release, apart, now, random_id};

/// A server as it last signed in.
#[derive(Debug, Clone)]
pub struct Member {
    id: i64,
    pub address: String,
    pub version: String,
    /// The newest format that it can read.
    pub format: i64,
    pub silent_for: Duration,
    pub leads: bool,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub format: i64,
    pub epoch: Uuid,
    pub revision: u64,
    pub servers: Vec<Member>,
}

/// Looks at a store without joining it.
pub async fn status(storage: &Storage) -> Result<Status> {
    let storage = storage.clone();
    apart(async move {
        let mut database = Database::inspect(&storage, Release::THIS).await?;
        let (head, mut servers) = (database.head().await?, members(&mut database.sql).await?);
        servers.iter_mut().for_each(|server| server.leads = server.id == head.lease.holder);
        Ok(Status { format: database.format(), epoch: head.epoch, revision: head.revision, servers })
    })
    .await
}

/// This server's entry in the list.
pub struct Membership {
    pub id: i64,
    pub address: SocketAddr,
    release: Release,
    expiry: Duration,
    alone: AtomicBool,
    /// Held while it signs, or a signature on its way would outlive the server and hold up an upgrade.
    signed_off: Mutex<bool>,
}

impl Membership {
    pub fn new(release: Release, address: SocketAddr, lease_time: Duration) -> Self {
        let (id, expiry) = (random_id(), expiry(lease_time));
        Self { id, address, release, expiry, alone: false.into(), signed_off: false.into() }
    }

    /// Only a hint: a server that is missed here forwards its commands, or waits.
    pub fn is_alone(&self) -> bool {
        self.alone.load(Relaxed)
    }

    pub async fn sign(&self, sql: &mut Connection) -> Result<()> {
        let signed_off = self.signed_off.lock().await;
        if *signed_off {
            return Ok(());
        }
        let (address, Release { version, format }) = (self.address.to_string(), self.release);
        let row = [self.id.into(), address.as_str().into(), version.into(), format.into(), now().0.into()];
        let columns = ["id", "address", "version", "format", "seen_at"];
        for statement in sql.dialect().upsert("baryon_servers", columns, vec![row]) {
            sql.execute(&statement).await?;
        }
        let mut alone = true;
        for other in members(sql).await?.into_iter().filter(|member| member.id != self.id) {
            if other.silent_for > self.expiry {
                sql.execute(&delete_member(other.id)).await?;
            } else {
                alone = false;
            }
        }
        self.alone.store(alone, Relaxed);
        Ok(())
    }

    pub async fn sign_off(&self, sql: &mut Connection) {
        *self.signed_off.lock().await = true;
        let _ = sql.execute(&delete_member(self.id)).await;
    }
}

/// Signs in and shares heartbeats. On the leader, also deletes what is too old.
pub async fn do_housekeeping(
    storage: Storage,
    membership: Arc<Membership>,
    roles: Roles,
    replica: Arc<Replica>,
    heartbeats: Arc<Heartbeats>,
) {
    const MAX_CLEANUP_STEPS: usize = 20;
    let (mut database, mut pruner, mut pruning_for) = (Database::new(&storage), Pruner::default(), None);
    loop {
        let housekeeping = async {
            membership.sign(&mut database.sql).await?;
            heartbeats.share(&mut database.sql).await?;
            for _ in 0..MAX_CLEANUP_STEPS {
                let (cloud, Some(term)) = (replica.published.snapshot(), roles.term()) else { break };
                if pruning_for.replace((cloud.epoch, term)) != Some((cloud.epoch, term)) {
                    pruner = Pruner::default();
                }
                if !(database.prune_log(cloud.revision).await?
                    | pruner.step(&mut database.sql, &storage).await?)
                {
                    break;
                }
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = housekeeping.await {
            tracing::debug!("housekeeping will be tried again: {error}");
        }
        tokio::time::sleep(storage.lease_time / TICKS_PER_LEASE).await;
    }
}

/// A server that is silent for longer is taken off the list.
fn expiry(lease_time: Duration) -> Duration {
    Duration::from_secs(2) + lease_time * 3
}

pub async fn live_members(sql: &mut Connection, lease_time: Duration) -> Result<Vec<Member>> {
    let mut members = members(sql).await?;
    members.retain(|member| member.silent_for <= expiry(lease_time));
    Ok(members)
}

async fn members(sql: &mut Connection) -> Result<Vec<Member>> {
    let query =
        Statement::new("SELECT id, address, version, format, seen_at FROM baryon_servers ORDER BY address");
    let read = |row: &dyn Row| {
        let silent_for = Duration::from_secs((now().0 - row.number(4)?).try_into().unwrap_or(0));
        let (address, version) = (row.text(1)?.into(), row.text(2)?.into());
        Ok(Member { id: row.number(0)?, address, version, format: row.number(3)?, silent_for, leads: false })
    };
    sql.all(&query, read).await
}

fn delete_member(id: i64) -> Statement {
    Statement::new("DELETE FROM baryon_servers WHERE id = ?").bind(id)
}
