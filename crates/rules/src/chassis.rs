//! OVN's chassis show as agents. The southbound database tells of them: they never dial the server.

use baryon_model::{Agent, AgentId, Chassis, Host, Job, Meta};
use serde::{Deserialize, Serialize};

use crate::{Context, agent};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub id: AgentId,
    pub host: Host,
    pub chassis: Chassis,
    pub alive: bool,
}

pub(crate) fn observe(cx: &mut Context, Observation { id, host, chassis, alive }: Observation) {
    let known = cx.agents.get(id);
    let agent = Agent {
        id,
        meta: known.map_or_else(Meta::default, |known| known.meta.clone()),
        host: host.clone(),
        job: Job::Chassis(chassis),
        software: None,
        admin_up: known.is_none_or(|known| known.admin_up),
        alive,
        stopped: false,
        draining: false,
        started_at: known.filter(|known| known.alive || !alive).map_or(cx.now(), |known| known.started_at),
    };
    cx.put(agent);
    if alive {
        agent::offer_waiting_work(cx, &host);
    }
}
