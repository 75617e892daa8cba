//! The reconciler: one connection to the northbound database, and the loop that keeps it as planned.

mod backlog;
mod claim;
mod diff;
mod inherited;
mod inventory;
mod northd;
mod octavia;
pub mod preview;

use std::sync::Arc;
use std::time::{Duration, Instant};

use backlog::Backlog;
use baryon_model::{Change, Snapshot};
use baryon_ovsdb::{Client, Datum, Endpoint, Monitor, Mutation, Operation, Remote};
use baryon_telemetry::metrics::SERVER;
pub use claim::Claim;
use claim::GLOBAL;
use diff::Diff;
use inventory::Inventory;

use crate::{Error, Key, Name, Planned, Settings, Table, affected, plan};

/// Enough to spread a transaction's cost, and few enough that the server stays responsive.
const KEYS_PER_TRANSACTION: usize = 1000;
const PLANNING_PER_TRANSACTION: Duration = Duration::from_millis(5);

pub struct Northbound<'a> {
    client: Client,
    settings: &'a Settings,
    claim: &'a mut Claim,
    cloud: Arc<Snapshot>,
    inventory: Inventory,
    members: octavia::Members,
    northd: northd::Release,
    backlog: Backlog,
}

impl<'a> Northbound<'a> {
    /// Reads the whole database. The first [`Self::reconcile`] then looks at every key.
    pub async fn connect(
        endpoint: &Endpoint,
        settings: &'a Settings,
        claim: &'a mut Claim,
        cloud: Arc<Snapshot>,
    ) -> Result<Self, Error> {
        let northbound = Self::read(endpoint, settings, claim, cloud).await?;
        northbound.check_same_cloud().map(|()| northbound)
    }

    fn check_same_cloud(&self) -> Result<(), Error> {
        claim::check_same_cloud(self.client.replica(), &self.inventory, &self.cloud)
    }

    async fn read(
        endpoint: &Endpoint,
        settings: &'a Settings,
        claim: &'a mut Claim,
        cloud: Arc<Snapshot>,
    ) -> Result<Self, Error> {
        let mut client = Client::connect(endpoint, "OVN_Northbound").await?;
        let tables = Table::ALL.iter().map(|table| {
            Monitor::new(table.as_str(), table.columns().chain(table.lists().map(|list| list.column)))
        });
        client.monitor(tables.chain([Monitor::new(GLOBAL, ["external_ids", "options"])])).await?;
        let (inventory, members, backlog) = Default::default();
        let northd = northd::Release::of(client.replica());
        let mut northbound = Self { client, settings, claim, cloud, inventory, members, northd, backlog };
        northbound.catch_up()?;
        northbound.backlog.extend(Key::all(&northbound.cloud));
        Ok(northbound)
    }

    /// The member of the cluster that it is connected to.
    pub fn remote(&self) -> &Remote {
        self.client.remote()
    }

    /// Moves on to a newer snapshot. Without the changes that led to it, every key is looked at.
    pub fn advance<'c>(
        &mut self,
        cloud: Arc<Snapshot>,
        changes: Option<impl IntoIterator<Item = &'c Change>>,
    ) {
        match changes {
            Some(changes) => changes.into_iter().for_each(|change| {
                self.backlog.charge(change.project(), affected(change, &cloud, self.settings))
            }),
            None => self.backlog.extend(Key::all(&cloud).chain(self.inventory.keys())),
        }
        self.cloud = cloud;
    }

    pub fn ask_for_a_pass(&mut self) {
        self.backlog.extend([Key::PortSecurity]);
    }

    /// Waits until [`Self::reconcile`] has something to do. Safe to cancel.
    pub async fn needs_work(&mut self) -> Result<(), Error> {
        Ok(self.client.changed_or(self.backlog.next_due()).await?)
    }

    /// Makes one pass over the keys that may be out of order, and returns how many it wrote.
    pub async fn reconcile(&mut self) -> Result<usize, Error> {
        self.reconcile_with(|_, _| {}).await
    }

    /// `after_step` is told how many keys each step wrote, and may [advance](Self::advance). What quiet projects have
    /// changed is then written before the pass goes on.
    pub async fn reconcile_with(
        &mut self,
        mut after_step: impl FnMut(&mut Self, usize),
    ) -> Result<usize, Error> {
        self.catch_up()?;
        let mut written = if self.backlog.has_a_busy_project() { self.write_quiet(&[]).await? } else { 0 };
        let (cloud, keys) = (self.cloud.clone(), self.backlog.take());
        let (mut rest, mut most) = (&keys[..], KEYS_PER_TRANSACTION);
        while !rest.is_empty() {
            let Step { keys: count, waiting, outcome } =
                self.write(&cloud, &rest[..most.min(rest.len())]).await;
            for (key, missing) in waiting {
                postpone(&mut self.backlog, key, format_args!("it waits for {missing:?}"));
            }
            after_step(self, *outcome.as_ref().unwrap_or(&0));
            match outcome {
                Ok(count) => written += count,
                // Halving finds the key at fault, and lets all the others through.
                Err(baryon_ovsdb::Error::Rejected { .. }) if count > 1 => {
                    most = count / 2;
                    continue;
                }
                Err(rejection @ baryon_ovsdb::Error::Rejected { .. }) => {
                    postpone(&mut self.backlog, rest[0], rejection)
                }
                Err(error) => return Err(error.into()),
            }
            (rest, most) = (&rest[count..], KEYS_PER_TRANSACTION.min(most * 2));
            tokio::task::yield_now().await;
            self.catch_up()?;
            if !rest.is_empty() {
                written += self.write_quiet(rest).await?;
            }
        }
        self.keep_global_options().await?;
        SERVER.ovn_revision.set(cloud.revision);
        SERVER.ovn_failing_resources.set(self.backlog.failures() as u64);
        Ok(written)
    }

    /// One try, ahead of their turn. A key that the pass has yet to reach would be written there as it was before.
    async fn write_quiet(&mut self, rest_of_pass: &[Key]) -> Result<usize, Error> {
        let mut keys = self.backlog.take_quiet();
        // The next pass looks at all of them once more.
        self.backlog.extend(keys.iter().copied());
        keys.retain(|key| rest_of_pass.binary_search(key).is_err());
        let (cloud, mut rest, mut written) = (self.cloud.clone(), &keys[..], 0);
        while !rest.is_empty() {
            let step = self.write(&cloud, rest).await;
            self.catch_up()?;
            written += match step.outcome {
                Err(baryon_ovsdb::Error::Rejected { .. }) => 0,
                outcome => outcome?,
            };
            rest = &rest[step.keys..];
        }
        Ok(written)
    }

    /// Raises `nb_cfg`, which each live chassis then echoes in the southbound database.
    pub async fn ping_chassis(&mut self) -> Result<(), Error> {
        self.client.transact(&[Operation::mutate(GLOBAL, .., [Mutation::increment("nb_cfg")])]).await?;
        Ok(())
    }

    /// By OVN's own default, the address of a guest that is off would seem to be in use.
    async fn keep_global_options(&mut self) -> Result<(), Error> {
        const OPTION: &str = "ignore_lsp_down";
        let Some((global, row)) = self.client.replica().rows(GLOBAL).next() else { return Ok(()) };
        let (present, configured) =
            (row["options"].get(OPTION), self.settings.ignore_lsp_down.map(|it| it.to_string()));
        let wanted = configured.as_deref().or(present).unwrap_or("false");
        if present != Some(wanted) {
            let swap = [
                Mutation::delete("options", Datum::set([OPTION])),
                Mutation::insert("options", Datum::map([(OPTION, wanted)])),
            ];
            self.client.transact(&[Operation::mutate(GLOBAL, global, swap)]).await?;
        }
        Ok(())
    }

    /// Takes in what changed in the database. Baryon's own writes count too, so each is checked once more.
    fn catch_up(&mut self) -> Result<(), Error> {
        let changes = self.client.take_changes()?;
        self.backlog.extend(self.inventory.update(self.client.replica(), &changes));
        self.backlog.extend(self.members.update(self.client.replica(), &changes, &self.cloud));
        let northd = northd::Release::of(self.client.replica());
        if northd != std::mem::replace(&mut self.northd, northd) {
            self.backlog.extend(Key::all(&self.cloud));
        }
        self.claim.check(self.client.replica())
    }

    /// The plan, fitted to this database.
    fn rows_of(&self, cloud: &Snapshot, key: Key) -> Vec<Planned> {
        let mut rows = plan(cloud, self.settings, key);
        inherited::adapt(&mut rows, key, cloud, self.client.replica(), &self.inventory);
        for row in &mut rows {
            self.members.centralise(cloud, row);
            self.northd.withhold_unknown(row);
        }
        rows
    }

    /// One transaction, for as many of the first keys as it has room for.
    async fn write(&mut self, cloud: &Snapshot, keys: &[Key]) -> Step {
        let (mut diff, started) = (Diff::new(self.client.replica(), &self.inventory), Instant::now());
        let (mut count, mut differing, mut waiting) = (0, 0, Vec::new());
        for &key in keys {
            match diff.add(key, &self.rows_of(cloud, key)) {
                Ok(true) => differing += 1,
                Ok(false) => self.backlog.mark_in_sync(key),
                Err(missing) => waiting.push((key, missing)),
            }
            count += 1;
            if started.elapsed() > PLANNING_PER_TRANSACTION {
                break;
            }
        }
        let mut outcome = Ok(differing);
        if differing > 0 {
            let mut operations = self.claim.guard(self.client.replica(), cloud.epoch);
            operations.extend(diff.finish());
            outcome = self.client.transact(&operations).await.map(|_| differing);
        }
        Step { keys: count, waiting, outcome }
    }
}

struct Step {
    /// How many it looked at.
    keys: usize,
    /// Those that need a row which is not there.
    waiting: Vec<(Key, Name)>,
    /// How many it wrote.
    outcome: baryon_ovsdb::Result<usize>,
}

fn postpone(backlog: &mut Backlog, key: Key, cause: impl std::fmt::Display) {
    if backlog.postpone(key) {
        tracing::warn!("cannot write {key:?} to OVN's northbound database, and will keep trying: {cause}");
    }
}
