//! Security groups, their rules, and address groups.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{
    AddressGroupId, Capability, IpNet, Meta, ProjectId, Remote, SecurityGroupId, SecurityRuleId, Text,
    Traffic, Uuid,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecurityGroup {
    pub id: SecurityGroupId,
    pub meta: Meta,
    pub stateful: bool,
    /// The group that the project's ports get when they name none.
    pub is_default: bool,
}

indexes!(SecurityGroupIndexes for SecurityGroup as group {
    default_of: ProjectId = group.is_default.then(|| group.meta.project.clone());
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecurityRule {
    pub id: SecurityRuleId,
    pub meta: Meta,
    pub group: SecurityGroupId,
    pub traffic: Traffic,
    /// The protocol as users get it back: `tcp` stays `tcp`, and `6` stays `6`.
    pub protocol_name: Option<Text>,
}

impl Remote {
    /// The id of the security group or address group.
    pub fn group_id(self) -> Option<Uuid> {
        match self {
            Self::Group(id) => Some(id.0),
            Self::AddressGroup(id) => Some(id.0),
            Self::Any | Self::Prefix(_) => None,
        }
    }
}

impl Traffic {
    /// One spelling for rules that allow the same packets.
    pub fn normalized(self) -> Self {
        match self.remote {
            Remote::Prefix(prefix) if prefix.prefix_len() == 0 => Self { remote: Remote::Any, ..self },
            _ => self,
        }
    }
}

indexes!(SecurityRuleIndexes for SecurityRule as rule {
    by_group: SecurityGroupId = [rule.group];
    by_remote: Uuid = rule.traffic.remote.group_id();
    by_traffic: (SecurityGroupId, Traffic) = [(rule.group, rule.traffic.normalized())];
    by_need: (SecurityGroupId, Capability) = rule.traffic.need().map(|need| (rule.group, need));
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddressGroup {
    pub id: AddressGroupId,
    pub meta: Meta,
    pub addresses: BTreeSet<IpNet>,
}

indexes!(AddressGroup has none);
