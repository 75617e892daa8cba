//! Port forwardings, inside their floating IP.

use std::sync::LazyLock;

use baryon_model::{FloatingIp, PortForwarding, PortRange, Transport};

use super::look_up;
use crate::describe::{Attribute, Datum, Parent, Resource, Shape, attribute};
use crate::http::Routes;

pub static FORWARDING: LazyLock<Resource<PortForwarding>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    policy_name: "floatingip_port_forwarding",
    parent: Parent::new::<FloatingIp>("floatingip_id"),
    ..Resource::new("port_forwarding", "port_forwardings", "/floatingips/{id}/port_forwardings")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&FORWARDING);
}

fn attributes() -> Vec<Attribute<PortForwarding>> {
    let port = |name, read| {
        attribute(name, Shape::Int(1, 65535).nullable(), read).writable().refused_as("HTTPBadRequest")
    };
    let ports = |name, read| attribute(name, Shape::TextOrNumber.nullable(), read).writable();
    let own = [
        Attribute::id(),
        Attribute::description(),
        attribute("floatingip_id", Shape::Id, |_, it: &PortForwarding| Datum::id(it.floating_ip))
            .unshown()
            .indexed(|cloud, id| look_up(&cloud.port_forwardings.index.by_floating_ip, id)),
        attribute("protocol", Shape::word(Transport::ALL), |_, it: &PortForwarding| {
            it.protocol.as_str().into()
        })
        .required()
        .changeable(),
        attribute("internal_port_id", Shape::Id, |_, it: &PortForwarding| Datum::id(it.target.port))
            .required()
            .changeable(),
        attribute("internal_ip_address", Shape::Ip, |_, it: &PortForwarding| it.target.ip.into())
            .required()
            .changeable(),
        port("external_port", |_, it: &PortForwarding| single(it.external_ports)),
        port("internal_port", |_, it| single(it.internal_ports)),
        ports("external_port_range", |_, it: &PortForwarding| range(it.external_ports)),
        ports("internal_port_range", |_, it| range(it.internal_ports)),
    ];
    own.into_iter().chain(Attribute::project().map(Attribute::unshown)).collect()
}

fn single(ports: PortRange) -> Datum<'static> {
    (ports.count() == 1).then_some(ports.first).into()
}

fn range(ports: PortRange) -> Datum<'static> {
    format!("{}:{}", ports.first, ports.last).into()
}
