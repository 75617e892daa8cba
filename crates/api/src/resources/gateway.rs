//! A router's gateways. `external_gateway_info` is the first, and actions edit them all.

use baryon_model::{Gateway, Router};
use baryon_rules::Command;
use baryon_rules::router::gateway::Action;
use serde_json::Value;

use super::router::ROUTER;
use super::{fixed_ips, fixed_ips_shape};
use crate::describe::{Datum, Shape, conformed, optional, wrapped};
use crate::http::{Call, Fault, Object, Reply, Result, Routes, View, typed};

const KEY: &str = "external_gateways";

pub fn register(routes: &mut Routes) {
    for &action in Action::ALL {
        routes.put(&format!("/routers/{{id}}/{action}_{KEY}"), move |call| edit(call, action));
    }
}

pub fn shape() -> Shape {
    Shape::Object(vec![
        optional("network_id", Shape::Id),
        optional("enable_snat", Shape::Bool.nullable()),
        optional("external_fixed_ips", fixed_ips_shape().nullable()),
        optional("qos_policy_id", Shape::Id.nullable()),
    ])
}

pub fn first<'a>(view: &'a View, router: &'a Router) -> Datum<'a> {
    let whole = |gateway: Gateway| {
        let policy = Datum::id_or_null(view.ports[gateway.port].qos_policy);
        describe(view, &gateway).with("enable_snat", gateway.snat).with("qos_policy_id", policy)
    };
    router.gateway.map(whole).into()
}

pub fn all<'a>(view: &'a View, router: &'a Router) -> Datum<'a> {
    Datum::list(router.gateways().map(|gateway| describe(view, gateway)))
}

fn describe<'a>(view: &'a View, gateway: &Gateway) -> Datum<'a> {
    let port = &view.ports[gateway.port];
    [("network_id", Datum::id(port.network)), ("external_fixed_ips", fixed_ips(&port.fixed_ips))].into()
}

async fn edit(mut call: Call, action: Action) -> Result<Reply> {
    let router = ROUTER.named_by(&call)?;
    let given = wrapped(call.object()?, "router")?.remove(KEY);
    let given =
        given.ok_or_else(|| Fault::bad_request(format!("Required attribute '{KEY}' not specified")))?;
    // The client says "none" with an empty object.
    let given = if given.as_object().is_some_and(Object::is_empty) { Value::Null } else { given };
    let gateways: Value = conformed(KEY, &shape().list().clearable(), given)?;
    let input = Object::from_iter([(KEY.into(), gateways.clone())]);
    ROUTER.authorize_action(&call, &format!("{action}_{KEY}"), Some(&router), &input)?;
    call.submit(Command::EditGateways(router.id, action, typed(gateways)?)).await?;
    ROUTER.reply_after(&call, router.id).await
}
