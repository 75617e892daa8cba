//! Routers, their interfaces and their routes.

use std::sync::LazyLock;

use baryon_model::{Format, Kind, Provider, Route, Router, RouterId};
use baryon_rules::router::interface::{Interface, InterfaceRequest};
use baryon_rules::{Command, Output};
use serde_json::json;

use super::{gateway, look_up, route_shape, routes, routes_shape, zone};
use crate::describe::{Attribute, Datum, Resource, Shape, attribute, conformed, optional, wrapped};
use crate::http::{Call, Fault, Reply, Result, Routes};

pub static ROUTER: LazyLock<Resource<Router>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    prepare: |view, input| zone::ensure_hints_exist(view, input),
    items: |view, it| {
        let addresses: usize = it.gateways().map(|gateway| view.ports[gateway.port].fixed_ips.len()).sum();
        let chassis = it.gateway.map_or(0, |_| view.agents.index.gateway_chassis.ids(()).count());
        it.routes.len() + 2 * addresses + chassis
    },
    ..Resource::new("router", "routers", "/routers")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&ROUTER);
    for (action, command) in [
        ("add_router_interface", Command::AddInterface as fn(_, _) -> _),
        ("remove_router_interface", Command::RemoveInterface),
    ] {
        routes.put(&format!("/routers/{{id}}/{action}"), move |call| edit_interfaces(call, action, command));
    }
    for (action, command) in [
        ("add_extraroutes", Command::AddRoutes as fn(_, _) -> _),
        ("remove_extraroutes", Command::RemoveRoutes),
    ] {
        routes.put(&format!("/routers/{{id}}/{action}"), move |call| edit_routes(call, action, command));
    }
}

fn attributes() -> Vec<Attribute<Router>> {
    let flag = |name, read| attribute(name, Shape::Bool.nullable(), read).writable().since(Format::V2);
    Attribute::<Router>::standard([
        Attribute::name(),
        attribute("admin_state_up", Shape::Bool, |_, it: &Router| it.admin_up.into()).writable(),
        attribute("status", Shape::TEXT, |_, it| {
            if it.failure.is_some() { "ERROR" } else { "ACTIVE" }.into()
        }),
        attribute("status_reason", Shape::TEXT, |view, it| {
            // The reasons of Baryon's own providers name hosts.
            let may_know = view.caller.privileged || matches!(it.provider, Provider::External(_));
            it.failure.as_deref().filter(|_| may_know).map_or(Datum::Absent, Datum::from)
        }),
        attribute("external_gateway_info", gateway::shape().clearable(), gateway::first)
            .writable()
            .shown_as(gateway::shape().nullable()),
        attribute("external_gateways", gateway::shape().list(), gateway::all).since(Format::V2),
        flag("enable_default_route_ecmp", |_, it: &Router| it.ecmp.into()),
        flag("enable_default_route_bfd", |_, it| it.bfd.into()),
        flag("ha", |_, it| (!it.standalone).into()),
        flag("distributed", |view, it| {
            (it.provider == Provider::Ovn && view.settings().ovn.enable_distributed_floating_ip).into()
        }),
        attribute("enable_snat", Shape::Bool, |view, it| {
            it.gateway
                .map_or(view.settings().networking.enable_snat_by_default, |gateway| gateway.snat)
                .into()
        }),
        attribute("routes", routes_shape(), |_, it: &Router| routes(&it.routes)).changeable(),
        attribute("flavor_id", Shape::Reference(Kind::Flavor).nullable(), |_, it: &Router| {
            Datum::id_or_null(it.flavor)
        })
        .initial()
        .indexed(|cloud, id| look_up(&cloud.routers.index.by_flavor, id)),
        attribute("availability_zone_hints", Shape::TEXT.set(), |_, it: &Router| Datum::list(&it.zone_hints))
            .initial(),
        attribute("availability_zones", Shape::TEXT.list(), |view, it| {
            Datum::list(zone::of_router(view, it))
        }),
    ])
}

async fn edit_interfaces(
    mut call: Call,
    rule: &str,
    command: fn(RouterId, InterfaceRequest) -> Command,
) -> Result<Reply> {
    let router = ROUTER.acted_on(&call, rule)?;
    let mut body = call.object()?;
    body.retain(|key, _| matches!(key.as_str(), "port_id" | "subnet_id"));
    let shape = Shape::Object(vec![optional("port_id", Shape::Id), optional("subnet_id", Shape::Id)]);
    let request =
        conformed("the interface", &shape, body.into()).map_err(|fault| fault.named("BadRequest"))?;
    let Output::Interface(Interface { port, project, network, subnets }) =
        call.submit(command(router.id, request)).await?
    else {
        return Err(Fault::bug());
    };
    Ok(Reply::ok(&json!({
        "id": router.id,
        "project_id": project,
        "tenant_id": project,
        "port_id": port,
        "network_id": network,
        "subnet_id": subnets.first(),
        "subnet_ids": subnets,
    })))
}

async fn edit_routes(
    mut call: Call,
    rule: &str,
    command: fn(RouterId, Vec<Route>) -> Command,
) -> Result<Reply> {
    let id = ROUTER.acted_on(&call, rule)?.id;
    let given = wrapped(call.object()?, "router")?.remove("routes").unwrap_or_default();
    call.submit(command(id, conformed("routes", &route_shape().list().clearable(), given)?)).await?;
    ROUTER.reply_after(&call, id).await
}
