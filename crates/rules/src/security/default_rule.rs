//! The rules that new security groups start with. Groups that exist never follow a change of them.

use baryon_model::{
    DefaultRule, DefaultRuleId, Direction, IpVersion, Meta, Protocol, Remote, SecurityGroup, SecurityGroupId,
    Snapshot, Text, Traffic, Uuid,
};
use serde::{Deserialize, Serialize};

use super::rule::TrafficRequest;
use crate::error::{invalid, refuse};
use crate::{Context, Managed, NoChanges, Result};

const MAX_RULES: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub used_in_default_sg: Option<bool>,
    pub used_in_non_default_sg: Option<bool>,
    #[serde(flatten)]
    pub traffic: TrafficRequest,
}

impl Managed for DefaultRule {
    type New = New;
    type Changes = NoChanges;

    const IS_GLOBAL: bool = true;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<DefaultRuleId> {
        store_built_in(cx);
        if cx.default_rules.len() > MAX_RULES {
            invalid!("a cloud can have {MAX_RULES} default rules");
        }
        let exists = |id| if id == Self::PARENT { Ok(()) } else { cx.find::<SecurityGroup>(id).map(drop) };
        let (traffic, protocol_name) = new.traffic.parse(cx, exists)?;
        let (for_default_groups, for_other_groups) =
            (new.used_in_default_sg.unwrap_or(false), new.used_in_non_default_sg.unwrap_or(true));
        let is_twin = |other: &Self| {
            let meets =
                other.for_default_groups && for_default_groups || other.for_other_groups && for_other_groups;
            meets && !other.is_deleted && other.traffic.normalized() == traffic.normalized()
        };
        if let Some(twin) = cx.default_rules.iter().find(|other| is_twin(other)) {
            refuse!(Conflict "DefaultSecurityGroupRuleExists", "Such a default rule exists already: {}.", twin.id);
        }
        let (id, meta) = (cx.new_id::<Self>(), Meta { project: Text::default(), ..meta });
        cx.put(Self {
            id,
            meta,
            traffic,
            protocol_name,
            for_default_groups,
            for_other_groups,
            is_deleted: false,
        });
        Ok(id)
    }

    fn delete(cx: &mut Context, rule: &Self) -> Result<()> {
        remove(cx, rule.id);
        Ok(())
    }
}

pub(super) fn remove(cx: &mut Context, id: DefaultRuleId) {
    if cx.default_rules.len() == 1 {
        cx.edit::<DefaultRule>(id, |rule| rule.is_deleted = true);
    } else {
        cx.remove::<DefaultRule>(id);
    }
}

/// Every group lets everything out, and a default group lets its own members in. None once the store has its own.
fn built_in(cloud: &Snapshot) -> impl Iterator<Item = DefaultRule> + use<> {
    let ways = [(Direction::Egress, Remote::Any), (Direction::Ingress, Remote::Group(DefaultRule::PARENT))];
    let rules = ways.into_iter().flat_map(|(direction, remote)| {
        [IpVersion::V4, IpVersion::V6].map(|ip_version| DefaultRule {
            id: Uuid::nil().into(),
            // Tools know these rules by Neutron's description.
            meta: Meta {
                description: format!("Legacy default SG rule for {direction} traffic").into(),
                ..Meta::default()
            },
            traffic: Traffic { direction, ip_version, protocol: Protocol::Any, remote },
            protocol_name: None,
            for_default_groups: true,
            for_other_groups: direction == Direction::Egress,
            is_deleted: false,
        })
    });
    cloud.default_rules.is_empty().then_some(rules).into_iter().flatten()
}

pub(crate) fn store_built_in(cx: &mut Context) {
    for rule in built_in(cx) {
        let id = cx.new_id::<DefaultRule>();
        cx.put(DefaultRule { id, ..rule });
    }
}

/// Each with the name of its protocol.
pub(super) fn for_group(
    cloud: &Snapshot,
    group: SecurityGroupId,
    is_default: bool,
) -> Vec<(Traffic, Option<Text>)> {
    let all = built_in(cloud).chain(cloud.default_rules.iter().map(|rule| DefaultRule::clone(rule)));
    let own = all
        .filter(|it| !it.is_deleted && if is_default { it.for_default_groups } else { it.for_other_groups });
    let copy = |DefaultRule { mut traffic, protocol_name, .. }| {
        if traffic.remote == Remote::Group(DefaultRule::PARENT) {
            traffic.remote = Remote::Group(group);
        }
        (traffic, protocol_name)
    };
    own.map(copy).collect()
}

#[cfg(test)]
mod tests {
    use crate::context::ids;
    use crate::testing::*;

    #[test]
    fn a_new_group_gets_the_rules_of_its_day_even_if_those_are_none() {
        let mut cloud = Cloud::new("linuxbridge");
        let mut groups = vec![cloud.create("SecurityGroup", json!({}))];
        cloud.create("DefaultRule", json!({"direction": "ingress", "protocol": "icmp"}));
        groups.push(cloud.create("SecurityGroup", json!({})));
        for rule in ids(cloud.snapshot.default_rules.iter()) {
            cloud.run(delete("DefaultRule", rule.0)).unwrap();
        }
        groups.push(cloud.create("SecurityGroup", json!({})));
        let count =
            |group: &baryon_model::Uuid| cloud.snapshot.security_rules.by_group((*group).into()).count();
        assert_eq!(Vec::from_iter(groups.iter().map(count)), [2, 3, 0]);
    }
}
