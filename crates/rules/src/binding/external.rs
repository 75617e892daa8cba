//! External mechanism drivers: what they declare, what they answer, and what happens if they do not.

use baryon_model::{
    Answer, Binding, Change, Declaration, MechanismDriver, Meta, Offer, Outcome, PendingBinding, Port,
    PortId, Question, Refusal, Segment, Software, Text,
};
use serde::{Deserialize, Serialize};

use super::{MAX_PROFILE_BYTES, Observation, bind, is_external, is_too_long, retry, search, set_on};
use crate::Context;
use crate::segment::{SegmentRequest, dynamic, routed};

/// A driver's answer to the question that the binding of this generation asks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    pub port: PortId,
    pub generation: u64,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Verdict {
    Bind(Offer),
    HandOn { segment: Segment, next: SegmentRequest },
    Refuse(String),
}

pub(crate) fn register(cx: &mut Context, name: &Text, software: Software, declared: Declaration) {
    let known = cx.mechanism_drivers.by_name(name.clone()).next().map(|known| (known.id, known.meta.clone()));
    let (id, meta) = known.unwrap_or_else(|| (cx.new_id::<MechanismDriver>(), Meta::default().named(name)));
    let software = software.as_kept_in(cx.format);
    let has_lost_features =
        cx.software_of(name, "").is_some_and(|old| !old.features.is_subset(&software.features));
    cx.put(MechanismDriver { id, meta, declared, software });
    if has_lost_features {
        let all = cx.ports.iter().flat_map(|port| port.bindings().map(|binding| (port.id, binding)));
        let own = all.filter(|(_, it)| it.is_carried_by(name)).map(|(id, it)| (id, it.host.clone()));
        Vec::from_iter(own).iter().for_each(|(id, host)| retry(cx, *id, host));
    }
}

/// Goes on with the binding, unless it has changed since the question was put, or the question was another's.
pub(crate) fn take(cx: &mut Context, driver: &Text, Reply { port, generation, verdict }: Reply) {
    let Some(stored) = cx.ports.get(port).cloned() else { return };
    let Some(binding) = stored.bindings().find(|binding| binding.generation == generation) else { return };
    let Some(PendingBinding { question, answered, .. }) =
        binding.pending().filter(|it| it.question.driver == driver)
    else {
        return;
    };
    let answer = checked(cx, &stored, question, verdict).unwrap_or_else(Answer::Refuse);
    let answered = [answered, &[(question.clone(), answer)][..]].concat();
    let outcome = search::run(cx, &stored, binding, routed::open_to(cx, &stored), answered);
    cx.edit::<Port>(port, |port| {
        // Each question has a generation of its own, so that an answer that comes twice counts once.
        port.generation += 1;
        let generation = port.generation;
        set_on(port, &binding.host, |binding| (binding.outcome, binding.generation) = (outcome, generation));
    });
}

fn checked(cx: &mut Context, port: &Port, question: &Question, verdict: Verdict) -> Result<Answer, String> {
    match verdict {
        Verdict::Refuse(reason) => Err(reason.chars().take(500).collect()),
        Verdict::Bind(Offer { segment, .. }) | Verdict::HandOn { segment, .. }
            if !question.segments.contains(&segment) =>
        {
            Err("it answered with a segment that it was not asked about".into())
        }
        Verdict::Bind(Offer { vif_type, .. })
            if vif_type.len() > 64 || matches!(&*vif_type, "" | "unbound" | "binding_failed") =>
        {
            Err("it answered with a vif_type that no bound port can have".into())
        }
        Verdict::Bind(Offer { details, .. }) if is_too_long(&details) => {
            Err(format!("it answered with vif_details of over {MAX_PROFILE_BYTES} bytes"))
        }
        Verdict::Bind(offer) => Ok(Answer::Bind(offer)),
        Verdict::HandOn { segment, next } => match dynamic::take(cx, port.network, &next) {
            Ok(next) => Ok(Answer::HandOn { segment, next }),
            Err(error) => Err(format!("it cannot have the segment that it would hand on: {error}")),
        },
    }
}

/// Only the driver of the lowest level speaks for a binding.
pub(crate) fn observe(cx: &mut Context, driver: &Text, seen: Observation) {
    let bindings = cx.ports.get(seen.port).into_iter().flat_map(|port| port.bindings());
    let own = bindings.filter(|binding| binding.is_carried_by(driver));
    let host = own.filter(|binding| binding.generation == seen.generation).map(|it| it.host.clone()).next();
    if let Some(host) = host.filter(|_| is_external(cx.settings, driver)) {
        super::observe(cx, &host, seen);
    }
}

/// A silent driver might have taken the port, so the drivers after it are not tried.
pub(crate) fn expire(cx: &mut Context) {
    let (now, seconds) = (cx.now(), cx.settings.ml2.driver_timeout.as_secs());
    let waiting = cx.ports.index.by_deadline.entries().take_while(|(deadline, _)| *deadline < now);
    for id in Vec::from_iter(waiting.map(|(_, id)| PortId(*id))) {
        cx.edit::<Port>(id, |port| {
            for binding in std::iter::once(&mut port.binding).chain(&mut port.inactive_bindings) {
                if let Some(pending) = binding.pending().filter(|pending| pending.deadline < now) {
                    let driver = pending.question.driver.clone();
                    let reason = format!("it did not answer within {seconds} s");
                    binding.outcome = Outcome::Failed(vec![Refusal { driver, reason }]);
                }
            }
        });
    }
}

/// Starts over with each open binding whose port this transaction has changed: the answers were about another.
pub(crate) fn restart_stale(cx: &mut Context) {
    let mut stale = Vec::new();
    for change in cx.changes() {
        let Change::Port(delta) = change else { continue };
        let (Some(old), Some(new)) = (&delta.old, &delta.new) else { continue };
        for binding in new.bindings().filter(|binding| binding.pending().is_some()) {
            let before = old.bindings().find(|before| before.generation == binding.generation);
            if before.is_some_and(|before| facts(old, before) != facts(new, binding)) {
                stale.push((new.id, binding.clone()));
            }
        }
    }
    for (id, binding) in stale {
        let Some(mut port) = cx.ports.get(id).map(|port| Port::clone(port)) else { continue };
        let fresh = bind(cx, &mut port, binding.clone());
        set_on(&mut port, &binding.host, |binding| *binding = fresh);
        cx.put(port);
    }
}

/// What a question says of a port that the port's owner can change.
fn facts<'a>(port: &'a Port, binding: &'a Binding) -> impl PartialEq + 'a {
    let device = (&port.device_id, &port.device_owner);
    (port.mac, &port.fixed_ips, port.admin_up, port.port_security, port.qos_policy, device, &binding.profile)
}
