//! Who may write to the northbound database, as `NB_Global`'s `external_ids` record it.
//!
//! A server that was paused must not write a stale plan after another has taken over. So each server claims the
//! next epoch, and starts every transaction by requiring that its claim still stands. The claim goes in with
//! its first real write: until then there is nothing to protect, and an idle restart writes nothing.

use baryon_model::Snapshot;
use baryon_ovsdb::{Condition, Datum, Mutation, Operation, Replica, Row};
use uuid::Uuid;

use super::Error;
use super::inventory::Inventory;
use crate::name::Recognised;
use crate::{Key, Name};

pub const GLOBAL: &str = "NB_Global";
const LABELS: &str = "external_ids";
const EPOCH: &str = "baryon-epoch";
/// Tells apart two servers that tried for the same epoch.
const HOLDER: &str = "baryon-holder";
/// The [`Snapshot::epoch`] of the store that the rows came from.
const STORE: &str = "baryon-store";

/// One server's right to write. It outlasts connections.
#[derive(Debug)]
pub struct Claim {
    holder: String,
    /// One more than the database had when this server first saw it.
    epoch: Option<u64>,
}

impl Default for Claim {
    fn default() -> Self {
        Self { holder: Uuid::new_v4().to_string(), epoch: None }
    }
}

impl Claim {
    /// Fails if another server has claimed the database since this one first saw it.
    pub(super) fn check(&mut self, replica: &Replica) -> Result<(), Error> {
        let labels = replica.global(GLOBAL, LABELS);
        let found: u64 = labels.get(EPOCH).and_then(|epoch| epoch.parse().ok()).unwrap_or(0);
        let own = *self.epoch.get_or_insert(found.saturating_add(1));
        if found >= own && labels.get(HOLDER) != Some(&self.holder) {
            return Err(Error::Superseded { epoch: found });
        }
        Ok(())
    }

    /// The first operations of a transaction. They make the claim if it is not in the database.
    pub(super) fn guard(&self, replica: &Replica, store: Uuid) -> Vec<Operation> {
        let (epoch, store) = (self.epoch.unwrap_or_default().to_string(), store.to_string());
        let claim = Datum::map([(EPOCH, &*epoch), (HOLDER, &self.holder), (STORE, &store)]);
        let Some((global, row)) = replica.rows(GLOBAL).next() else {
            // The table holds one row at most, so this fails if another server was faster.
            return vec![Operation::insert(GLOBAL, Uuid::new_v4(), Row::new().with(LABELS, claim))];
        };
        if claim.pairs().all(|(key, value)| row[LABELS].get(key) == Some(value)) {
            return vec![Operation::require(GLOBAL, Condition::includes(LABELS, claim))];
        }
        let unchanged = Condition::equals(LABELS, Datum::map(row[LABELS].pairs()));
        let swap =
            [Mutation::delete(LABELS, Datum::set([EPOCH, HOLDER, STORE])), Mutation::insert(LABELS, claim)];
        vec![Operation::require(GLOBAL, unchanged), Operation::mutate(GLOBAL, global, swap)]
    }
}

/// Fails if the rows come from another store, and this one would have much of them deleted: most, or over a tenth
/// of a large cloud.
pub fn check_same_cloud(replica: &Replica, inventory: &Inventory, cloud: &Snapshot) -> Result<(), Error> {
    const FEW: usize = 20;
    if replica.global(GLOBAL, LABELS).get(STORE) == Some(&cloud.epoch.to_string()) {
        return Ok(());
    }
    let (mut known, mut strangers) = (0, 0);
    // Neutron gives each network behind a gateway a group that looks like a router's.
    let counts = |row: &Recognised| {
        row.certain && !matches!(row.name, Name::RouterChassisGroup(_) | Name::RouterChassis(..))
    };
    for key in inventory.keys().filter(|&key| inventory.rows_of(key).any(|(_, row)| counts(row))) {
        let is_known = match key {
            Key::Network(id) => cloud.networks.get(id).is_some(),
            Key::Router(id) => cloud.routers.get(id).is_some(),
            Key::Group(id) => cloud.security_groups.get(id).is_some(),
            Key::Port(id) => cloud.ports.get(id).is_some(),
            _ => continue,
        };
        *(if is_known { &mut known } else { &mut strangers }) += 1;
    }
    let all = known + strangers;
    if strangers > known || strangers > FEW.max(all / 10) {
        return Err(Error::AnotherCloud { strangers, all, store: cloud.epoch });
    }
    Ok(())
}
