//! Subnet pools.

use std::sync::LazyLock;

use baryon_model::{IpNet, Kind, SubnetPool, SubnetPoolId};
use baryon_rules::{Command, Managed};
use serde_json::json;

use super::look_up;
use crate::describe::{Attribute, Datum, Resource, Shape, attribute, conformed};
use crate::http::{Call, Reply, Result, Routes};

static POOL: LazyLock<Resource<SubnetPool>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    items: |_, it| it.prefixes.len(),
    ..Resource::new("subnetpool", "subnetpools", "/subnetpools")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&POOL);
    routes.put("/subnetpools/{id}/add_prefixes", |call| {
        edit_prefixes(call, "add_prefixes", Command::AddPrefixes)
    });
    routes.put("/subnetpools/{id}/remove_prefixes", |call| {
        edit_prefixes(call, "remove_prefixes", Command::RemovePrefixes)
    });
    routes.put("/subnetpools/{id}/onboard_network_subnets", onboard);
}

fn attributes() -> Vec<Attribute<SubnetPool>> {
    // Neutron shows these numbers as strings.
    let length = |name, read| attribute(name, Shape::Int(0, 128), read).writable().shown_as(Shape::TEXT);
    Attribute::<SubnetPool>::standard([
        Attribute { shape: Shape::Name, ..Attribute::name().required() },
        attribute("prefixes", Shape::Prefix.set(), |_, it: &SubnetPool| {
            Datum::list(it.prefixes.iter().copied())
        })
        .required()
        .changeable(),
        attribute("ip_version", Shape::Int(4, 6), |_, it| u8::from(it.ip_version).into()),
        length("min_prefixlen", |_, it: &SubnetPool| it.min_prefix_len.to_string().into()),
        length("default_prefixlen", |_, it| it.default_prefix_len.to_string().into()),
        length("max_prefixlen", |_, it| it.max_prefix_len.to_string().into()),
        attribute("default_quota", Shape::COUNT, |_, it: &SubnetPool| it.quota.into())
            .writable()
            .shown_as(Shape::COUNT.nullable()),
        attribute("shared", Shape::Bool, |view, it: &SubnetPool| it.is_open_to(view, view.project()).into())
            .initial()
            .off_by_default(),
        attribute("is_default", Shape::Bool, |_, it: &SubnetPool| it.is_default.into())
            .writable()
            .off_by_default(),
        attribute("address_scope_id", Shape::Id.nullable(), |_, it: &SubnetPool| {
            Datum::id_or_null(it.address_scope)
        })
        .writable()
        .indexed(|cloud, id| look_up(&cloud.subnet_pools.index.by_address_scope, id)),
    ])
}

async fn edit_prefixes(
    mut call: Call,
    rule: &str,
    command: fn(SubnetPoolId, Vec<IpNet>) -> Command,
) -> Result<Reply> {
    let id = POOL.acted_on(&call, rule)?.id;
    let given = call.object()?.remove("prefixes").unwrap_or_default();
    call.submit(command(id, conformed("prefixes", &Shape::Prefix.list(), given)?)).await?;
    Ok(Reply::ok(&json!({"prefixes": POOL.named_by(&call)?.prefixes})))
}

async fn onboard(mut call: Call) -> Result<Reply> {
    let pool = POOL.acted_on(&call, "onboard_network_subnets")?;
    let given = call.object()?.remove("network_id").unwrap_or_default();
    let network = conformed("network_id", &Shape::Reference(Kind::Network), given)?;
    call.submit(Command::OnboardSubnets(pool.id, network)).await?;
    let subnets = call.subnets.by_version((network, pool.ip_version));
    Ok(Reply::ok(&Vec::from_iter(subnets.map(|subnet| json!({"id": subnet.id, "cidr": subnet.cidr})))))
}
