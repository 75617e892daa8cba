//! What a rule works with.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use baryon_config::ServerSettings;
use baryon_model::{ProjectId, Record, Snapshot, Text, Txn, Uuid};
use rand::RngExt;
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::{Error, Managed, Result};

/// On whose behalf a command runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    pub project: ProjectId,
    /// An admin or another service, which works across projects.
    pub privileged: bool,
    /// For the history, as is `request_id`.
    pub user: Text,
    pub request_id: Text,
    /// For the keywords in a `dns_domain`.
    pub user_name: Text,
    pub project_name: Text,
}

impl Caller {
    pub fn owns(&self, record: &impl Record) -> bool {
        self.privileged || (!self.project.is_empty() && record.meta().project == self.project)
    }

    pub fn sees(&self, snapshot: &Snapshot, record: &impl Managed) -> bool {
        self.owns(record) || record.is_open_to(snapshot, &self.project)
    }
}

/// A transaction, with who asked for it and how the cloud is configured.
pub struct Context<'a, 'txn> {
    pub(crate) txn: &'a mut Txn<'txn>,
    pub(crate) caller: &'a Caller,
    pub(crate) settings: &'a ServerSettings,
    pub(crate) random: &'a mut StdRng,
}

impl Context<'_, '_> {
    /// The record that a caller named, if the caller may see it.
    pub(crate) fn find<R: Managed>(&self, id: R::Id) -> Result<Arc<R>> {
        let record = R::table(self).get(id).filter(|record| self.caller.sees(self, &***record));
        record.cloned().ok_or_else(|| Error::not_found(R::KIND, id))
    }

    /// As [`find`](Self::find), for a record that the caller is about to put to its own use.
    pub(crate) fn find_own<R: Managed>(&self, id: R::Id) -> Result<Arc<R>> {
        let record = self.find::<R>(id)?;
        if !self.caller.owns(&*record) {
            refuse!(Forbidden "PolicyNotAuthorized", "The {} {id} belongs to another project.", R::KIND);
        }
        Ok(record)
    }

    /// An id whose first 11 characters are new too, because hosts name devices after those.
    pub(crate) fn new_id<R: Record>(&mut self) -> R::Id {
        const DEVICE_NAME_BITS: u128 = !0 << 88;
        loop {
            let id = self.random_uuid();
            let prefix = id.as_u128() & DEVICE_NAME_BITS;
            let next = R::table(self).after(Uuid::from_u128(prefix)).next();
            if next.is_none_or(|next| next.id().into().as_u128() & DEVICE_NAME_BITS != prefix) {
                return id.into();
            }
        }
    }

    pub(crate) fn random_uuid(&mut self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random.random()).into_uuid()
    }
}

impl<'txn> Deref for Context<'_, 'txn> {
    type Target = Txn<'txn>;

    fn deref(&self) -> &Self::Target {
        self.txn
    }
}

impl DerefMut for Context<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.txn
    }
}

/// The ids of some records, so that a rule can go on to change them.
pub(crate) fn ids<'a, R: Record>(records: impl Iterator<Item = &'a Arc<R>>) -> Vec<R::Id> {
    records.map(|record| record.id()).collect()
}
