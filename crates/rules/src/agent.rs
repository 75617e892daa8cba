//! Agents come, go silent and come back. None of that takes anything off a host, unless one comes back without a
//! feature that a port needs: that port's binding then fails, so that no restriction is silently dropped.

use std::mem::discriminant;

use baryon_model::{Agent, AgentId, Host, Job, Meta, Network, Software};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::invalid;
use crate::router::{drain, schedule};
use crate::{Context, Managed, Result, binding, set};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub admin_state_up: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draining: Option<bool>,
}

impl Managed for Agent {
    type New = Changes;
    type Changes = Changes;

    const IS_GLOBAL: bool = true;

    fn create(_: &mut Context, _: Meta, _: Changes) -> Result<AgentId> {
        invalid!("agents register themselves")
    }

    fn update(cx: &mut Context, mut agent: Self, changes: Changes) -> Result<()> {
        if changes.draining == Some(true) {
            drain::ensure_possible(cx, &agent, changes.admin_state_up)?;
            agent.admin_up = false;
        }
        set(&mut agent.admin_up, changes.admin_state_up);
        agent.draining = changes.draining.unwrap_or(agent.draining) && !agent.admin_up;
        let host = agent.host.clone();
        cx.put(agent);
        schedule::offer_host(cx, &host);
        Ok(())
    }

    fn delete(cx: &mut Context, agent: &Self) -> Result<()> {
        forget(cx, agent);
        Ok(())
    }
}

/// Whether the job is one of `baryon agent`'s, and so lives by its heartbeats.
pub fn sends_heartbeats(agent: &Agent) -> bool {
    agent.chassis().is_none()
}

fn agents_on(cx: &Context, host: &Host) -> Vec<Agent> {
    cx.agents
        .by_host(host.clone())
        .filter(|agent| sends_heartbeats(agent))
        .map(|agent| Agent::clone(agent))
        .collect()
}

/// Records that a host's agent has dialled in with these jobs, and no others.
pub(crate) fn register(cx: &mut Context, host: &Host, software: Software, jobs: Vec<Job>) {
    let software = Some(software.as_kept_in(cx.format));
    let mut known = agents_on(cx, host);
    let is_bridged = jobs.iter().any(|job| matches!(job, Job::LinuxBridge(_)));
    for job in jobs {
        let software = software.clone();
        let same_job = known.iter().position(|agent| discriminant(&agent.job) == discriminant(&job));
        let agent = match same_job.map(|index| known.swap_remove(index)) {
            Some(agent) if agent.is_running() && (&agent.job, &agent.software) == (&job, &software) => agent,
            Some(agent) => {
                Agent { job, software, alive: true, stopped: false, started_at: cx.now(), ..agent }
            }
            None => Agent {
                id: cx.new_id::<Agent>(),
                meta: Meta::default(),
                host: host.clone(),
                job,
                software,
                admin_up: true,
                alive: true,
                stopped: false,
                draining: false,
                started_at: cx.now(),
            },
        };
        cx.put(agent);
    }
    // An agent must not be able to undo its disabling by dropping the job and taking it up again.
    for agent in known {
        let has_left_ovn = is_bridged && matches!(agent.job, Job::OvnTaps(_));
        if agent.admin_up || has_left_ovn {
            forget(cx, &agent)
        } else {
            if matches!(agent.job, Job::Routing(_)) {
                schedule::withdraw_host(cx, host);
            }
            cx.put(Agent { software: software.clone(), ..agent })
        }
    }
    if cx.changes().next().is_some() {
        offer_waiting_work(cx, host);
    }
}

pub(crate) fn set_alive(cx: &mut Context, host: &Host, alive: bool) {
    for agent in agents_on(cx, host) {
        cx.put(Agent { alive, stopped: false, ..agent });
    }
    if alive {
        offer_waiting_work(cx, host);
    }
}

pub(crate) fn set_stopped(cx: &mut Context, host: &Host) {
    for agent in agents_on(cx, host) {
        cx.put(Agent { stopped: true, ..agent });
    }
}

/// Gives a host that has appeared or changed the ports and routers that were waiting for it.
pub(crate) fn offer_waiting_work(cx: &mut Context, host: &Host) {
    binding::retry_on(cx, host);
    schedule::offer_host(cx, host);
}

fn forget(cx: &mut Context, agent: &Agent) {
    cx.remove::<Agent>(agent.id);
    if !cx.agents.index.by_host.contains(agent.host.clone()) {
        for id in ids(cx.networks.by_dhcp_host(agent.host.clone())) {
            cx.edit::<Network>(id, |network| network.dhcp_hosts.retain(|host| *host != agent.host));
        }
    }
    if matches!(agent.job, Job::Routing(_)) {
        schedule::withdraw_host(cx, &agent.host);
    }
}
