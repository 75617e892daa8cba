//! An operator's choice of the chassis that run an OVN router's gateways. The first change ends the automatic choice.

use std::collections::BTreeMap;

use baryon_model::{Agent, AgentId, Chassis, Router, RouterId, Text};
use baryon_routing::{can_carry, chassis_of};

use crate::error::refuse;
use crate::{Context, Result};

/// OVN's.
const MAX_PRIORITY: u16 = 32767;

type Priorities = BTreeMap<Text, u16>;

/// With no priority, it goes last.
pub(super) fn add(cx: &mut Context, router: &Router, chassis: &Chassis, priority: Option<u16>) -> Result<()> {
    let chosen = priorities(cx, router);
    if chosen.contains_key(&chassis.name) {
        refuse!(Conflict "RouterHostedByL3Agent", "Router {} is on chassis {} already.", router.id, chassis.name);
    }
    if !chassis.gateway || router.gateways().any(|it| !can_carry(cx, chassis, router, &cx.ports[it.port])) {
        refuse!(NotFound "InvalidL3Agent", "Chassis {} is no gateway chassis with the router's networks and zones.", chassis.name);
    }
    let last = chosen.values().min().map_or(MAX_PRIORITY, |lowest| lowest - 1);
    place(cx, router.id, chosen, chassis, priority.unwrap_or(last))
}

pub(crate) fn prioritize(cx: &mut Context, id: RouterId, agent: AgentId, priority: u16) -> Result<()> {
    let (router, agent) = (cx.find::<Router>(id)?, cx.find::<Agent>(agent)?);
    let Some(chassis) = agent.chassis() else {
        refuse!(NotFound "InvalidL3Agent", "Agent {} is no chassis.", agent.id)
    };
    let others = without(cx, &router, chassis)?;
    place(cx, id, others, chassis, priority)
}

pub(super) fn remove(cx: &mut Context, router: &Router, chassis: &Chassis) -> Result<()> {
    let others = without(cx, router, chassis)?;
    cx.edit::<Router>(router.id, |router| router.chassis = Some(others));
    Ok(())
}

fn priorities(cx: &Context, router: &Router) -> Priorities {
    router.chassis.clone().unwrap_or_else(|| {
        let all = chassis_of(cx, router);
        all.into_iter().map(|it| (it.chassis.name.clone(), it.priority)).collect()
    })
}

fn without(cx: &Context, router: &Router, chassis: &Chassis) -> Result<Priorities> {
    let mut chosen = priorities(cx, router);
    if chosen.remove(&chassis.name).is_none() {
        refuse!(Conflict "RouterNotHostedByL3Agent", "Router {} is not on chassis {}.", router.id, chassis.name);
    }
    Ok(chosen)
}

fn place(
    cx: &mut Context,
    id: RouterId,
    mut chosen: Priorities,
    chassis: &Chassis,
    priority: u16,
) -> Result<()> {
    if !(1..=MAX_PRIORITY).contains(&priority) {
        refuse!(Invalid "InvalidHAChassisPriority", "Give the chassis an ha_chassis_priority from 1 to {MAX_PRIORITY}.");
    }
    if chosen.values().any(|&taken| taken == priority) {
        refuse!(Conflict "HAChassisPriorityAlreadyAssigned", "Another chassis of router {id} has the priority {priority}.");
    }
    chosen.insert(chassis.name.clone(), priority);
    cx.edit::<Router>(id, |router| router.chassis = Some(chosen));
    Ok(())
}
