//! Which hosts may run each router of the provider `linux`.
//!
//! The server only names candidates, and binds the router's ports on all of them. They elect the one that runs
//! it among themselves, so a silent agent or a lost server moves nothing.

use std::cmp::Reverse;

use baryon_model::{Agent, Binding, Host, Job, Outcome, Port, Provider, Router, RouterHosts, RouterId, Uuid};
use serde::{Deserialize, Serialize};

use super::drain;
use crate::context::ids;
use crate::error::refuse;
use crate::{Context, Result, binding, takeover};

/// What a candidate says of a router.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum HaState {
    Active,
    Standby,
    Failed(String),
}

/// Brings a router's candidates up to number, and its ports' bindings into line with them.
pub(super) fn reschedule(cx: &mut Context, id: RouterId) {
    if drain::has_leavers(cx, &cx.routers[id]) {
        cx.edit::<Router>(id, |router| router.hosts.pinned = false);
    }
    let mut remaining = drain::remaining(cx, &cx.routers[id]);
    let (router, has_leavers) = (&cx.routers[id], remaining.iter().any(|host| cx.agents.is_draining(host)));
    if router.standalone && remaining.len() > 1 && !has_leavers {
        remaining = vec![router.hosts.active.clone().unwrap_or_else(|| remaining[0].clone())];
    }
    cx.edit::<Router>(id, |router| router.hosts.candidates = remaining);
    if !cx.routers[id].hosts.pinned {
        let candidates = choose(cx, &cx.routers[id]);
        cx.edit::<Router>(id, |router| router.hosts.candidates = candidates);
    }
    cx.edit::<Router>(id, |router| {
        let hosts = &mut router.hosts;
        hosts.active.take_if(|active| !hosts.candidates.contains(active));
    });
    bind_ports(cx, id);
}

/// Keeps the present candidates unless they cannot reach the router's networks and another host can.
fn choose(cx: &Context, router: &Router) -> Vec<Host> {
    let present = &router.hosts.candidates;
    // A port that no host carries must not keep the router on one that is being drained.
    let counts = |port: &Port| port.bound_hosts().next().is_some() || !drain::has_leavers(cx, router);
    let reaches_all =
        |host: &Host| cx.ports.by_router(router.id).all(|port| !counts(port) || can_bind(cx, port, host));
    let is_alive = |host: &Host| cx.agents.routing_on(host).is_some_and(|(agent, _)| agent.alive);
    let mut chosen: Vec<Host> =
        present.iter().filter(|host| !is_alive(host) || reaches_all(host)).cloned().collect();
    let wants_more = |chosen: &[Host]| {
        let staying = chosen.iter().filter(|host| !drain::is_leaving(cx, router, host)).count();
        staying == 0 || has_room(cx, staying) && !router.standalone
    };
    if chosen == *present && !wants_more(&chosen) {
        return chosen;
    }

    let usable =
        cx.agents.routing(()).filter(|agent| agent.alive && agent.admin_up && !present.contains(&agent.host));
    let mut others: Vec<&Host> = usable.map(|agent| &agent.host).collect();
    // Ranking hosts by a hash with the router's id spreads routers evenly, and needs no count of them.
    others.sort_by_cached_key(|host| {
        (Reverse(can_vote(cx, host)), Uuid::new_v5(&router.id.0, host.as_bytes()))
    });
    for host in others {
        if wants_more(&chosen) && can_join(cx, &chosen, host) && reaches_all(host) {
            chosen.push(host.clone());
        }
    }
    if chosen.iter().any(is_alive) { chosen } else { present.clone() }
}

fn can_bind(cx: &Context, port: &Port, host: &Host) -> bool {
    port.bound_hosts().any(|bound| bound == host)
        || matches!(
            binding::attempt(cx, port, &Binding { host: host.clone(), ..Binding::default() }),
            Outcome::Bound(_) | Outcome::Asking(_)
        )
}

fn can_vote(cx: &Context, host: &Host) -> bool {
    cx.agents.routing_on(host).is_some_and(|(_, routing)| routing.election_ip.is_some())
}

/// A host that cannot take part in elections runs its routers alone. A Linux bridge host and one of OVN's share none,
/// since OVN would not know on which kind the router is active.
fn can_join(cx: &Context, candidates: &[Host], host: &Host) -> bool {
    let is_ovn = |host: &Host| cx.agents.linux_bridge_on(host).is_none();
    let is_alike = |other: &Host| !cx.settings.ml2.convert_to_ovn || is_ovn(other) == is_ovn(host);
    candidates.is_empty() || candidates.iter().chain([host]).all(|it| can_vote(cx, it) && is_alike(it))
}

fn has_room(cx: &Context, candidates: usize) -> bool {
    let max = cx.settings.networking.max_l3_agents_per_router;
    max == 0 || candidates < max
}

/// Each port gets a binding on each candidate. The active one is on the host that runs the router.
fn bind_ports(cx: &mut Context, id: RouterId) {
    let RouterHosts { candidates: mut hosts, active, .. } = cx.routers[id].hosts.clone();
    hosts.sort_by_key(|host| Some(host) != active.as_ref());
    for port in ids(cx.ports.by_router(id)) {
        let mut port = Port::clone(&cx.ports[port]);
        let mut bindings = Vec::new();
        for host in &hosts {
            let known = port.binding_on(host).cloned();
            let fresh = Binding { host: host.clone(), ..Binding::default() };
            bindings.push(known.unwrap_or_else(|| binding::bind(cx, &mut port, fresh)));
        }
        port.set_bindings(bindings);
        cx.put(port);
    }
}

/// Offers a host that has appeared or changed to the routers that lack candidates, and checks those it has.
pub(crate) fn offer_host(cx: &mut Context, host: &Host) {
    let Some((_, routing)) = cx.agents.routing_on(host) else { return };
    if routing.election_ip.is_none() {
        let shared = ids(cx.routers.by_host(host.clone()).filter(|router| router.hosts.candidates.len() > 1));
        shared.into_iter().for_each(|router| withdraw(cx, router, host));
    }
    let lists = cx.routers.index.by_candidates.keys_from(Vec::new());
    let staying = |candidates: &[Host]| candidates.iter().filter(|it| !cx.agents.is_draining(it)).count();
    let short = lists.filter(|candidates| has_room(cx, staying(candidates)) || candidates.contains(host));
    for router in ids(short.flat_map(|candidates| cx.routers.by_candidates(candidates.clone()))) {
        reschedule(cx, router);
    }
}

/// Takes a host whose agent was deleted out of every router.
pub(crate) fn withdraw_host(cx: &mut Context, host: &Host) {
    ids(cx.routers.by_host(host.clone())).into_iter().for_each(|router| withdraw(cx, router, host));
}

fn withdraw(cx: &mut Context, id: RouterId, host: &Host) {
    cx.edit::<Router>(id, |router| router.hosts.candidates.retain(|candidate| candidate != host));
    takeover::leave_router(cx, id, host);
    reschedule(cx, id);
}

pub(super) fn add_candidate(cx: &mut Context, router: &Router, agent: &Agent) -> Result<()> {
    let (id, host) = (router.id, routing_host(agent)?);
    let candidates = &router.hosts.candidates;
    if router.provider != Provider::Linux {
        refuse!(Conflict "RouterDoesntSupportScheduling", "Only routers of the provider linux are scheduled onto L3 agents.");
    }
    if candidates.contains(&host) {
        return Ok(());
    }
    if router.standalone && !candidates.is_empty() {
        refuse!(Conflict "RouterHostedByL3Agent", "Router {id} has a host. To give it standbys, set ha.");
    }
    if !can_join(cx, candidates, &host) {
        refuse!(Conflict "RouterHostedByL3Agent", "Router {id} has a host. To share it, every host needs [baryon] election_ip.");
    }
    if let Some(port) = cx.ports.by_router(id).find(|port| !can_bind(cx, port, &host)) {
        refuse!(Conflict "RouterL3AgentMismatch", "{host} cannot carry network {} of router {id}.", port.network);
    }
    cx.edit::<Router>(id, |router| {
        router.hosts.pinned = true;
        router.hosts.candidates.push(host);
    });
    reschedule(cx, id);
    Ok(())
}

pub(super) fn remove_candidate(cx: &mut Context, router: &Router, agent: &Agent) -> Result<()> {
    let (id, host) = (router.id, routing_host(agent)?);
    if !router.hosts.candidates.contains(&host) {
        refuse!(Conflict "RouterNotHostedByL3Agent", "Router {id} is not on agent {}.", agent.id);
    }
    cx.edit::<Router>(id, |router| router.hosts.pinned = true);
    withdraw(cx, id, &host);
    Ok(())
}

fn routing_host(agent: &Agent) -> Result<Host> {
    if !matches!(agent.job, Job::Routing(_)) {
        refuse!(NotFound "InvalidL3Agent", "Agent {} is not an L3 agent.", agent.id);
    }
    Ok(agent.host.clone())
}

/// Only a candidate can speak for a router.
pub(crate) fn observe(cx: &mut Context, host: &Host, id: RouterId, state: HaState) {
    if !cx.routers.get(id).is_some_and(|router| router.hosts.candidates.contains(host)) {
        return;
    }
    if !matches!(state, HaState::Failed(_)) {
        takeover::leave_router(cx, id, host);
    }
    cx.edit::<Router>(id, |router| {
        if matches!(state, HaState::Active) {
            (router.hosts.active, router.failure) = (Some(host.clone()), None);
            return;
        }
        // Where taking a router over has failed, Neutron's still runs.
        let is_neutrons = router.hosts.takeover.as_ref().is_some_and(|it| it.remaining.contains(host));
        router.hosts.active.take_if(|active| active == host && !is_neutrons);
        if let (HaState::Failed(reason), None) = (state, &router.hosts.active) {
            router.failure = Some(format!("{host}: {reason}"));
        }
    });
    if drain::has_leavers(cx, &cx.routers[id]) { reschedule(cx, id) } else { bind_ports(cx, id) }
}
