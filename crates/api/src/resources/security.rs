//! Security groups and their rules.

use std::sync::LazyLock;

use baryon_model::{Direction, IpNet, Kind, Protocol, Remote, SecurityGroup, SecurityRule, Text, Traffic};
use baryon_rules::Command;
use baryon_rules::security::rule::Ethertype;
use serde_json::Value;

use super::look_up;
use crate::collection::Columns;
use crate::describe::{Attribute, Datum, Operation, Owned, Parent, Resource, Shape, attribute};
use crate::http::{Call, Routes};

/// A rule is an item with many members.
const ITEMS_PER_RULE: usize = 4;

pub static GROUP: LazyLock<Resource<SecurityGroup>> = LazyLock::new(|| Resource {
    attributes: group_attributes(),
    before_list: make_default_group,
    items: |view, it| ITEMS_PER_RULE * view.security_rules.index.by_group.ids(it.id).count(),
    ..Resource::new("security_group", "security_groups", "/security-groups")
});

static RULE: LazyLock<Resource<SecurityRule>> = LazyLock::new(|| Resource {
    attributes: rule_attributes(),
    parent: Parent::new::<SecurityGroup>("security_group_id"),
    operations: &[Operation::Create, Operation::Delete],
    items: |_, _| 0,
    ..Resource::new("security_group_rule", "security_group_rules", "/security-group-rules")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&GROUP);
    routes.collection(&RULE);
}

/// Clients expect a project's default group to be there before the project has done anything.
fn make_default_group(call: &Call) -> Option<Command> {
    let filtered =
        call.query.last("project_id").or(call.query.last("tenant_id")).filter(|_| call.caller.privileged);
    let project = filtered.unwrap_or(call.project());
    let is_missing =
        (1..=255).contains(&project.len()) && !call.security_groups.index.default_of.contains(project.into());
    let is_due = is_missing && call.authorize("create_default_security_group", &Owned(project)).is_ok();
    is_due.then(|| Command::EnsureDefaultGroup(project.into()))
}

fn group_attributes() -> Vec<Attribute<SecurityGroup>> {
    Attribute::<SecurityGroup>::standard([
        Attribute::name(),
        attribute("stateful", Shape::Bool, |_, it: &SecurityGroup| it.stateful.into()).writable(),
        Attribute::shared(),
        attribute("security_group_rules", Shape::Free.list(), |view, it| {
            let columns = Columns::new(&RULE, view, &[]);
            Datum::list(view.security_rules.by_group(it.id).map(|rule| columns.datum(view, rule)))
        }),
    ])
}

fn rule_attributes() -> Vec<Attribute<SecurityRule>> {
    let own = [
        attribute("security_group_id", Shape::Reference(Kind::SecurityGroup), |_, it: &SecurityRule| {
            Datum::id(it.group)
        })
        .required()
        .indexed(|cloud, id| look_up(&cloud.security_rules.index.by_group, id)),
        attribute("normalized_cidr", Shape::Prefix.nullable(), |_, it: &SecurityRule| {
            prefix(it).map(|it| it.trunc()).into()
        }),
        attribute(
            "remote_group_id",
            Shape::Reference(Kind::SecurityGroup).nullable(),
            |_, it: &SecurityRule| {
                if let Remote::Group(id) = it.traffic.remote { Datum::id(id) } else { Datum::Null }
            },
        )
        .initial(),
        attribute("belongs_to_default_sg", Shape::Bool, |view, it| {
            view.security_groups.get(it.group).is_some_and(|group| group.is_default).into()
        }),
    ];
    Attribute::standard(own.into_iter().chain(traffic_attributes()))
}

/// A group's rule, or one that new groups start with.
pub trait Rule {
    fn traffic(&self) -> Traffic;
    fn protocol_name(&self) -> Option<&Text>;
}

impl Rule for SecurityRule {
    fn traffic(&self) -> Traffic {
        self.traffic
    }

    fn protocol_name(&self) -> Option<&Text> {
        self.protocol_name.as_ref()
    }
}

/// All but the remote group.
pub fn traffic_attributes<R: Rule>() -> [Attribute<R>; 7] {
    let port = |name, read| {
        attribute(name, Shape::Int(i32::MIN.into(), i32::MAX.into()).nullable(), read)
            .initial()
            .refused_as("SecurityGroupInvalidPortValue")
    };
    [
        attribute("direction", Shape::word(Direction::ALL), |_, it: &R| {
            it.traffic().direction.as_str().into()
        })
        .required(),
        attribute("ethertype", Shape::word(Ethertype::ALL), |_, it: &R| {
            it.traffic().ip_version.ethertype().into()
        })
        .initial()
        .normalized_by(ethertype_in_any_case)
        .refused_as("SecurityGroupRuleInvalidEtherType"),
        attribute("protocol", Shape::TextOrNumber.nullable(), |_, it: &R| it.protocol_name().into())
            .initial()
            .refused_as("SecurityGroupRuleInvalidProtocol"),
        port("port_range_min", |_, it: &R| port_range(it)[0].into()),
        port("port_range_max", |_, it| port_range(it)[1].into()),
        attribute("remote_ip_prefix", Shape::IpOrPrefix.nullable(), |_, it: &R| prefix(it).into())
            .initial()
            .normalized_by(empty_as_null)
            .refused_as("InvalidCIDR"),
        attribute("remote_address_group_id", Shape::Reference(Kind::AddressGroup).nullable(), |_, it: &R| {
            if let Remote::AddressGroup(id) = it.traffic().remote { Datum::id(id) } else { Datum::Null }
        })
        .initial(),
    ]
}

fn empty_as_null(value: &mut Value) {
    if value == "" {
        *value = Value::Null;
    }
}

fn ethertype_in_any_case(value: &mut Value) {
    let is_meant =
        |it: &&Ethertype| value.as_str().is_some_and(|text| text.eq_ignore_ascii_case(it.as_str()));
    if let Some(ethertype) = Ethertype::ALL.iter().find(is_meant) {
        *value = ethertype.as_str().into();
    }
}

fn prefix(rule: &impl Rule) -> Option<IpNet> {
    if let Remote::Prefix(prefix) = rule.traffic().remote { Some(prefix) } else { None }
}

/// For ICMP, these two hold the type and the code.
fn port_range(rule: &impl Rule) -> [Option<u16>; 2] {
    match rule.traffic().protocol {
        Protocol::Icmp { r#type, code } => [r#type.map(u16::from), code.map(u16::from)],
        Protocol::Number { ports: Some(ports), .. } => [Some(ports.first), Some(ports.last)],
        Protocol::Number { ports: None, .. } | Protocol::Any => [None, None],
    }
}
