//! Floating IPs, and the subnets that they come from.

use std::sync::LazyLock;

use baryon_model::{FloatingIp, Format, IpVersion, Kind, Port};
use serde_json::json;

use super::look_up;
use super::port_forwarding::FORWARDING;
use crate::collection::{Columns, filter_objects};
use crate::describe::{Attribute, Datum, Owned, Resource, Shape, attribute, input_only};
use crate::http::{Call, Reply, Result, Routes};

pub static FLOATING_IP: LazyLock<Resource<FloatingIp>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    cleared_by_nothing: Some("port_id"),
    items: |view, it| view.port_forwardings.index.by_floating_ip.ids(it.id).count(),
    ..Resource::new("floatingip", "floatingips", "/floatingips")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&FLOATING_IP);
    routes.get("/floatingip-pools", pools);
}

fn attributes() -> Vec<Attribute<FloatingIp>> {
    Attribute::<FloatingIp>::standard([
        attribute("floating_network_id", Shape::Id, |_, it: &FloatingIp| Datum::id(it.network))
            .required()
            .indexed(|cloud, id| look_up(&cloud.floating_ips.index.by_network, id)),
        input_only("subnet_id", Shape::Id.nullable()),
        attribute("floating_ip_address", Shape::Ip.nullable(), |_, it: &FloatingIp| it.ip.into())
            .initial()
            .indexed(|cloud, ip| look_up(&cloud.floating_ips.index.by_ip, ip)),
        attribute("port_id", Shape::Id.nullable(), |_, it: &FloatingIp| {
            Datum::id_or_null(it.target.map(|it| it.port))
        })
        .writable()
        .indexed(|cloud, id| look_up(&cloud.floating_ips.index.by_port, id)),
        attribute("fixed_ip_address", Shape::Ip.nullable(), |_, it: &FloatingIp| {
            it.target.map(|it| it.ip).into()
        })
        .writable(),
        attribute("router_id", Shape::Id.nullable(), |_, it: &FloatingIp| Datum::id_or_null(it.router))
            .writable()
            .indexed(|cloud, id| look_up(&cloud.floating_ips.index.by_router, id)),
        attribute("status", Shape::TEXT, |view, it| {
            baryon_routing::floating_ip_status(view, it).as_str().into()
        }),
        attribute("port_details", Shape::Free.nullable(), |view, it| {
            it.target.and_then(|target| view.ports.get(target.port)).map(|port| port_details(port)).into()
        }),
        attribute("port_forwardings", Shape::Free.list(), |view, it| {
            let columns = Columns::new(&FORWARDING, view, &[]);
            Datum::list(
                view.port_forwardings.by_floating_ip(it.id).map(|forwarding| columns.datum(view, forwarding)),
            )
        }),
        attribute("dns_name", Shape::Dns { is_domain: false }, |_, it: &FloatingIp| (&it.dns_name).into())
            .initial(),
        attribute("dns_domain", Shape::Dns { is_domain: true }, |_, it: &FloatingIp| (&it.dns_domain).into())
            .initial(),
        attribute("qos_policy_id", Shape::Id.nullable(), |_, it: &FloatingIp| {
            Datum::id_or_null(it.qos_policy)
        })
        .writable()
        .since(Format::V2),
    ])
}

fn port_details(port: &Port) -> Datum<'_> {
    Datum::from([
        ("name", (&port.meta.name).into()),
        ("network_id", Datum::id(port.network)),
        ("mac_address", port.mac.into()),
        ("admin_state_up", port.admin_up.into()),
        ("status", port.status().as_str().into()),
        ("device_id", (&port.device_id).into()),
        ("device_owner", (&port.device_owner).into()),
    ])
}

async fn pools(call: Call) -> Result<Reply> {
    let project = call.project();
    call.authorize("get_floatingip_pool", &Owned(project))?;
    let mut networks = if call.caller.privileged {
        Vec::from_iter(call.ids(Kind::Network))
    } else {
        Vec::from_iter(call.rbac_policies.granted_to(Kind::Network, project))
    };
    networks.retain(|network| call.rbac_policies.is_external(*network));
    networks.sort();
    networks.dedup();
    let subnets = networks.into_iter().flat_map(|network| call.subnets.by_network(network.into()));
    let pools = subnets.filter(|subnet| subnet.ip_version() == IpVersion::V4).map(|subnet| {
        json!({
            "subnet_id": subnet.id,
            "subnet_name": subnet.meta.name,
            "network_id": subnet.network,
            "cidr": subnet.cidr,
            "project_id": project,
            "tenant_id": project,
        })
    });
    Ok(Reply::ok(&json!({"floatingip_pools": filter_objects(&call.query, pools)})))
}
