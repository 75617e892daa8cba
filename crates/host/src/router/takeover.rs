//! Carries out the elector's decisions, on a thread of its own so that heartbeats never wait for the kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use baryon_model::RouterId;

use super::diff::Role;
use super::dossier::{self, Dossier};
use super::namespace::RouterNamespace;
use crate::Result;

const RETRY: Duration = Duration::from_secs(1);

pub struct Takeovers(Sender<Order>);

enum Order {
    Become(RouterId, Role),
    Announce(RouterId),
}

impl Takeovers {
    pub fn start() -> Self {
        let (sender, orders) = mpsc::channel();
        thread::spawn(move || work(&orders));
        Self(sender)
    }

    pub fn order(&self, id: RouterId, role: Role) {
        self.send(Order::Become(id, role));
    }

    /// Draws the router's traffic back to this host.
    pub fn announce(&self, id: RouterId) {
        self.send(Order::Announce(id));
    }

    fn send(&self, order: Order) {
        // An elector that can only talk would hold routers that it does not run.
        self.0.send(order).expect("the takeover thread runs as long as the elector");
    }
}

fn work(orders: &Receiver<Order>) {
    let mut pending = BTreeMap::new();
    loop {
        let first = match orders.recv_timeout(RETRY) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let mut to_announce = BTreeSet::new();
        for order in first.into_iter().chain(orders.try_iter()) {
            match order {
                Order::Become(id, role) => drop(pending.insert(id, role)),
                Order::Announce(id) => drop(to_announce.insert(id)),
            }
        }
        if !pending.is_empty() {
            pending.retain(|&id, &mut role| {
                assume(id, role).inspect_err(|error| tracing::warn!(router = %id, "{error}")).is_err()
            });
            // If this cannot be written, the agent learns of the new roles at its next repair.
            let _ = dossier::replace(&dossier::path("verdicts"), &fastrand::u64(..).to_string());
        }
        to_announce
            .into_iter()
            .filter_map(|id| RouterNamespace::open(id).ok()?)
            .for_each(|found| found.announce());
    }
}

fn assume(id: RouterId, role: Role) -> Result<()> {
    if !Dossier::is_complete(id) {
        return Ok(()); // the agent has removed the router meanwhile
    }
    let dossier = Dossier::open(id)?;
    dossier.set_role(role)?;
    match (RouterNamespace::open(id)?, dossier.blueprint()) {
        (Some(namespace), Some(blueprint)) => namespace.converge(&blueprint, role),
        _ => Ok(()),
    }
}
