//! Bounds the work in progress, in all and for each project, so that one project's flood leaves room for others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use baryon_model::{CredentialId, ProjectId};
use http::StatusCode;
use http::header::RETRY_AFTER;

use super::permit::Queues;
use super::{Fault, Result};

const MAX_TOTAL_LOAD: Load = Load { requests: 4096, body_bytes: 64 << 20 };
const MAX_ACCOUNT_LOAD: Load = Load { requests: 256, body_bytes: 16 << 20 };

/// The limit on requests is enough to bound smaller bodies.
pub(super) const SMALL_BODY_BYTES: usize = 16 << 10;

pub struct Admission {
    in_flight: Mutex<InFlight>,
    pub(super) queues: Queues,
}

#[derive(Default)]
struct InFlight {
    all: Load,
    accounts: HashMap<Account, (Load, Arc<Queues>)>,
}

/// Whose share a request counts against.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Account {
    Project(ProjectId),
    /// An agent or a driver.
    Credential(CredentialId),
    Anonymous,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Load {
    requests: usize,
    body_bytes: usize,
}

/// Counts one request, until it is dropped.
pub struct Charge {
    pub(super) admission: Arc<Admission>,
    /// The account's own.
    pub(super) queues: Arc<Queues>,
    account: Account,
    load: Load,
}

impl Default for Admission {
    fn default() -> Self {
        Self { in_flight: Mutex::default(), queues: Queues::of_server() }
    }
}

impl Admission {
    /// `body_bytes` is the most that the body can be. It has not been read yet.
    pub fn admit(self: &Arc<Self>, account: Account, body_bytes: usize) -> Result<Charge> {
        let load = Load {
            // Strangers share one account, and slow ones must not keep health checks out.
            requests: (account != Account::Anonymous || body_bytes > 0).into(),
            body_bytes: if body_bytes > SMALL_BODY_BYTES { body_bytes } else { 0 },
        };
        let InFlight { all, accounts } = &mut *self.in_flight();
        let (own, queues) = accounts
            .entry(account.clone())
            .or_insert_with(|| (Load::default(), Arc::new(Queues::of_account())));
        if !own.has_room(load, MAX_ACCOUNT_LOAD) {
            let message = "This project has too many requests in progress.";
            return Err(Fault::new(StatusCode::TOO_MANY_REQUESTS, "HTTPTooManyRequests", message)
                .with_header(RETRY_AFTER, "1"));
        }
        if !all.has_room(account.in_total(load), MAX_TOTAL_LOAD) {
            if *own == Load::default() {
                accounts.remove(&account);
            }
            return Err(Fault::unavailable("This server has too many requests in progress."));
        }
        own.add(load);
        all.add(account.in_total(load));
        Ok(Charge { admission: self.clone(), queues: queues.clone(), account, load })
    }

    /// Whether no user's request is in progress.
    pub fn is_idle(&self) -> bool {
        self.in_flight().all.requests == 0
    }

    fn in_flight(&self) -> MutexGuard<'_, InFlight> {
        self.in_flight.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    /// What of a load counts for the whole server. One that is full of users' requests must still hear its agents.
    fn in_total(&self, load: Load) -> Load {
        if matches!(self, Self::Project(_)) { load } else { Load { requests: 0, ..load } }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut in_flight = self.admission.in_flight();
        in_flight.all.remove(self.account.in_total(self.load));
        if let Some((own, _)) = in_flight.accounts.get_mut(&self.account) {
            own.remove(self.load);
            if *own == Load::default() {
                in_flight.accounts.remove(&self.account);
            }
        }
    }
}

impl Load {
    /// One body always fits, however large the operator allows it to be.
    fn has_room(self, more: Self, limit: Self) -> bool {
        let fits = |used: usize, more: usize, limit: usize| used == 0 || more == 0 || used + more <= limit;
        fits(self.requests, more.requests, limit.requests)
            && fits(self.body_bytes, more.body_bytes, limit.body_bytes)
    }

    fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.body_bytes += other.body_bytes;
    }

    fn remove(&mut self, other: Self) {
        self.requests -= other.requests;
        self.body_bytes -= other.body_bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(outcome: Result<Charge>) -> StatusCode {
        outcome.map_or_else(|fault| super::super::Reply::from(fault).0.status(), |_| StatusCode::OK)
    }

    fn project(number: usize) -> Account {
        Account::Project(number.to_string().into())
    }

    #[test]
    fn a_projects_flood_leaves_room_for_others_and_ends_with_its_requests() {
        let admission = Arc::new(Admission::default());
        let flood =
            Vec::from_iter((0..MAX_ACCOUNT_LOAD.requests).map(|_| admission.admit(project(0), 0).unwrap()));
        assert_eq!([0, 1].map(|number| status(admission.admit(project(number), 0))), [429, 200]);
        drop(flood);
        assert!(admission.is_idle() && admission.in_flight().accounts.is_empty());
    }

    #[test]
    fn a_full_server_still_takes_health_checks_and_small_bodies() {
        let admission = Arc::new(Admission::default());
        let _uploads =
            [0, 1, 2, 3].map(|it| admission.admit(project(it), MAX_TOTAL_LOAD.body_bytes / 4).unwrap());
        assert_eq!(
            [SMALL_BODY_BYTES, SMALL_BODY_BYTES + 1].map(|size| status(admission.admit(project(4), size))),
            [200, 503]
        );
        let _rest =
            Vec::from_iter((4..MAX_TOTAL_LOAD.requests).map(|it| admission.admit(project(it), 0).unwrap()));
        assert_eq!(
            [project(0), Account::Anonymous].map(|account| status(admission.admit(account, 0))),
            [503, 200]
        );
    }
}
