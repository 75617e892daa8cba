//! When a migrating guest may come: its destination has the port's flows, and the other chassis send to both hosts.
//!
//! Only a port's main chassis says so. But every chassis echoes `nb_cfg` once it has the flows for all that
//! came before, so one is ready when it has echoed a value that followed the destination's claim.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use baryon_model::{PortId, Snapshot};
use baryon_ovsdb::{Replica, Row};
use tokio::time::Instant;

/// How long a chassis other than the destination is waited for.
const PATIENCE: Duration = Duration::from_secs(5);

/// A port that nobody asks about in a round is forgotten.
#[derive(Default)]
pub struct Arrivals {
    earlier: HashMap<PortId, Wait>,
    waiting: HashMap<PortId, Wait>,
}

#[derive(Clone, Copy)]
struct Wait {
    /// Absent once the guest has moved.
    echo: Option<i64>,
    /// Present once only other chassis are missing.
    until: Option<Instant>,
}

impl Arrivals {
    /// Returns the ports to ask about again.
    pub fn start_round(&mut self) -> impl Iterator<Item = PortId> {
        self.earlier = std::mem::take(&mut self.waiting);
        self.earlier.keys().copied()
    }

    /// `chassis` has claimed the port.
    pub fn has_flows(&mut self, replica: &Replica, cloud: &Snapshot, port: PortId, chassis: &Row) -> bool {
        let next = replica.global("SB_Global", "nb_cfg").as_integer().unwrap_or(0) + 1;
        let earlier = self.earlier.get(&port).filter(|wait| wait.echo.is_some());
        // A northbound database that was made anew counts from the start.
        let echo = earlier.and_then(|wait| wait.echo).map_or(next, |echo| echo.min(next));
        let rows =
            replica.rows("Chassis_Private").filter(|(_, row)| row["nb_cfg"].as_integer() >= Some(echo));
        let echoed: HashSet<_> = rows.filter_map(|(_, row)| row["name"].as_str()).collect();
        let is_there = chassis["name"].as_str().is_some_and(|name| echoed.contains(name));
        let until =
            is_there.then(|| earlier.and_then(|wait| wait.until).unwrap_or(Instant::now() + PATIENCE));

        let mut live =
            cloud.agents.chassis(()).filter(|agent| agent.alive).filter_map(|agent| agent.chassis());
        let is_ready =
            until.is_some_and(|until| until <= Instant::now() || live.all(|it| echoed.contains(&*it.name)));
        if !is_ready {
            self.waiting.insert(port, Wait { echo: Some(echo), until });
        }
        is_ready
    }

    /// Whether the source of a finished migration has been waited for long enough.
    pub fn is_overdue(&mut self, port: PortId) -> bool {
        let until = self.earlier.get(&port).and_then(|wait| wait.until).unwrap_or(Instant::now() + PATIENCE);
        let is_overdue = until <= Instant::now();
        if !is_overdue {
            self.waiting.insert(port, Wait { echo: None, until: Some(until) });
        }
        is_overdue
    }

    pub fn has_new(&self) -> bool {
        let was_known = |port| self.earlier.get(port).is_some_and(|wait: &Wait| wait.echo.is_some());
        self.waiting.iter().any(|(port, wait)| wait.echo.is_some() && !was_known(port))
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.waiting.values().filter_map(|wait| wait.until).min()
    }
}
