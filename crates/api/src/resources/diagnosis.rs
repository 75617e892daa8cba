//! What operators need to know and Neutron's resources have no place for.

use std::collections::BTreeSet;

use baryon_explain::doctor::{self, Finding};
use baryon_model::{Binding, Format, Outcome, Provider, Software, Text, WiringState};
use baryon_routing::chassis_of;
use baryon_rules::provider::ServiceProvider;
use baryon_rules::{binding, nova_event, provider};
use serde_json::{Value, json};

use super::port::PORT;
use super::router::ROUTER;
use crate::describe::Owned;
use crate::http::{Call, Fault, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/baryon/diagnosis", cloud);
    routes.get("/baryon/ports/{id}/diagnosis", port);
    routes.get("/baryon/routers/{id}/diagnosis", router);
    routes.get("/baryon/drivers", drivers);
    routes.get("/baryon/outages", outages);
}

async fn cloud(call: Call) -> Result<Reply> {
    call.authorize("get_diagnosis", &Owned(""))?;
    let mut findings = (call.api.checkup)(call.api.settings.clone()).await;
    findings.extend(external_drivers(&call).iter().map(|name| driver(&call, name)));
    findings.extend(doctor::cloud(&call, call.settings(), &absent_providers(&call), baryon_store::now()));
    Ok(Reply::ok(&json!({"diagnosis": {
        "findings": findings,
        "servers": servers(&call).await?,
        "format": call.format.to_string(),
        "waiting_events": call.nova_events.len(),
    }})))
}

async fn servers(call: &Call) -> Result<Vec<Value>> {
    let server = |address: Option<&str>, release: &str, leads: bool| json!({"address": address, "release": release, "leads": leads});
    Ok(match call.api.store.servers().await.map_err(|_| Fault::no_database())? {
        Some(members) => members.iter().map(|it| server(Some(&it.address), &it.version, it.leads)).collect(),
        None => vec![server(None, &Software::this_release().release.to_string(), true)],
    })
}

fn external_providers(call: &Call) -> impl Iterator<Item = ServiceProvider> {
    provider::list(call.settings()).into_iter().filter(|it| matches!(it.provider, Provider::External(_)))
}

pub fn absent_providers(call: &Call) -> Vec<Provider> {
    let is_absent = |it: &ServiceProvider| {
        let health = call.api.watch.driver_health(&it.name);
        !health.connected && !health.elsewhere
    };
    external_providers(call).filter(is_absent).map(|it| it.provider).collect()
}

/// The caller's routers that nothing runs. The causes name hosts, so they are for operators.
async fn outages(call: Call) -> Result<Reply> {
    let (absent, may_know) = (absent_providers(&call), call.authorize("get_diagnosis", &Owned("")).is_ok());
    let outages = ROUTER.candidates(&call).filter(|it| ROUTER.is_readable(&call, it)).filter_map(|router| {
        let finding = doctor::outage(&call, &absent, router)?;
        Some(json!({"router_id": router.id, "finding": may_know.then_some(finding)}))
    });
    Ok(Reply::ok(&json!({"outages": Vec::from_iter(outages)})))
}

fn driver(call: &Call, name: &str) -> Finding {
    let health = call.api.watch.driver_health(name);
    match (health.connected, health.behind) {
        (false, _) if health.elsewhere => {
            Finding::ok("drivers", format!("The driver {name} is another server's."))
        }
        (false, _) => Finding::error(
            "drivers",
            format!("The driver {name} is not connected."),
            "Start it, with a token from `baryon credential`.",
        ),
        (true, true) => Finding::warning(
            "drivers",
            format!("The driver {name} has yet to report on revision {}.", health.sent_revision),
            "If that lasts, read its log.",
        ),
        (true, false) => Finding::ok("drivers", format!("The driver {name} is up to date.")),
    }
}

async fn port(call: Call) -> Result<Reply> {
    let port = PORT.acted_on(&call, "get_diagnosis")?;
    let is_ready = nova_event::may_leave(call.settings(), &port);
    let bindings = Vec::from_iter(port.bindings().filter(|binding| !binding.host.is_empty()).map(binding));
    Ok(Reply::ok(&json!({"diagnosis": {
        "id": port.id,
        "status": port.status(),
        "bindings": bindings,
        "migration": port.migration.as_ref().map(|it| json!({"from": it.from, "to": it.to, "ready": is_ready})),
        "findings": doctor::port(&call, &absent_providers(&call), &port, baryon_store::now()),
    }})))
}

fn binding(binding: &Binding) -> Value {
    json!({
        "host": binding.host,
        "vif_type": binding.vif_type(),
        "refusals": if let Outcome::Failed(refusals) = &binding.outcome { &refusals[..] } else { &[] },
        "waiting_for": binding.pending().map(|pending| &pending.question.driver),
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
        "moving_to": router.moving_to,
        "failure": router.failure,
        "candidates": router.hosts.candidates,
        "active": router.hosts.active,
        "chassis": Vec::from_iter(chassis_of(&call, &router).iter().map(|it| &it.agent.host)),
    }})))
}

fn external_drivers(call: &Call) -> BTreeSet<Text> {
    let mechanisms =
        call.settings().ml2.mechanism_drivers.iter().filter(|it| binding::is_external(call.settings(), it));
    external_providers(call).map(|listed| listed.name).chain(mechanisms.cloned()).collect()
}

async fn drivers(call: Call) -> Result<Reply> {
    call.authorize("get_diagnosis", &Owned(""))?;
    let names = external_drivers(&call);
    let drivers = names.iter().map(|name| {
        let mut driver = json!(call.api.watch.driver_health(name));
        driver["name"] = name.as_str().into();
        if let Some(software) = call.software_of(name, "").filter(|_| call.format >= Format::V2) {
            (driver["release"], driver["features"]) = (json!(software.release), json!(software.features));
        }
        driver
    });
    Ok(Reply::ok(&json!({"drivers": Vec::from_iter(drivers)})))
}
