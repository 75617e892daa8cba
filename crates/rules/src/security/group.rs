//! Security groups.

use baryon_model::{Kind, Meta, SecurityGroup, SecurityGroupId, SecurityRule};
use serde::{Deserialize, Serialize};

use super::{default_rule, statefulness};
use crate::context::ids;
use crate::error::refuse;
use crate::{Context, Managed, Result, quota, rbac};

const DEFAULT: &str = "default";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub stateful: Option<bool>,
}

impl Managed for SecurityGroup {
    type New = Changes;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: Changes) -> Result<SecurityGroupId> {
        ensure_not_named_default(&meta)?;
        default_of(cx, &meta.project);
        let stateful = new.stateful.unwrap_or_else(|| statefulness::of(cx, &meta.project));
        let id = add(cx, meta, stateful, false);
        quota::ensure_room(cx, Kind::SecurityRule, &cx.security_groups[id].meta.project, 0)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut group: Self, changes: Changes) -> Result<()> {
        if !group.is_default {
            ensure_not_named_default(&group.meta)?;
        }
        if let Some(stateful) = changes.stateful.filter(|stateful| *stateful != group.stateful) {
            ensure_unused(cx, &group)?;
            group.stateful = stateful;
        }
        if group.is_default && group.meta.name != DEFAULT {
            refuse!(Conflict "SecurityGroupCannotUpdateDefault", "The default security group cannot be renamed.");
        }
        cx.put(group);
        Ok(())
    }

    /// Takes its rules along, and other groups' rules that name it.
    fn delete(cx: &mut Context, group: &Self) -> Result<()> {
        ensure_unused(cx, group)?;
        if group.is_default && !cx.caller.privileged {
            refuse!(Conflict "SecurityGroupCannotRemoveDefault", "Only an admin can remove a default security group.");
        }
        for id in ids(cx.security_rules.by_group(group.id).chain(cx.security_rules.by_remote(group.id.0))) {
            if let Some(rule) = cx.security_rules.get(id).cloned() {
                SecurityRule::delete(cx, &rule)?;
            }
        }
        ids(cx.default_rules.by_remote(group.id.0)).into_iter().for_each(|id| default_rule::remove(cx, id));
        rbac::forget(cx, group.id.0);
        cx.remove::<Self>(group.id);
        Ok(())
    }
}

/// The project's default group, which is made when it is first needed. What has no project has none.
pub(crate) fn default_of(cx: &mut Context, project: &str) -> Option<SecurityGroupId> {
    let existing = cx.security_groups.default_of(project.into()).next().map(|group| group.id);
    if existing.is_some() || project.is_empty() {
        return existing;
    }
    let meta = Meta { description: "Default security group".into(), ..Meta::of(project).named(DEFAULT) };
    Some(add(cx, meta, true, true))
}

fn add(cx: &mut Context, meta: Meta, stateful: bool, is_default: bool) -> SecurityGroupId {
    let (group, rule_meta) = (cx.new_id::<SecurityGroup>(), Meta::of(&meta.project));
    cx.put(SecurityGroup { id: group, meta, stateful, is_default });
    for (traffic, protocol_name) in default_rule::for_group(cx, group, is_default) {
        let id = cx.new_id::<SecurityRule>();
        cx.put(SecurityRule { id, meta: rule_meta.clone(), group, traffic, protocol_name });
    }
    group
}

fn ensure_not_named_default(meta: &Meta) -> Result<()> {
    if meta.name.eq_ignore_ascii_case(DEFAULT) {
        refuse!(Conflict "SecurityGroupDefaultAlreadyExists", "The name 'default' is kept for the default security group.");
    }
    Ok(())
}

fn ensure_unused(cx: &Context, group: &SecurityGroup) -> Result<()> {
    if cx.ports.index.by_group.contains(group.id) {
        refuse!(Conflict "SecurityGroupInUse", "Security Group {} in use.", group.id);
    }
    Ok(())
}
