//! What operators need to know and Neutron's resources have no place for.

use std::collections::BTreeSet;

use baryon_model::{Binding, Outcome, Provider, WiringState};
use baryon_rules::{binding, provider};
use serde_json::{Value, json};

use super::port::PORT;
use super::router::ROUTER;
use crate::describe::Owned;
use crate::http::{Call, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/baryon/ports/{id}/diagnosis", port);
    routes.get("/baryon/routers/{id}/diagnosis", router);
    routes.get("/baryon/drivers", drivers);
}

async fn port(call: Call) -> Result<Reply> {
    let port = PORT.acted_on(&call, "get_diagnosis")?;
    let bindings = Vec::from_iter(port.bindings().filter(|binding| !binding.host.is_empty()).map(binding));
    Ok(Reply::ok(&json!({"diagnosis": {"id": port.id, "status": port.status(), "bindings": bindings}})))
}

fn binding(binding: &Binding) -> Value {
    json!({
        "host": binding.host,
        "vif_type": binding.vif_type(),
        "refusals": if let Outcome::Failed(refusals) = &binding.outcome { &refusals[..] } else { &[] },
        "waiting_for": binding.inquiry().map(|inquiry| &inquiry.question.driver),
        "wired": binding.is_wired(),
        "reason": if let WiringState::Down(reason) = &binding.wiring { Some(reason) } else { None },
    })
}

async fn router(call: Call) -> Result<Reply> {
    let router = ROUTER.acted_on(&call, "get_diagnosis")?;
    let listed =
        provider::list(call.settings()).into_iter().find(|listed| listed.provider == router.provider);
    Ok(Reply::ok(&json!({"diagnosis": {
        "id": router.id,
        "provider": listed.map(|listed| listed.name),
        "failure": router.failure,
        "candidates": router.placement.candidates,
        "active": router.placement.active,
    }})))
}

async fn drivers(call: Call) -> Result<Reply> {
    call.authorize("get_diagnosis", &Owned(""))?;
    let external =
        provider::list(call.settings()).into_iter().filter(|it| matches!(it.provider, Provider::External(_)));
    let mechanisms =
        call.settings().ml2.mechanism_drivers.iter().filter(|it| binding::is_external(call.settings(), it));
    let names: BTreeSet<_> = external.map(|listed| listed.name).chain(mechanisms.cloned()).collect();
    let drivers = names.iter().map(|name| {
        let mut driver = json!(call.api.watch.driver_health(name));
        driver["name"] = name.as_str().into();
        driver
    });
    Ok(Reply::ok(&json!({"drivers": Vec::from_iter(drivers)})))
}
