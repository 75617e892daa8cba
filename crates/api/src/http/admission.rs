//! Bounds the work in progress, in all and for each project, so that one project's flood leaves room for others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use baryon_model::{CredentialId, ProjectId};
use http::StatusCode;
use http::header::RETRY_AFTER;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Fault, Result};

const MAX_TOTAL_LOAD: Load = Load { requests: 4096, body_bytes: 64 << 20 };
const MAX_PROJECT_LOAD: Load = Load { requests: 256, body_bytes: 16 << 20 };

/// The limit on connections is enough to bound smaller bodies.
const SMALL_BODY_BYTES: usize = 16 << 10;

/// How many of a project's requests run at once, and so how many another's can find ahead of it in the writer's
/// queue. Each KiB of a body counts as one more, since a bulk request is that much more work.
const MAX_RUNNING_PER_PROJECT: u32 = 64;

#[derive(Default)]
pub struct Admission(Mutex<InFlight>);

#[derive(Default)]
struct InFlight {
    all: Load,
    accounts: HashMap<Account, (Load, Arc<Semaphore>)>,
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
pub struct Permit {
    admission: Arc<Admission>,
    account: Account,
    load: Load,
    turns: Arc<Semaphore>,
    turn: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Admission {
    /// `body_bytes` is the most that the body can be. It has not been read yet.
    pub fn admit(self: &Arc<Self>, account: Account, body_bytes: usize) -> Result<Permit> {
        // If strangers counted, slow ones could keep agents and health checks out.
        let load = Load {
            requests: matches!(account, Account::Project(_)).into(),
            body_bytes: if body_bytes > SMALL_BODY_BYTES { body_bytes } else { 0 },
        };
        let in_flight = &mut *self.in_flight();
        if in_flight.accounts.get(&account).is_some_and(|(own, _)| !own.has_room(load, MAX_PROJECT_LOAD)) {
            let message = "This project has too many requests in progress.";
            return Err(Fault::new(StatusCode::TOO_MANY_REQUESTS, "HTTPTooManyRequests", message)
                .with_header(RETRY_AFTER, "1"));
        }
        if !in_flight.all.has_room(load, MAX_TOTAL_LOAD) {
            return Err(Fault::unavailable("This server has too many requests in progress."));
        }
        let idle = || (Load::default(), Arc::new(Semaphore::new(MAX_RUNNING_PER_PROJECT as usize)));
        let (own, turns) = in_flight.accounts.entry(account.clone()).or_insert_with(idle);
        own.add(load);
        in_flight.all.add(load);
        Ok(Permit { admission: self.clone(), account, load, turns: turns.clone(), turn: Mutex::default() })
    }

    /// Whether no user's request is in progress.
    pub fn is_idle(&self) -> bool {
        self.in_flight().all.requests == 0
    }

    fn in_flight(&self) -> MutexGuard<'_, InFlight> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit {
    /// Waits behind the project's earlier requests.
    pub async fn take_turn(&self, body_bytes: usize) {
        if let Account::Project(_) = self.account {
            let weight = u32::try_from(1 + body_bytes / 1024)
                .map_or(MAX_RUNNING_PER_PROJECT, |weight| weight.min(MAX_RUNNING_PER_PROJECT));
            let turn = self.turns.clone().acquire_many_owned(weight).await.ok();
            *self.turn.lock().unwrap_or_else(PoisonError::into_inner) = turn;
        }
    }

    /// Lets the project's next request run, because this one only waits from now on.
    pub fn end_turn(&self) {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut in_flight = self.admission.in_flight();
        in_flight.all.remove(self.load);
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

    fn status(outcome: Result<Permit>) -> StatusCode {
        outcome.map_or_else(|fault| super::super::Reply::from(fault).0.status(), |_| StatusCode::OK)
    }

    fn project(number: usize) -> Account {
        Account::Project(number.to_string().into())
    }

    #[test]
    fn a_projects_flood_leaves_room_for_others_and_ends_with_its_requests() {
        let admission = Arc::new(Admission::default());
        let flood =
            Vec::from_iter((0..MAX_PROJECT_LOAD.requests).map(|_| admission.admit(project(0), 0).unwrap()));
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
