//! What a new security group starts with.

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{DefaultRuleId, DefaultStatefulnessId, Meta, SecurityGroupId, Text, Traffic, Uuid};

/// A rule that new groups get a copy of. A cloud that has none at all still has the built-in ones.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DefaultRule {
    pub id: DefaultRuleId,
    pub meta: Meta,
    pub traffic: Traffic,
    pub protocol_name: Option<Text>,
    pub for_default_groups: bool,
    pub for_other_groups: bool,
    /// The last one to be deleted stays, unseen, so that the built-in ones do not come back.
    pub is_deleted: bool,
}

impl DefaultRule {
    /// As a remote group, the new group itself.
    pub const PARENT: SecurityGroupId = SecurityGroupId(Uuid::nil());
}

indexes!(DefaultRuleIndexes for DefaultRule as rule {
    by_remote: Uuid = rule.traffic.remote.group_id().filter(|_| !rule.is_deleted);
});

/// Whether a project's new groups are stateful. The one without a project holds for all the others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DefaultStatefulness {
    pub id: DefaultStatefulnessId,
    pub meta: Meta,
    pub stateful: bool,
}

indexes!(DefaultStatefulness has none);
