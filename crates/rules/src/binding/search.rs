//! Finds a chain of drivers from one of the network's segments down to the host.
//!
//! The search is pure. It stops at the first question that an external driver has yet to answer, and is run
//! again from the start, with all the answers so far, when that one comes.

use baryon_model::{
    Answer, Binding, Bound, Connectivity, IpAllocation, Level, Offer, Outcome, PendingBinding, Port,
    Question, Refusal, Segment, Text, Timestamp,
};

use super::bandwidth::{self, Reservation};
use super::{Bind, BindContext, driver};
use crate::{Context, capability};

pub(super) fn run(
    cx: &Context,
    port: &Port,
    binding: &Binding,
    segments: &[Segment],
    answered: Vec<(Question, Answer)>,
) -> Outcome {
    let reservation = bandwidth::reservation(cx, binding);
    let mut search = Search { cx, port, binding, reservation, answered: &answered, refusals: Vec::new() };
    match search.below(&[], segments) {
        Some(Found::Chain(bound)) => Outcome::Bound(Box::new(bound)),
        Some(Found::Open(question)) => {
            let deadline = Timestamp(cx.now().0 + cx.settings.ml2.driver_timeout.as_secs() as i64);
            Outcome::Asking(Box::new(PendingBinding { question, deadline, answered }))
        }
        None => Outcome::Failed(search.refusals),
    }
}

struct Search<'a, 'cx, 'txn> {
    cx: &'a Context<'cx, 'txn>,
    port: &'a Port,
    binding: &'a Binding,
    reservation: Option<Reservation>,
    answered: &'a [(Question, Answer)],
    refusals: Vec<Refusal>,
}

enum Found {
    Chain(Bound),
    Open(Question),
}

impl Search<'_, '_, '_> {
    fn below(&mut self, above: &[Level], segments: &[Segment]) -> Option<Found> {
        // A driver binds one level at most, so every chain ends.
        let drivers = self.cx.settings.ml2.mechanism_drivers.iter();
        drivers.filter(|&name| above.iter().all(|level| level.driver != name)).find_map(|name| {
            self.through(name, above, segments).unwrap_or_else(|reason| {
                self.refusals.push(Refusal { driver: name.clone(), reason });
                None
            })
        })
    }

    fn through(
        &mut self,
        name: &Text,
        above: &[Level],
        segments: &[Segment],
    ) -> Result<Option<Found>, String> {
        let connectivity = self.connectivity(name)?;
        let parents =
            self.port.subport.and_then(|it| self.cx.ports[it.parent].binding_on(&self.binding.host));
        if parents.and_then(Binding::bottom).is_some_and(|level| level.driver != name) {
            return Err("another driver carries the port's parent".into());
        }
        let is_addressless =
            self.port.fixed_ips.is_empty() && self.port.ip_allocation != IpAllocation::Deferred;
        if is_addressless && connectivity != Connectivity::L2 {
            return Err(format!(
                "a port without addresses needs l2 connectivity, and this driver's is {connectivity}"
            ));
        }
        let answer = match driver(name) {
            Some((_, bind)) => Answer::Bind(self.offer_of(bind, name, segments)?),
            None => {
                let question =
                    Question { driver: name.clone(), above: above.into(), segments: segments.into() };
                match self.answered.iter().find(|(asked, _)| *asked == question) {
                    Some((_, answer)) => answer.clone(),
                    None => return Ok(Some(Found::Open(question))),
                }
            }
        };
        let with = |segment| [above, &[Level { driver: name.clone(), segment }]].concat();
        match answer {
            Answer::Refuse(reason) => Err(reason),
            Answer::HandOn { segment, next } => Ok(self.below(&with(segment), &[next])),
            Answer::Bind(Offer { segment, vif_type, details }) => {
                capability::objection(self.cx, self.port, self.binding, name).map_or(Ok(()), Err)?;
                self.reservation.iter().try_for_each(|reservation| reservation.admits(name, &segment))?;
                let (details, levels) = (details.into(), with(segment));
                Ok(Some(Found::Chain(Bound { vif_type, details, connectivity, levels })))
            }
        }
    }

    /// Fails for an external driver that is not worth asking.
    fn connectivity(&self, name: &Text) -> Result<Connectivity, String> {
        if let Some((connectivity, _)) = driver(name) {
            return Ok(connectivity);
        }
        let known = self.cx.mechanism_drivers.by_name(name.clone()).next();
        let declared = &known.ok_or("no external driver of this name has ever dialled in")?.declared;
        let vnic_type = self.binding.vnic_type;
        if declared.vnic_types.as_ref().is_some_and(|types| !types.contains(&vnic_type)) {
            return Err(format!("it does not bind the vnic_type {vnic_type}"));
        }
        Ok(declared.connectivity)
    }

    fn offer_of(&self, bind: Bind, name: &Text, segments: &[Segment]) -> Result<Offer, String> {
        let Self { cx, port, binding, .. } = *self;
        let segments = match &self.reservation {
            Some(reservation) => &reservation.narrow(name, segments)?,
            None => segments,
        };
        bind(&BindContext { snapshot: cx, settings: cx.settings, port, binding, segments })
    }
}
