//! Subnets.

use std::sync::LazyLock;

use baryon_model::{Access, Format, Ipv6Mode, Network, Subnet};

use super::{look_up, routes, routes_shape};
use crate::describe::{Attribute, Datum, Parent, Resource, Shape, attribute, input_only, required};
use crate::http::Routes;

pub static SUBNET: LazyLock<Resource<Subnet>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    parent: Parent::new::<Network>("network_id"),
    items: |_, it| {
        it.allocation_pools.len() + it.dns_servers.len() + it.routes.len() + it.service_types.len()
    },
    ..Resource::new("subnet", "subnets", "/subnets")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&SUBNET);
}

fn attributes() -> Vec<Attribute<Subnet>> {
    let pools = Shape::Object(vec![required("start", Shape::Ip), required("end", Shape::Ip)]).list();
    let mode = || Shape::word(Ipv6Mode::ALL).nullable();
    Attribute::<Subnet>::standard([
        Attribute::name(),
        attribute("network_id", Shape::Id, |_, it: &Subnet| Datum::id(it.network))
            .required()
            .indexed(|cloud, id| look_up(&cloud.subnets.index.by_network, id)),
        attribute("ip_version", Shape::Int(4, 6), |_, it: &Subnet| u8::from(it.ip_version()).into())
            .required(),
        attribute("cidr", Shape::Prefix.nullable(), |_, it: &Subnet| it.cidr.into()).initial(),
        attribute("gateway_ip", Shape::Ip.nullable(), |_, it: &Subnet| it.gateway.into()).writable(),
        attribute("allocation_pools", pools.clearable(), |_, it: &Subnet| {
            Datum::list(
                it.allocation_pools
                    .iter()
                    .map(|pool| [("start", pool.start.into()), ("end", pool.end.into())]),
            )
        })
        .writable()
        .refused_as("InvalidInput"),
        attribute("enable_dhcp", Shape::Bool, |_, it: &Subnet| it.dhcp.into()).writable(),
        attribute("dns_nameservers", Shape::IpAsWritten.set().clearable(), |_, it: &Subnet| {
            match &it.dns_spellings[..] {
                [] => Datum::list(it.dns_servers.iter().copied()),
                written => Datum::list(written),
            }
        })
        .writable(),
        attribute("dns_publish_fixed_ip", Shape::Bool, |_, it: &Subnet| it.dns_publish.into())
            .writable()
            .since(Format::V2),
        attribute("service_types", Shape::Name.list().clearable(), |_, it: &Subnet| {
            Datum::list(&it.service_types)
        })
        .writable()
        .since(Format::V2),
        attribute("host_routes", routes_shape(), |_, it: &Subnet| routes(&it.routes)).writable(),
        attribute("ipv6_address_mode", mode(), |_, it: &Subnet| it.address_mode.map(Ipv6Mode::as_str).into())
            .initial(),
        attribute("ipv6_ra_mode", mode(), |_, it: &Subnet| it.ra_mode.map(Ipv6Mode::as_str).into()).initial(),
        attribute("subnetpool_id", Shape::Id.nullable(), |_, it: &Subnet| Datum::id_or_null(it.subnet_pool))
            .initial()
            .indexed(|cloud, id| look_up(&cloud.subnets.index.by_subnet_pool, id)),
        attribute("segment_id", Shape::Id.nullable(), |_, it: &Subnet| Datum::id_or_null(it.segment))
            .writable()
            .indexed(|cloud, id| look_up(&cloud.subnets.index.by_segment, id)),
        input_only("use_default_subnetpool", Shape::Bool),
        input_only("prefixlen", Shape::Int(0, 128)),
        attribute("router:external", Shape::Bool, |view, it| {
            view.rbac_policies.is_external(it.network).into()
        }),
        attribute("shared", Shape::Bool, |view, it: &Subnet| {
            view.rbac_policies.grants(it.network, Access::Shared, view.project()).into()
        })
        .unshown(),
    ])
}
