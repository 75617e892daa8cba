//! The lease, which lives in the head row. The writer keeps it, so a writer that is stuck loses it.
//!
//! No two clocks are compared. The holder counts up `renewals`, and another server takes over once it has
//! watched that number stand still for a whole lease. The holder stops believing in it sooner.
//!
//! A holder that knows of no other server also reserves the head, so that nobody else can commit. It then
//! answers reads from memory alone. It gives the reservation up as soon as another server signs in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::TICKS_PER_LEASE;
use super::followers::Followers;
use super::members::Membership;
use super::role::{Deadline, Role, Roles};
use crate::database::{Database, Lease};
use crate::error::Result;
use crate::log::Entry;
use crate::replica::Replica;
use crate::sql::Statement;

/// The writer's part in the cluster: it leads, or stands by to.
pub struct Leader {
    membership: Arc<Membership>,
    followers: Arc<Followers>,
    role: watch::Sender<Role>,
    lease_time: Duration,
    /// The lease as it was last read, and since when it has been so.
    watched: Option<(Lease, Instant)>,
    terms: u64,
    resigned: bool,
    failing: bool,
}

impl Leader {
    pub(super) fn new(
        membership: Arc<Membership>,
        followers: Arc<Followers>,
        lease_time: Duration,
    ) -> (Self, Roles) {
        let (role, roles) = watch::channel(Role::Follower(None));
        let leader = Self {
            membership,
            followers,
            role,
            lease_time,
            watched: None,
            terms: 0,
            resigned: false,
            failing: false,
        };
        (leader, Roles(roles))
    }

    pub fn id(&self) -> i64 {
        self.membership.id
    }

    pub fn is_alone(&self) -> bool {
        self.role.borrow().is_alone()
    }

    pub fn announce(&self, entry: Entry) {
        self.followers.announce(entry);
    }

    /// Catches up, and renews or takes the lease if it may. Returns the time until that is due again.
    pub async fn keep_up(&mut self, database: &mut Database, replica: &Replica) -> Duration {
        let outcome = self.tick(database, replica).await;
        match &outcome {
            Err(error) if !self.failing => tracing::warn!("cannot reach the database: {error}"),
            Ok(()) if self.failing => tracing::info!("the database answers again"),
            _ => {}
        }
        self.failing = outcome.is_err();
        self.lease_time / TICKS_PER_LEASE / if self.failing { 4 } else { 1 }
    }

    /// Frees the lease, so that another server need not wait it out, and signs off.
    pub async fn resign(&mut self, database: &mut Database) {
        if std::mem::replace(&mut self.resigned, true) {
            return;
        }
        self.role.send_if_modified(|role| {
            let led = matches!(role, Role::Leader { .. });
            *role = if led { Role::Follower(None) } else { *role };
            led
        });
        let free = Statement::new(
            "UPDATE baryon_head SET holder = 0, holder_address = '', reserved_for = 0 WHERE id = 1 AND holder = ?",
        );
        let (free, mut attempts) = (free.bind(self.id()), 1..20_u32);
        // On Galera, a commit through another node can win against this.
        loop {
            match (database.sql.execute(&free).await, attempts.next()) {
                (Ok(_), _) => return self.membership.sign_off(&mut database.sql).await,
                (Err(error), Some(attempt)) if error.may_be_a_conflict() => {
                    tokio::time::sleep(Duration::from_millis(10) * attempt).await;
                }
                (Err(error), _) => {
                    return tracing::warn!(
                        "cannot hand the lead on, so the others will wait for it: {error}"
                    );
                }
            }
        }
    }

    async fn tick(&mut self, database: &mut Database, replica: &Replica) -> Result<()> {
        let lease = replica.catch_up(database).await?.lease;
        if self.may_claim(&lease) && self.claim(database, replica, &lease).await? {
            return Ok(());
        }
        let leader =
            lease.address.filter(|_| lease.holder != self.id()).map(|address| (lease.holder, address));
        if self.role.send_replace(Role::Follower(leader)) != Role::Follower(leader)
            && let Some((_, address)) = leader
        {
            tracing::info!("the server at {address} leads");
        }
        Ok(())
    }

    fn may_claim(&mut self, lease: &Lease) -> bool {
        // This server has just bound that address, so its holder is gone, unless both say 127.0.0.1 on two
        // machines. A reservation is always waited out, because reads rest on it.
        let is_own_stale_lease =
            self.watched.is_none() && !lease.is_reserved && lease.address == Some(self.membership.address);
        self.watched.take_if(|(watched, _)| watched != lease);
        let (_, since) = self.watched.get_or_insert_with(|| (lease.clone(), Instant::now()));
        let has_run_out = since.elapsed() >= self.lease_time;
        let is_free = lease.holder == 0 && !lease.is_reserved;
        !self.resigned && (is_free || lease.holder == self.id() || has_run_out || is_own_stale_lease)
    }

    async fn claim(&mut self, database: &mut Database, replica: &Replica, lease: &Lease) -> Result<bool> {
        let (id, alone) = (self.id(), self.membership.is_alone());
        if let Role::Leader { term, until, alone: true } = { *self.role.borrow() }
            && !alone
        {
            self.role.send_replace(Role::Leader { term, until, alone });
        }
        let until = Deadline::after(self.lease_time - self.lease_time / TICKS_PER_LEASE);
        let claim = Statement::new(
            "UPDATE baryon_head SET holder = ?, holder_address = ?, reserved_for = ?, renewals = renewals + 1 \
             WHERE id = 1 AND holder = ? AND renewals = ?",
        );
        let claim = claim.bind(id).bind(self.membership.address.to_string()).bind(if alone { id } else { 0 });
        if database.sql.execute(&claim.bind(lease.holder).bind(lease.renewals)).await? != 1 {
            return Ok(false);
        }
        // Another server may have committed just before the reservation.
        if alone && !self.is_alone() {
            replica.catch_up(database).await?;
        }
        if lease.holder != id || self.role.borrow().term().is_none() {
            self.terms += 1;
            tracing::info!("this server leads");
        }
        self.role.send_replace(Role::Leader { term: self.terms, until, alone });
        Ok(true)
    }
}
