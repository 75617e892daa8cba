//! Subnet pools.

use std::sync::LazyLock;

use baryon_model::SubnetPool;

use crate::describe::{Attribute, Datum, Resource, Shape, attribute};
use crate::http::Routes;

static POOL: LazyLock<Resource<SubnetPool>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    items: |_, it| it.prefixes.len(),
    ..Resource::new("subnetpool", "subnetpools", "/subnetpools")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&POOL);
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
        attribute("shared", Shape::Bool, |_, it: &SubnetPool| it.shared.into()).initial().off_by_default(),
        attribute("is_default", Shape::Bool, |_, it: &SubnetPool| it.is_default.into())
            .writable()
            .off_by_default(),
        attribute("address_scope_id", Shape::Id.nullable(), |_, _| Datum::Null),
    ])
}
