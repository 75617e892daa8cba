//! Carries out the elector's decisions, on a thread of its own so that heartbeats never wait for the kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use baryon_host_kernel::Result;
use baryon_model::RouterId;

use crate::diff::Role;
use crate::namespace::RouterNamespace;
use crate::state_dir::{self, ROLE_CHANGES, RouterStateDir};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const LOCK_INTERVAL: Duration = Duration::from_millis(20);

pub struct Failover(Sender<Request>);

enum Request {
    SetRole(RouterId, Role),
    Announce(RouterId),
}

impl Failover {
    pub fn start() -> Self {
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || work(&requests));
        Self(sender)
    }

    pub fn set_role(&self, id: RouterId, role: Role) {
        self.send(Request::SetRole(id, role));
    }

    /// Draws the router's traffic back to this host.
    pub fn announce(&self, id: RouterId) {
        self.send(Request::Announce(id));
    }

    fn send(&self, request: Request) {
        // An elector that can only talk would hold routers that it does not run.
        self.0.send(request).expect("the failover thread runs as long as the elector");
    }
}

fn work(requests: &Receiver<Request>) {
    let (mut pending, mut awaits_lock) = (BTreeMap::new(), false);
    loop {
        let first = match requests.recv_timeout(if std::mem::take(&mut awaits_lock) {
            LOCK_INTERVAL
        } else {
            RETRY_INTERVAL
        }) {
            Err(RecvTimeoutError::Disconnected) => return,
            received => received.ok(),
        };
        let mut to_announce = BTreeSet::new();
        for request in first.into_iter().chain(requests.try_iter()) {
            match request {
                Request::SetRole(id, role) => drop(pending.insert(id, role)),
                Request::Announce(id) => drop(to_announce.insert(id)),
            }
        }
        if !pending.is_empty() {
            pending.retain(|&id, &mut role| {
                // The agent may take long over one project's router, and the others must not wait for that.
                let is_locked = RouterStateDir::is_locked(id);
                awaits_lock |= is_locked;
                is_locked
                    || switch_role(id, role)
                        .inspect_err(|error| tracing::warn!(router = %id, "{error}"))
                        .is_err()
            });
            // If this cannot be written, the agent learns of the new roles at its next repair.
            let _ = state_dir::replace(ROLE_CHANGES, &fastrand::u64(..).to_string());
        }
        let namespaces = to_announce.into_iter().filter_map(|id| RouterNamespace::open(id).ok()?);
        namespaces.for_each(|namespace| namespace.announce());
    }
}

fn switch_role(id: RouterId, role: Role) -> Result<()> {
    if !RouterStateDir::is_complete(id) {
        return Ok(()); // the agent has removed the router meanwhile
    }
    let state_dir = RouterStateDir::open(id)?;
    let is_new_role = RouterStateDir::role_of(id) != role;
    state_dir.set_role(role)?;
    let (Some(namespace), Some(config)) = (RouterNamespace::open(id)?, state_dir.config()) else {
        return Ok(());
    };
    // With half of its routes, the router would tell guests that their servers cannot be reached.
    namespace.set_forwarding(!is_new_role)?;
    let outcome = namespace.converge(&config, role).and(namespace.set_forwarding(true));
    if is_new_role {
        tracing::info!(router = %id, "this host is now {role:?}");
    }
    outcome
}
