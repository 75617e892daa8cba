//! Grants that let other projects use a record.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{Kind, Meta, ProjectId, RbacPolicyId, Table, Uuid};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RbacPolicy {
    pub id: RbacPolicyId,
    pub meta: Meta,
    pub object_kind: Kind,
    pub object: Uuid,
    pub access: Access,
    /// A project, or [`RbacPolicy::EVERYONE`].
    pub target: ProjectId,
}

crate::words!(Access { Shared = "access_as_shared", External = "access_as_external" });

impl RbacPolicy {
    pub const EVERYONE: &str = "*";
}

indexes!(RbacPolicyIndexes for RbacPolicy as policy {
    by_object: Uuid = [policy.object];
    by_access: (Uuid, Access) = [(policy.object, policy.access)];
    by_grant: (Uuid, Access, ProjectId) = [(policy.object, policy.access, policy.target.clone())];
    by_target: (Kind, ProjectId) = [(policy.object_kind, policy.target.clone())];
});

impl Table<RbacPolicy> {
    pub fn grants(&self, object: impl Into<Uuid>, access: Access, project: &str) -> bool {
        let object = object.into();
        [RbacPolicy::EVERYONE, project]
            .iter()
            .any(|&target| self.index.by_grant.contains((object, access, target.into())))
    }

    /// Whether any project may use the network for gateways and floating IPs.
    pub fn is_external(&self, network: impl Into<Uuid>) -> bool {
        self.index.by_access.contains((network.into(), Access::External))
    }

    /// The records of a kind that the project has any grant on. Some may come twice.
    pub fn granted_to(&self, kind: Kind, project: &str) -> impl Iterator<Item = Uuid> {
        [RbacPolicy::EVERYONE, project]
            .into_iter()
            .flat_map(move |target| self.by_target((kind, target.into())))
            .map(|policy| policy.object)
    }
}
