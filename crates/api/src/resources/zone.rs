//! Availability zones. OVN's gateway chassis name theirs, and a router's hints choose among them.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use baryon_model::{Capability, Router, Snapshot, Text};
use baryon_rules::capability::provider_has;
use http::StatusCode;
use serde_json::{Value, json};

use crate::collection::filter_objects;
use crate::describe::Owned;
use crate::http::{Call, Fault, Object, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/availability_zones", list);
}

fn zones(cloud: &Snapshot, only_alive: bool) -> BTreeSet<&Text> {
    let agents = cloud.agents.gateway_chassis(()).filter(|agent| agent.alive || !only_alive);
    agents.filter_map(|agent| agent.chassis()).flat_map(|chassis| &chassis.zones).collect()
}

/// The zones whose chassis may carry the router's gateway.
pub fn of_router<'a>(cloud: &'a Snapshot, router: &Router) -> BTreeSet<&'a Text> {
    if !provider_has(&router.provider, Capability::RouterZones) || router.gateway.is_none() {
        return BTreeSet::new();
    }
    let mut zones = zones(cloud, false);
    zones.retain(|zone| router.zone_hints.is_empty() || router.zone_hints.contains(zone));
    zones
}

pub fn ensure_hints_exist(cloud: &Snapshot, input: &Object) -> Result<()> {
    let hints = input.get("availability_zone_hints").and_then(Value::as_array).into_iter().flatten();
    let known = LazyCell::new(|| zones(cloud, false));
    match hints.filter_map(Value::as_str).find(|hint| !known.contains(&Text::from(*hint))) {
        Some(hint) => {
            let message = format!("AvailabilityZone {hint} could not be found.");
            Err(Fault::new(StatusCode::NOT_FOUND, "AvailabilityZoneNotFound", message))
        }
        None => Ok(()),
    }
}

async fn list(call: Call) -> Result<Reply> {
    call.authorize("get_availability_zone", &Owned(call.project()))?;
    let alive = zones(&call, true);
    let all = zones(&call, false).into_iter().map(|name| {
        let state = if alive.contains(name) { "available" } else { "unavailable" };
        json!({"name": name, "resource": "router", "state": state})
    });
    Ok(Reply::ok(&json!({"availability_zones": filter_objects(&call.query, all)})))
}
