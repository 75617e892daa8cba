//! What this server believes its part to be. A belief that it leads runs out by itself.

use std::future::pending;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// Of the server with this id and address, if any leads.
    Follower(Option<(i64, SocketAddr)>),
    Leader {
        /// Counts this server's terms as the leader.
        term: u64,
        until: Deadline,
        /// No other server can commit before `until`, so reads need not check the head.
        alone: bool,
    },
}

/// Passes when either clock says so: the steady one stands still while a machine is suspended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Deadline(Instant, SystemTime);

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self(Instant::now() + time, SystemTime::now() + time)
    }

    fn has_passed(self) -> bool {
        Instant::now() >= self.0 || SystemTime::now() >= self.1
    }
}

impl Role {
    /// The term, if this server leads now.
    pub fn term(self) -> Option<u64> {
        match self {
            Self::Leader { term, until, .. } if !until.has_passed() => Some(term),
            _ => None,
        }
    }

    pub fn is_alone(self) -> bool {
        matches!(self, Self::Leader { alone: true, .. }) && self.term().is_some()
    }

    fn leader(self) -> Option<(i64, SocketAddr)> {
        if let Self::Follower(leader) = self { leader } else { None }
    }
}

/// The roles that this server has, one after another.
#[derive(Clone)]
pub struct Roles(pub watch::Receiver<Role>);

impl Roles {
    pub fn term(&self) -> Option<u64> {
        self.0.borrow().term()
    }

    pub fn is_alone(&self) -> bool {
        self.0.borrow().is_alone()
    }

    /// Waits until this server leads.
    pub async fn next_term(&mut self) -> u64 {
        self.wait_for(Role::term).await
    }

    pub async fn end_of(&mut self, term: u64) {
        loop {
            let role = *self.0.borrow_and_update();
            let Role::Leader { until, .. } = role else { return };
            if role.term() != Some(term) {
                return;
            }
            if let Ok(Err(_closed)) = tokio::time::timeout_at(until.0.into(), self.0.changed()).await {
                return;
            }
        }
    }

    /// Waits until another server leads.
    pub async fn next_leader(&mut self) -> (i64, SocketAddr) {
        self.wait_for(Role::leader).await
    }

    pub async fn loss_of(&mut self, leader: (i64, SocketAddr)) {
        self.wait_for(|role| (role.leader() != Some(leader)).then_some(())).await;
    }

    async fn wait_for<T>(&mut self, find: impl Fn(Role) -> Option<T>) -> T {
        loop {
            let role = *self.0.borrow_and_update();
            if let Some(found) = find(role) {
                return found;
            }
            if self.0.changed().await.is_err() {
                pending::<()>().await;
            }
        }
    }
}
