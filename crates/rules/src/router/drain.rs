//! Empties a host of its routers, and costs none of them a connection.
//!
//! A draining host stays a candidate, and no longer counts as one, so each of its routers gets an heir. The hosts hand
//! the router over among themselves. Once another runs it, the draining one is withdrawn.

use baryon_model::{Agent, Capability, Host, Job, Router, Snapshot};

use crate::error::{invalid, refuse};
use crate::{Context, Result};

pub(crate) fn ensure_possible(cx: &Context, agent: &Agent, admin_state_up: Option<bool>) -> Result<()> {
    if !matches!(agent.job, Job::Routing(_)) {
        invalid!("only an L3 agent can be drained");
    }
    if admin_state_up == Some(true) {
        invalid!("draining disables an agent, so admin_state_up cannot be true");
    }
    if !cx.agents.has_feature_on(&agent.host, Capability::Draining) {
        refuse!(Conflict "Conflict", "The agent on {} cannot {}: upgrade it.", agent.host, Capability::Draining.action());
    }
    Ok(())
}

/// A router that is still in part Neutron's holds no elections, and so cannot be handed over.
pub(super) fn is_leaving(cloud: &Snapshot, router: &Router, host: &Host) -> bool {
    router.hosts.takeover.is_none() && cloud.agents.is_draining(host)
}

pub(super) fn has_leavers(cloud: &Snapshot, router: &Router) -> bool {
    router.hosts.candidates.iter().any(|host| is_leaving(cloud, router, host))
}

/// The candidates, without those that the router can do without by now.
pub(super) fn remaining(cloud: &Snapshot, router: &Router) -> Vec<Host> {
    let all = &router.hosts.candidates;
    let staying = Vec::from_iter(all.iter().filter(|host| !is_leaving(cloud, router, host)).cloned());
    let has_moved = router.hosts.active.as_ref().is_some_and(|active| staying.contains(active));
    if has_moved || !router.admin_up && !staying.is_empty() { staying } else { all.clone() }
}
