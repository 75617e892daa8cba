//! What new security groups start with: their rules, and whether they are stateful.

use std::sync::LazyLock;

use baryon_model::{DefaultRule, DefaultStatefulness, Format, Remote, Text, Traffic};
use baryon_rules::Command;
use serde_json::Value;

use super::security::{Rule, traffic_attributes};
use crate::describe::{Attribute, Datum, Operation, Resource, Shape, attribute, conformed};
use crate::http::{Object, Result, Routes};

/// As a remote group, the new group itself.
const PARENT: &str = "PARENT";

static RULE: LazyLock<Resource<DefaultRule>> = LazyLock::new(|| Resource {
    attributes: rule_attributes(),
    since: Format::V2,
    may_lack_project: true,
    operations: &[Operation::Create, Operation::Delete],
    includes: |it| !it.is_deleted,
    prepare: |_, input| resolve_remote_group(input),
    before_list: |call| call.default_rules.is_empty().then_some(Command::StoreDefaultRules),
    ..Resource::new(
        "default_security_group_rule",
        "default_security_group_rules",
        "/default-security-group-rules",
    )
});

static STATEFULNESS: LazyLock<Resource<DefaultStatefulness>> = LazyLock::new(|| {
    let name = "security_groups_default_statefulness";
    let stateful =
        attribute("stateful", Shape::Bool, |_, it: &DefaultStatefulness| it.stateful.into()).writable();
    Resource {
        attributes: [Attribute::id(), stateful].into_iter().chain(Attribute::optional_project()).collect(),
        since: Format::V2,
        may_lack_project: true,
        ..Resource::new(name, name, "/security-groups-default-statefulness")
    }
});

pub fn register(routes: &mut Routes) {
    routes.collection(&RULE);
    routes.collection(&STATEFULNESS);
}

impl Rule for DefaultRule {
    fn traffic(&self) -> Traffic {
        self.traffic
    }

    fn protocol_name(&self) -> Option<&Text> {
        self.protocol_name.as_ref()
    }
}

fn rule_attributes() -> Vec<Attribute<DefaultRule>> {
    let own = [
        Attribute::id(),
        Attribute { shape: Shape::Text(1024), on_update: false, ..Attribute::description() },
        attribute("remote_group_id", Shape::TEXT.nullable(), |_, it: &DefaultRule| match it.traffic.remote {
            Remote::Group(DefaultRule::PARENT) => PARENT.into(),
            Remote::Group(id) => Datum::id(id),
            _ => Datum::Null,
        })
        .initial(),
        attribute("used_in_default_sg", Shape::Bool, |_, it: &DefaultRule| it.for_default_groups.into())
            .initial(),
        attribute("used_in_non_default_sg", Shape::Bool, |_, it: &DefaultRule| it.for_other_groups.into())
            .initial(),
    ];
    own.into_iter().chain(traffic_attributes()).chain(Attribute::project().map(Attribute::unshown)).collect()
}

fn resolve_remote_group(input: &mut Object) -> Result<()> {
    if let Some(group) = input.get_mut("remote_group_id") {
        let id = if group == PARENT { DefaultRule::PARENT.to_string().into() } else { group.take() };
        *group = conformed::<Value>("remote_group_id", &Shape::Id.nullable(), id)?;
    }
    Ok(())
}
