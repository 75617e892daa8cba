//! Quotas. A project may read its own.

use std::collections::BTreeMap;

use baryon_model::Kind;
use baryon_rules::Command;
use baryon_rules::quota::{LIMITED, default_limit, limit};
use serde_json::{Value, json};

use crate::describe::{Owned, Shape, conformed, wrapped};
use crate::http::{Call, Fault, Reply, Result, Routes, View};

pub fn register(routes: &mut Routes) {
    routes.get("/quotas", list);
    routes.get("/quotas/tenant", async |call: Call| {
        Ok(Reply::ok(&json!({"tenant": {"tenant_id": call.project()}})))
    });
    routes.get("/quotas/{id}", async |call: Call| Ok(reply(limits(&call, readable(&call)?))));
    routes.get("/quotas/{id}/default", defaults);
    routes.get("/quotas/{id}/details", details);
    routes.put("/quotas/{id}", update);
    routes.delete("/quotas/{id}", reset);
}

fn for_each_kind(value: impl Fn(Kind) -> Value) -> Value {
    LIMITED.into_iter().map(|kind| (kind.as_str(), value(kind))).collect()
}

fn limits(view: &View, project: &str) -> Value {
    for_each_kind(|kind| limit(view, view.settings(), kind, project).into())
}

fn reply(quota: Value) -> Reply {
    Reply::ok(&json!({"quota": quota}))
}

fn readable(call: &Call) -> Result<&str> {
    let project = call.param("id");
    if project != call.project() {
        call.authorize("get_quota", &Owned(project))?;
    }
    Ok(project)
}

async fn list(call: Call) -> Result<Reply> {
    call.authorize("get_quota", &Owned(""))?;
    let quotas = call.quotas.iter().map(|quota| {
        let mut limits = limits(&call, &quota.meta.project);
        for key in ["project_id", "tenant_id"] {
            limits[key] = quota.meta.project.as_str().into();
        }
        limits
    });
    Ok(Reply::ok(&json!({"quotas": Vec::from_iter(quotas)})))
}

async fn defaults(call: Call) -> Result<Reply> {
    readable(&call)?;
    Ok(reply(for_each_kind(|kind| default_limit(call.settings(), kind).into())))
}

async fn details(call: Call) -> Result<Reply> {
    let project = readable(&call).map_err(|fault| fault.named("AdminRequired"))?;
    Ok(reply(for_each_kind(
        |kind| json!({"limit": limit(&call, call.settings(), kind, project), "used": call.count(kind, project), "reserved": 0}),
    )))
}

async fn update(mut call: Call) -> Result<Reply> {
    let project: String = conformed("project_id", &Shape::Name, call.param("id").into())?;
    call.authorize("update_quota", &Owned(&project))?;
    let (mut limits_given, mut force) = (BTreeMap::new(), false);
    for (key, value) in wrapped(call.object()?, "quota")? {
        match (key.as_str(), key.parse().ok().filter(|kind| LIMITED.contains(kind))) {
            ("force", _) => force |= conformed::<bool>(&key, &Shape::Bool, value)?,
            ("check_limit", _) => force |= !conformed::<bool>(&key, &Shape::Bool, value)?,
            (_, Some(kind)) => {
                limits_given.insert(kind, conformed(&key, &Shape::Int(-1, i32::MAX.into()), value)?);
            }
            (_, None) => return Err(Fault::bad_request(format!("Unrecognized attribute(s) '{key}'"))),
        }
    }
    call.submit(Command::SetQuota { project: project.as_str().into(), limits: limits_given.clone(), force })
        .await?;
    // The path names no record, so the view may have a later update's limits.
    let mut quota = limits(&call, &project);
    limits_given.into_iter().for_each(|(kind, limit)| quota[kind.as_str()] = limit.into());
    Ok(reply(quota))
}

async fn reset(mut call: Call) -> Result<Reply> {
    call.authorize("delete_quota", &Owned(call.param("id")))?;
    let command = Command::ResetQuota(call.param("id").into());
    call.submit(command).await?;
    Ok(Reply::no_content())
}
