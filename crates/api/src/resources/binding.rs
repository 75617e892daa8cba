//! A port's bindings, each known by its host.

use baryon_model::{Binding, Host, Port, PortId, VnicType};
use baryon_rules::Command;
use baryon_rules::binding::multiple::{self, Action, BindingRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::port::{PORT, vif_details};
use crate::collection::filter_objects;
use crate::describe::{Shape, conformed, optional, wrapped};
use crate::http::{Call, Fault, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/ports/{id}/bindings", list);
    routes.post("/ports/{id}/bindings", create);
    routes.get("/ports/{id}/bindings/{child}", show);
    routes.put("/ports/{id}/bindings/{child}", update);
    routes.delete("/ports/{id}/bindings/{child}", delete);
    routes.put("/ports/{id}/bindings/{child}/activate", activate);
}

#[derive(Deserialize)]
struct Input {
    host: Option<Host>,
    #[serde(flatten)]
    request: BindingRequest,
}

async fn list(call: Call) -> Result<Reply> {
    let port = PORT.acted_on(&call, "get_port_binding")?;
    multiple::ensure_movable(&port)?;
    let bindings = port.bindings().filter(|it| !it.host.is_empty()).map(|it| render(&port, it));
    Ok(Reply::ok(&json!({"bindings": filter_objects(&call.query, bindings)})))
}

async fn show(call: Call) -> Result<Reply> {
    multiple::ensure_movable(&*PORT.acted_on(&call, "get_port_binding")?)?;
    Ok(Reply::ok(&json!({"binding": current(&call, call.param("child"))?})))
}

async fn create(mut call: Call) -> Result<Reply> {
    let port = PORT.acted_on(&call, "create_port_binding")?.id;
    let Input { host, request } = input(&call)?;
    let host = host.ok_or_else(|| Fault::bad_request("Required attribute 'host' not specified"))?;
    call.submit(Command::EditBinding(port, host.clone(), Action::Create(request))).await?;
    if let Err(refusal) = outcome(&mut call, port, &host).await {
        call.submit(Command::EditBinding(port, host, Action::Delete)).await?;
        return Err(refusal.into());
    }
    Ok(Reply::ok(&json!({"binding": current(&call, &host)?})).created())
}

/// Neutron has no rule for this, and it can do all that a new binding can.
async fn update(mut call: Call) -> Result<Reply> {
    let (port, host) = (PORT.acted_on(&call, "create_port_binding")?.id, Host::from(call.param("child")));
    let Input { host: named, request } = input(&call)?;
    if named.is_some_and(|named| named != host) {
        return Err(Fault::bad_request("A binding's host cannot change: create one on the other host."));
    }
    call.submit(Command::EditBinding(port, host.clone(), Action::Update(request))).await?;
    outcome(&mut call, port, &host).await?;
    Ok(Reply::ok(&json!({"binding": current(&call, &host)?})))
}

/// Neutron's answer has no envelope.
async fn activate(mut call: Call) -> Result<Reply> {
    let (port, host) = (PORT.acted_on(&call, "activate")?.id, Host::from(call.param("child")));
    call.submit(Command::EditBinding(port, host.clone(), Action::Activate)).await?;
    Ok(Reply::ok(&current(&call, &host)?))
}

async fn delete(mut call: Call) -> Result<Reply> {
    let (port, host) = (PORT.acted_on(&call, "delete_port_binding")?.id, Host::from(call.param("child")));
    call.submit(Command::EditBinding(port, host, Action::Delete)).await?;
    Ok(Reply::no_content())
}

/// Waits for the external drivers that are being asked, if any.
async fn outcome(call: &mut Call, port: PortId, host: &str) -> baryon_rules::Result<()> {
    PORT.wait_while_pending(call, &[port.0]).await;
    let binding = call.ports.get(port).and_then(|port| port.binding_on(host));
    binding.map_or(Ok(()), |binding| multiple::ensure_not_failed(port, binding))
}

fn input(call: &Call) -> Result<Input> {
    let shape = Shape::Object(vec![
        optional("host", Shape::TEXT),
        optional("vnic_type", Shape::word(VnicType::ALL)),
        optional("profile", Shape::Free.clearable()),
        // Neutron takes these, and has no use for them either.
        optional("project_id", Shape::TEXT),
        optional("tenant_id", Shape::TEXT),
    ]);
    conformed("binding", &shape, wrapped(call.object()?, "binding")?.into())
}

fn current(call: &Call, host: &str) -> Result<Value> {
    let port = PORT.named_by(call)?;
    Ok(render(&port, multiple::find(&port, host)?))
}

fn render(port: &Port, binding: &Binding) -> Value {
    json!({
        "host": binding.host,
        "status": if binding.host == port.binding.host { "ACTIVE" } else { "INACTIVE" },
        "vnic_type": binding.vnic_type,
        "profile": binding.profile,
        "vif_type": binding.vif_type(),
        "vif_details": vif_details(binding),
    })
}
