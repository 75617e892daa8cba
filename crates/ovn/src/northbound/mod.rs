//! The reconciler: one connection to the northbound database, and the loop that keeps it as planned.

mod backlog;
mod claim;
mod diff;
mod inventory;

use std::sync::Arc;

use backlog::Backlog;
use baryon_model::{Change, Snapshot};
use baryon_ovsdb::{Client, Datum, Endpoint, Monitor, Mutation, Operation, Remote};
use baryon_telemetry::metrics::SERVER;
pub use claim::Claim;
use claim::GLOBAL;
use diff::Diff;
use inventory::Inventory;

use crate::{Error, Key, Settings, Table, affected, plan};

/// Enough to spread a transaction's cost, and few enough that the server stays responsive.
const KEYS_PER_TRANSACTION: usize = 1000;

pub struct Northbound<'a> {
    client: Client,
    settings: &'a Settings,
    claim: &'a mut Claim,
    cloud: Arc<Snapshot>,
    inventory: Inventory,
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
        let mut client = Client::connect(endpoint, "OVN_Northbound").await?;
        let tables = Table::ALL.iter().map(|table| {
            Monitor::new(table.as_str(), table.columns().chain(table.lists().map(|list| list.column)))
        });
        client.monitor(tables.chain([Monitor::new(GLOBAL, ["external_ids", "options"])])).await?;
        let (inventory, backlog) = Default::default();
        let mut northbound = Self { client, settings, claim, cloud, inventory, backlog };
        northbound.catch_up()?;
        claim::check_same_cloud(northbound.client.replica(), &northbound.inventory, &northbound.cloud)?;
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
            Some(changes) => {
                self.backlog.extend(changes.into_iter().flat_map(|change| affected(change, &cloud)))
            }
            None => self.backlog.extend(Key::all(&cloud).chain(self.inventory.keys())),
        }
        self.cloud = cloud;
    }

    /// Waits until [`Self::reconcile`] has something to do. Safe to cancel.
    pub async fn needs_work(&mut self) -> Result<(), Error> {
        Ok(self.client.changed_or(self.backlog.next_due()).await?)
    }

    /// Makes one pass over the keys that may be out of order, and returns how many it wrote. `progress` is told
    /// that of each step.
    pub async fn reconcile(&mut self, progress: impl Fn(usize)) -> Result<usize, Error> {
        self.catch_up()?;
        let keys = self.backlog.take();
        let mut batches: Vec<&[Key]> = keys.chunks(KEYS_PER_TRANSACTION).rev().collect();
        let mut written = 0;
        while let Some(batch) = batches.pop() {
            let outcome = self.write(batch).await;
            progress(*outcome.as_ref().unwrap_or(&0));
            match outcome {
                Ok(count) => written += count,
                // Halving finds the key at fault, and lets all the others through.
                Err(rejection @ baryon_ovsdb::Error::Rejected { .. }) => match batch {
                    [key] => postpone(&mut self.backlog, *key, rejection),
                    _ => batches.extend(batch.chunks(batch.len().div_ceil(2)).rev()),
                },
                Err(error) => return Err(error.into()),
            }
            tokio::task::yield_now().await;
            self.catch_up()?;
        }
        self.keep_global_options().await?;
        SERVER.ovn_revision.set(self.cloud.revision);
        SERVER.ovn_failing_resources.set(self.backlog.failures() as u64);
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
        self.claim.check(self.client.replica())
    }

    async fn write(&mut self, keys: &[Key]) -> baryon_ovsdb::Result<usize> {
        let mut diff = Diff::new(self.client.replica(), &self.inventory);
        let mut differing = 0;
        for &key in keys {
            match diff.add(key, &plan(&self.cloud, self.settings, key)) {
                Ok(true) => differing += 1,
                Ok(false) => self.backlog.mark_in_sync(key),
                Err(missing) => postpone(&mut self.backlog, key, format_args!("it waits for {missing:?}")),
            }
        }
        if differing > 0 {
            let mut operations = self.claim.guard(self.client.replica(), self.cloud.epoch);
            operations.extend(diff.finish());
            self.client.transact(&operations).await?;
        }
        Ok(differing)
    }
}

fn postpone(backlog: &mut Backlog, key: Key, cause: impl std::fmt::Display) {
    if backlog.postpone(key) {
        tracing::warn!("cannot write {key:?} to OVN's northbound database, and will keep trying: {cause}");
    }
}
