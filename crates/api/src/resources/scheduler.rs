//! Which agents may run each router of the provider `linux`. Nothing else is scheduled.

use baryon_model::Job;
use baryon_rules::Command;
use serde_json::json;

use super::agent::AGENT;
use super::network::NETWORK;
use super::router::ROUTER;
use crate::collection::Columns;
use crate::describe::{Datum, Owned, Shape, conformed};
use crate::http::{Call, Reply, Result, Routes};

pub fn register(routes: &mut Routes) {
    routes.get("/networks/{id}/dhcp-agents", dhcp_agents);
    routes.get("/routers/{id}/l3-agents", agents);
    routes.get("/agents/{id}/l3-routers", routers);
    routes.post("/agents/{id}/l3-routers", add);
    routes.delete("/agents/{id}/l3-routers/{child}", remove);
}

/// A network has none, because each host answers its own guests. Horizon asks whatever the extensions say.
async fn dhcp_agents(call: Call) -> Result<Reply> {
    NETWORK.acted_on(&call, "get_dhcp-agents")?;
    Ok(Reply::ok(&json!({"agents": []})))
}

async fn agents(call: Call) -> Result<Reply> {
    let router = ROUTER.acted_on(&call, "get_l3-agents")?;
    let columns = Columns::new(&AGENT, &call, &call.query.fields());
    let agents =
        router.hosts.candidates.iter().filter_map(|host| call.agents.routing_on(host)).map(|(agent, _)| {
            let state = if router.hosts.active.as_ref() == Some(&agent.host) { "active" } else { "standby" };
            columns.datum(&call, agent).with("ha_state", state)
        });
    Ok(Reply::ok(&Datum::from([("agents", Datum::list(agents))])))
}

async fn routers(call: Call) -> Result<Reply> {
    let agent = AGENT.acted_on(&call, "get_l3-routers")?;
    let routers = call.routers.by_host(agent.host.clone()).filter(|_| matches!(agent.job, Job::Routing(_)));
    let routers = routers.cloned().collect();
    Ok(ROUTER.reply_with_all(call, routers, Vec::new()))
}

async fn add(mut call: Call) -> Result<Reply> {
    call.authorize("create_l3-router", &Owned(""))?;
    let agent = AGENT.named_by(&call)?.id;
    let router = conformed("router_id", &Shape::Id, call.object()?.remove("router_id").unwrap_or_default())?;
    call.submit(Command::ScheduleRouter(router, agent)).await?;
    Ok(Reply::ok(&json!(null)).created())
}

async fn remove(mut call: Call) -> Result<Reply> {
    let agent = AGENT.acted_on(&call, "delete_l3-router")?.id;
    let router = ROUTER.find(&call, call.param("child"))?.id;
    call.submit(Command::UnscheduleRouter(router, agent)).await?;
    Ok(Reply::no_content())
}
