//! A standby's part: writes what the active host sends into the router's own table.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use baryon_host_kernel::conntrack::{Flow, Table};
use baryon_host_kernel::{Context, Result};
use baryon_model::RouterId;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{debug, warn};
use uuid::Uuid;

use super::{MAGIC, Message, REFRESH_INTERVAL, Shared, TIMEOUT, open_table, receive};
use crate::heartbeat::PORT;

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// After so many attempts in vain, the copy no longer counts. A dead host has been replaced before then.
const MAX_FAILURES: u32 = 3;

pub struct Follower {
    pub id: RouterId,
    pub token: Uuid,
    pub own_ip: IpAddr,
    pub source: IpAddr,
    pub shared: Arc<Shared>,
}

impl Follower {
    pub async fn run(self) {
        let mut failures = 0;
        loop {
            let next_attempt = Instant::now() + RETRY_INTERVAL;
            failures += 1;
            let Err(error) = self.follow(&mut failures).await;
            if failures == MAX_FAILURES {
                warn!(router = %self.id, "connections through SNAT would not survive a failover: {error}");
                self.shared.is_current.store(false, Relaxed);
            }
            sleep_until(next_attempt).await;
        }
    }

    async fn follow(&self, failures: &mut u32) -> Result<Infallible> {
        let action = || format!("copy them from TCP port {PORT} of {}", self.source);
        let mut stream = self.dial().await.to(action)?;
        let ((), table, own) = open_table(self.id, || Ok(())).await?;
        let name = |flow: Flow| (flow.protocol, flow.original);
        let mut unconfirmed: HashMap<_, _> = own.into_iter().map(|it| (name(it.flow), it.flow)).collect();
        loop {
            for message in
                timeout(REFRESH_INTERVAL + TIMEOUT, receive(&mut stream)).await.to(action)?.to(action)?
            {
                match &message {
                    Message::Put(connection) => drop(unconfirmed.remove(&name(connection.flow))),
                    Message::Remove(_) => {}
                    Message::Synced => {
                        for flow in std::mem::take(&mut unconfirmed).into_values() {
                            self.apply(&table, Message::Remove(flow));
                            consume_budget().await;
                        }
                        self.shared.is_current.store(true, Relaxed);
                        *failures = 0;
                    }
                }
                self.apply(&table, message);
            }
        }
    }

    /// From the election address, by which the other host knows this one.
    async fn dial(&self) -> io::Result<TcpStream> {
        let socket = if self.own_ip.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.bind((self.own_ip, 0).into())?;
        let mut stream = timeout(RETRY_INTERVAL * 2, socket.connect((self.source, PORT).into())).await??;
        stream.write_all(&[&MAGIC[..], self.token.as_bytes()].concat()).await.map(|()| stream)
    }

    /// One connection that the kernel refuses must not cost the others their copy.
    fn apply(&self, table: &Table, message: Message) {
        let outcome = match (message, self.shared.is_active.load(Relaxed)) {
            (Message::Put(connection), true) => table.add(&connection).map(drop),
            (Message::Put(mut connection), false) => {
                // No packet keeps it alive here. The active host says when it ends.
                connection.timeout = connection.timeout.saturating_add(2 * REFRESH_INTERVAL.as_secs() as u32);
                table.put(&connection).map(drop)
            }
            (Message::Remove(flow), false) => table.remove(&flow),
            (Message::Remove(_), true) | (Message::Synced, _) => Ok(()),
        };
        outcome.unwrap_or_else(|error| debug!(router = %self.id, "{error}"));
    }
}
