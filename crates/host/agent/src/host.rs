//! The loop that makes the host match its plan. Start-up, change and repair are all the same pass.
//!
//! A pass waits for nothing that a project can make slow: routers and large security groups are loaded by other
//! threads, which wake the loop when they are done.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use baryon_config::{AgentSettings, Backend, Ovs};
use baryon_host_bridge::{Bridges, Fabric};
use baryon_host_chassis::Chassis;
use baryon_host_dataplane::{DataPlane, Outcomes};
use baryon_host_handover::{Handovers, Zones};
use baryon_host_kernel::{Context, Result, Waker};
use baryon_host_ovs::IntegrationBridge;
use baryon_host_qos::Shaper;
use baryon_host_routed::Routes;
use baryon_host_router::{Routers, Switch};
use baryon_host_services::Services;
use baryon_host_sriov::Functions;
use baryon_model::PortId;
use baryon_protocol::agent::{PortReport, PortState};
use baryon_protocol::host::Plan;
use baryon_telemetry::metrics::AGENT;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tracing::warn;

use crate::reports::Outbox;
use crate::stream::{self, Update};
use crate::takeover::{self, Takeover};

/// How often to look for damage that the kernel does not announce, and to try again what failed.
const REPAIR_INTERVAL: Duration = Duration::from_secs(10);

const FUNCTION_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Host {
    /// Absent where OVN wires the ports.
    taps: Option<Box<dyn DataPlane>>,
    /// Absent likewise.
    shaper: Option<Shaper>,
    /// Present there.
    integration_bridge: Option<IntegrationBridge>,
    /// Present with `plug_taps`.
    chassis: Option<Chassis>,
    functions: Functions,
    routers: Routers,
    services: Services,
    handovers: Handovers,
    /// Present with `take_over`.
    takeover: Option<Takeover>,
    waker: Waker,
    outbox: Arc<Outbox>,
}

/// Why a pass runs, if not just because a link has changed.
#[derive(Debug, Clone, Copy)]
struct Cause {
    new_plan: bool,
    /// The [`Waker`] was used: a router may be in another state, or a gate shut.
    woken: bool,
    /// Time to check the host itself, in place of what was last done to it.
    repair: bool,
}

impl Host {
    pub fn open(settings: &AgentSettings, waker: Waker, outbox: Arc<Outbox>) -> Result<Self> {
        let takeover =
            settings.agent.take_over.then(|| Takeover::open(settings, waker.clone())).transpose()?;
        let (taps, shaper, switch): (Option<Box<dyn DataPlane>>, _, _) = match settings.agent.backend {
            Backend::LinuxBridge => {
                let zones = takeover.as_ref().map(|it| it.zones.clone()).unwrap_or_default();
                (
                    Some(Box::new(Bridges::open(Fabric::new(settings), zones)?)),
                    Some(Shaper::for_bridges()),
                    None,
                )
            }
            Backend::Routed => {
                (Some(Box::new(Routes::open(&settings.routed)?)), Some(Shaper::for_routes()), None)
            }
            Backend::Ovn => {
                let Ovs { ovsdb_connection, integration_bridge, .. } = &settings.ovs;
                (
                    None,
                    None,
                    Some(Switch {
                        connection: ovsdb_connection.to_string(),
                        bridge: integration_bridge.to_string(),
                    }),
                )
            }
        };
        let integration_bridge = switch.as_ref().map(|_| takeover::switch(settings)).transpose()?;
        let routers = Routers::new(&settings.agent, switch, waker.clone());
        let functions = Functions::open(settings.sriov_nic.physical_device_mappings.0.clone())?;
        Ok(Self {
            taps,
            shaper,
            integration_bridge,
            chassis: settings.ovs.plug_taps.then(|| Chassis::open(settings)).transpose()?,
            functions,
            routers,
            services: Services::new(settings)?,
            handovers: Handovers::new(waker.clone()),
            takeover,
            waker,
            outbox,
        })
    }

    pub fn run(mut self, updates: &Receiver<Update>) -> Result<()> {
        // Until a whole plan has come, the host stays as it is.
        let mut plan = None;
        let mut next_repair = Instant::now() + REPAIR_INTERVAL;
        let mut busy = false;
        loop {
            let next_look = self.functions.awaits_a_guest().then(|| Instant::now() + FUNCTION_POLL_INTERVAL);
            let deadlines =
                [busy.then(Instant::now), next_look, self.taps.as_ref().and_then(|it| it.deadline())];
            self.wait_until(deadlines.into_iter().flatten().fold(next_repair, Instant::min))?;
            let mut cause =
                Cause { new_plan: false, woken: self.waker.take(), repair: Instant::now() >= next_repair };
            for update in updates.try_iter() {
                self.take(update, &mut plan);
                cause.new_plan = true;
            }
            if cause.repair {
                next_repair = Instant::now() + REPAIR_INTERVAL;
            }
            if let Some(taps) = &mut self.taps {
                cause.repair |= taps.catch_up(cause.repair);
            }
            self.chassis.iter_mut().for_each(Chassis::catch_up);
            if let Some(plan) = &plan {
                let start = Instant::now();
                self.converge(plan, cause);
                AGENT.pass_duration_seconds.observe(start.elapsed().as_secs_f64());
                busy = self.taps.as_mut().is_some_and(|taps| taps.has_more_to_do());
            }
        }
    }

    fn take(&self, update: Update, plan: &mut Option<Plan>) {
        match update {
            Update::Whole(whole) => {
                *plan = Some(whole);
                self.outbox.forget_all();
            }
            Update::Saved(saved) => *plan = Some(saved),
            // A wrong answer to ARP would cut a guest off, and a missing one only costs a broadcast.
            Update::Stale => plan.iter_mut().for_each(|plan| plan.stations.clear()),
            Update::Changes { put, delete } => stream::apply(plan.get_or_insert_default(), put, delete),
        }
    }

    fn converge(&mut self, plan: &Plan, cause: Cause) {
        let changed = cause.new_plan || cause.repair;
        if cause.repair {
            self.routers.mark_for_resync();
            self.services.mark_for_resync();
            self.chassis.iter_mut().for_each(Chassis::mark_for_resync);
            self.shaper.iter_mut().for_each(Shaper::check);
        }
        if changed || cause.woken {
            self.outbox.set_routers(self.routers.converge(plan, changed));
        }
        if changed {
            self.outbox.repeat_claims(plan.routers.values().filter(|it| it.is_unclaimed).map(|it| it.id));
            self.services.prepare(plan).unwrap_or_else(|error| warn!("{error}"));
            self.shaper
                .iter_mut()
                .try_for_each(|it| it.converge(plan))
                .unwrap_or_else(|error| warn!("{error}"));
        }
        if changed || self.functions.awaits_a_guest() {
            self.functions.converge(plan);
        }
        self.chassis.iter_mut().for_each(|chassis| chassis.converge(plan));
        let outcomes = self.taps.as_mut().map(|taps| taps.converge(plan, changed)).unwrap_or_default();
        let zones =
            self.taps.as_deref().map(Zones::Taps).or(self.integration_bridge.as_ref().map(Zones::Ovn));
        if let Some(zones) = zones.filter(|_| changed) {
            self.handovers.converge(plan, zones);
        }
        self.outbox.set_gates(self.handovers.gates());
        // Before the report, because a guest boots on it and asks for its lease at once.
        let attached: BTreeMap<_, _> =
            outcomes.iter().filter_map(|(port, tap)| Some((*port, *tap.as_ref().ok()?))).collect();
        self.services.converge(plan, &attached).unwrap_or_else(|error| warn!("{error}"));
        if let Some(takeover) = &mut self.takeover {
            let is_loaded = |port: &PortId| self.taps.as_ref().is_some_and(|taps| !taps.is_loading(*port));
            takeover.converge(plan, attached.keys().copied().filter(is_loaded), cause.repair);
        }
        let incomplete = incomplete_trunks(plan, &outcomes);
        // The server keeps what it last heard of a port that is halfway.
        let is_halfway = |port: PortId, in_service: bool| {
            self.routers.is_building(&plan.ports[&port])
                || in_service && incomplete.contains(&port)
                || in_service && self.taps.as_ref().is_some_and(|taps| taps.is_loading(port))
        };
        let outcomes = outcomes
            .into_iter()
            .filter(|(port, tap)| !is_halfway(*port, tap.is_ok()))
            .map(|(port, tap)| (port, tap.map(drop)));
        self.outbox.set_ports(port_reports(plan, outcomes.chain(self.functions.outcomes())));
    }

    fn wait_until(&self, deadline: Instant) -> Result<()> {
        let sources = self.taps.iter().flat_map(|taps| taps.events()).chain([self.waker.as_fd()]);
        let sources = sources.chain(self.chassis.as_ref().map(AsFd::as_fd));
        let mut sources: Vec<_> =
            sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)).collect();
        let timeout = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        rustix::io::retry_on_intr(|| poll(&mut sources, timeout.as_ref())).map(drop).to(|| "wait for events")
    }
}

/// Their parents. Nova starts or moves a guest as soon as that port is wired, and knows of no other.
fn incomplete_trunks(plan: &Plan, outcomes: &Outcomes) -> BTreeSet<PortId> {
    let down = outcomes.iter().filter(|(_, tap)| tap.is_err()).map(|(port, _)| &plan.ports[port]);
    down.filter(|port| port.enabled).filter_map(|port| Some(port.trunked?.parent)).collect()
}

fn port_reports(
    plan: &Plan,
    outcomes: impl Iterator<Item = (PortId, Result<(), String>)>,
) -> Vec<PortReport> {
    let report = |(id, outcome): (_, Result<_, _>)| {
        let state = outcome.map_or_else(|reason| PortState::Down { reason }, |()| PortState::Wired);
        Some(PortReport { id, generation: plan.ports.get(&id)?.generation, state })
    };
    outcomes.filter_map(report).collect()
}
