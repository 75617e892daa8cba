//! Which agents run each router, and which serve a network's machines that have no tap.

use std::sync::Arc;

use baryon_model::{Agent, Job, Network, Provider, Router, Snapshot, Uuid};
use baryon_routing::chassis_of;
use baryon_rules::Command;
use serde_json::json;

use super::agent::AGENT;
use super::network::NETWORK;
use super::router::ROUTER;
use crate::collection::Columns;
use crate::describe::{Datum, Owned, Shape, conformed};
use crate::http::{Call, Reply, Result, Routes};

const PRIORITY: &str = "ha_chassis_priority";

pub fn register(routes: &mut Routes) {
    routes.get("/routers/{id}/l3-agents", l3_agents);
    routes.get("/agents/{id}/l3-routers", routers);
    routes.post("/agents/{id}/l3-routers", add_router);
    routes.put("/agents/{id}/l3-routers/{child}", prioritize);
    routes.delete("/agents/{id}/l3-routers/{child}", remove_router);
    routes.get("/networks/{id}/dhcp-agents", dhcp_agents);
    routes.get("/agents/{id}/dhcp-networks", networks);
    routes.post("/agents/{id}/dhcp-networks", add_network);
    routes.delete("/agents/{id}/dhcp-networks/{child}", remove_network);
}

async fn l3_agents(call: Call) -> Result<Reply> {
    let router = ROUTER.acted_on(&call, "get_l3-agents")?;
    let columns = Columns::new(&AGENT, &call, &call.query.fields());
    let hosts =
        router.hosts.candidates.iter().filter_map(|host| call.agents.routing_on(host)).map(|(agent, _)| {
            let state = if router.hosts.active.as_ref() == Some(&agent.host) { "active" } else { "standby" };
            columns.datum(&call, agent).with("ha_state", state)
        });
    let chassis = chassis_of(&call, &router)
        .into_iter()
        .map(|it| columns.datum(&call, it.agent).with(PRIORITY, it.priority));
    Ok(Reply::ok(&Datum::from([("agents", Datum::list(hosts.chain(chassis)))])))
}

async fn routers(call: Call) -> Result<Reply> {
    let agent = AGENT.acted_on(&call, "get_l3-routers")?;
    let is_here = |router: &&Arc<Router>| chassis_of(&call, router).iter().any(|it| it.agent.id == agent.id);
    let routers = match agent.job {
        Job::Routing(_) => call.routers.by_host(agent.host.clone()).cloned().collect(),
        Job::Chassis(_) => call.routers.by_provider(Provider::Ovn).filter(is_here).cloned().collect(),
        _ => Vec::new(),
    };
    Ok(ROUTER.reply_with_all(call, routers, Vec::new()))
}

async fn add_router(mut call: Call) -> Result<Reply> {
    call.authorize("create_l3-router", &Owned(""))?;
    let agent = AGENT.named_by(&call)?.id;
    call.submit(Command::ScheduleRouter(given_id(&call, "router_id")?.into(), agent, priority(&call)?))
        .await?;
    Ok(Reply::ok(&json!(null)).created())
}

async fn prioritize(mut call: Call) -> Result<Reply> {
    let agent = AGENT.acted_on(&call, "update_l3-router")?.id;
    let router = ROUTER.find(&call, call.param("child"))?.id;
    if let Some(priority) = priority(&call)? {
        call.submit(Command::PrioritizeChassis(router, agent, priority)).await?;
    }
    Ok(Reply::ok(&json!(null)))
}

async fn remove_router(mut call: Call) -> Result<Reply> {
    let agent = AGENT.acted_on(&call, "delete_l3-router")?.id;
    let router = ROUTER.find(&call, call.param("child"))?.id;
    call.submit(Command::UnscheduleRouter(router, agent)).await?;
    Ok(Reply::no_content())
}

fn priority(call: &Call) -> Result<Option<u16>> {
    let given = call.object()?.remove(PRIORITY).unwrap_or_default();
    conformed(PRIORITY, &Shape::Int(0, u16::MAX.into()).nullable(), given)
        .map_err(|it| it.named("InvalidHAChassisPriority"))
}

fn given_id(call: &Call, key: &str) -> Result<Uuid> {
    conformed(key, &Shape::Id, call.object()?.remove(key).unwrap_or_default())
}

/// Whether it does serve the network, or an operator has chosen it to.
fn serves(cloud: &Snapshot, agent: &Agent, network: &Network) -> bool {
    let mut elected = cloud.ports.serving_on(network.id).flat_map(|port| port.bound_hosts());
    matches!(agent.job, Job::LinuxBridge(_) | Job::Chassis(_))
        && (network.dhcp_hosts.contains(&agent.host) || elected.any(|host| *host == agent.host))
}

async fn dhcp_agents(call: Call) -> Result<Reply> {
    let network = NETWORK.acted_on(&call, "get_dhcp-agents")?;
    let columns = Columns::new(&AGENT, &call, &call.query.fields());
    let agents = call.agents.iter().filter(|agent| serves(&call, agent, &network));
    Ok(Reply::ok(&Datum::from([("agents", Datum::list(agents.map(|agent| columns.datum(&call, agent))))])))
}

async fn networks(call: Call) -> Result<Reply> {
    let agent = AGENT.acted_on(&call, "get_dhcp-networks")?;
    let networks = call.networks.iter().filter(|network| serves(&call, &agent, network)).cloned().collect();
    Ok(NETWORK.reply_with_all(call, networks, Vec::new()))
}

async fn add_network(mut call: Call) -> Result<Reply> {
    call.authorize("create_dhcp-network", &Owned(""))?;
    let agent = AGENT.named_by(&call)?.id;
    call.submit(Command::ScheduleNetwork(given_id(&call, "network_id")?.into(), agent)).await?;
    Ok(Reply::ok(&json!(null)).created())
}

async fn remove_network(mut call: Call) -> Result<Reply> {
    let agent = AGENT.acted_on(&call, "delete_dhcp-network")?.id;
    let network = NETWORK.find(&call, call.param("child"))?.id;
    call.submit(Command::UnscheduleNetwork(network, agent)).await?;
    Ok(Reply::no_content())
}
