//! A project's automatic network. Asking for it makes it.

use baryon_model::ProjectId;
use baryon_rules::{Command, Output, topology};
use serde_json::json;

use crate::describe::{Owned, Shape, conformed};
use crate::http::{Call, Fault, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/auto-allocated-topology/{id}", allocate);
    routes.delete("/auto-allocated-topology/{id}", delete);
}

/// The client says `None` for its own project.
fn project(call: &Call, rule: &str) -> Result<ProjectId> {
    let project = Some(call.param("id")).filter(|id| *id != "None").unwrap_or(call.project());
    call.authorize(rule, &Owned(project)).map_err(|fault| fault.named("NotAuthorized"))?;
    conformed("project_id", &Shape::Name, project.into())
}

async fn allocate(mut call: Call) -> Result<Reply> {
    let project = project(&call, "get_auto_allocated_topology")?;
    let id = match call.query.fields()[..] {
        [] => match call.submit(Command::AllocateTopology(project.clone())).await? {
            Output::Topology(network) => network.to_string(),
            _ => return Err(Fault::bug()),
        },
        ["dry-run"] => topology::requirements(&call).map(|_| "dry-run=pass".into())?,
        _ => return Err(Fault::bad_request("The only value that fields takes here is dry-run.")),
    };
    Ok(Reply::ok(
        &json!({"auto_allocated_topology": {"id": id, "project_id": project, "tenant_id": project}}),
    ))
}

async fn delete(mut call: Call) -> Result<Reply> {
    let project = project(&call, "delete_auto_allocated_topology")?;
    call.submit(Command::DeleteTopology(project)).await?;
    Ok(Reply::no_content())
}
