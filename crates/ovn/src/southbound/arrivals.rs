//! When a migrating guest may come: its destination has the port's flows, and the other chassis send to both hosts.
//!
//! Only a port's main chassis says so. But every chassis echoes `nb_cfg` once it has the flows for all that
//! came before, so one is ready when it has echoed a value that followed the destination's claim.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use baryon_model::{PortId, RouterId, Snapshot};
use baryon_ovsdb::{Replica, Row};
use tokio::time::Instant;

/// How long a chassis other than the destination is waited for.
const PATIENCE: Duration = Duration::from_secs(5);

/// What one subject waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Awaited {
    Flows(PortId),
    /// That the source of a finished migration lets the port go.
    Release(PortId),
    /// The flows that send a port's frames to a Linux bridge too.
    Crossing(PortId),
    Router(RouterId),
}

impl Awaited {
    pub fn port(self) -> Option<PortId> {
        match self {
            Self::Flows(id) | Self::Release(id) | Self::Crossing(id) => Some(id),
            Self::Router(_) => None,
        }
    }
}

/// What nobody asks about in a round is forgotten.
#[derive(Default)]
pub struct Arrivals {
    earlier: HashMap<Awaited, Wait>,
    waiting: HashMap<Awaited, Wait>,
}

#[derive(Clone, Copy)]
struct Wait {
    /// 0 if it waits for none.
    echo: i64,
    /// Present once only chassis are missing that can be done without.
    until: Option<Instant>,
}

impl Arrivals {
    /// Returns what to ask about again.
    pub fn start_round(&mut self) -> impl Iterator<Item = Awaited> {
        self.earlier = std::mem::take(&mut self.waiting);
        self.earlier.keys().copied()
    }

    /// Whether the chassis have the flows for what the database holds now. Those in `needed` are waited for for ever.
    pub fn has_flows(&mut self, replica: &Replica, cloud: &Snapshot, what: Awaited, needed: &[&Row]) -> bool {
        let next = replica.global("SB_Global", "nb_cfg").as_integer().unwrap_or(0) + 1;
        let earlier = self.earlier.get(&what).filter(|wait| wait.echo > 0);
        // A northbound database that was made anew counts from the start.
        let echo = earlier.map_or(next, |wait| wait.echo.min(next));
        let rows =
            replica.rows("Chassis_Private").filter(|(_, row)| row["nb_cfg"].as_integer() >= Some(echo));
        let echoed: HashSet<_> = rows.filter_map(|(_, row)| row["name"].as_str()).collect();
        let has_needed =
            needed.iter().all(|it| it["name"].as_str().is_some_and(|name| echoed.contains(name)));
        let until = has_needed.then(|| self.deadline(what));

        let mut live =
            cloud.agents.chassis(()).filter(|agent| agent.alive).filter_map(|agent| agent.chassis());
        let is_ready =
            until.is_some_and(|until| until <= Instant::now() || live.all(|it| echoed.contains(&*it.name)));
        if !is_ready {
            self.waiting.insert(what, Wait { echo, until });
        }
        is_ready
    }

    /// Whether it has been waited for long enough.
    pub fn is_overdue(&mut self, what: Awaited) -> bool {
        let until = self.deadline(what);
        let is_overdue = until <= Instant::now();
        if !is_overdue {
            self.waiting.insert(what, Wait { echo: 0, until: Some(until) });
        }
        is_overdue
    }

    pub fn ask_again(&mut self, what: Awaited) {
        self.waiting.insert(what, Wait { echo: 0, until: None });
    }

    fn deadline(&self, what: Awaited) -> Instant {
        self.earlier.get(&what).and_then(|wait| wait.until).unwrap_or(Instant::now() + PATIENCE)
    }

    /// Whether something has begun to wait for an echo.
    pub fn has_new(&self) -> bool {
        self.waiting
            .iter()
            .any(|(what, wait)| wait.echo > 0 && self.earlier.get(what).is_none_or(|it| it.echo == 0))
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.waiting.values().filter_map(|wait| wait.until).min()
    }
}
