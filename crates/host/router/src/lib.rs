//! Routers of the provider `linux`: a network namespace each, with a veth pair for each port.
//!
//! Every candidate host builds the whole router. The [elector](elector) then raises its interfaces on one of them,
//! and keeps the others' connections in [sync].
//!
//! ```text
//! plan ─▶ config ─▶ diff ─▶ namespace            in the agent, on a thread for each router
//!           ▼
//!       state_dir ─▶ diff ─▶ namespace       in the elector, when an election changes the host's role
//! ```

mod announce;
mod config;
mod diff;
mod election;
mod elector;
mod external_link;
mod failover;
mod ha_groups;
mod hand_back;
mod heartbeat;
mod namespace;
mod nat;
mod ovn;
mod rules;
mod state_dir;
mod supervisor;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use baryon_config::Agent;
use baryon_host_kernel::{Job, Namespace, Result, Waker};
use baryon_host_neutron::namespaces as neutron;
use baryon_model::RouterId;
use baryon_protocol::agent::{RouterReport, RouterState};
use baryon_protocol::host::{Election, Owner, Plan, Port, Router};
use itertools::Itertools;

use crate::config::RouterConfig;
use crate::diff::Role;
use crate::external_link::ExternalLink;
use crate::ha_groups::{ElectorSettings, HaGroups};
use crate::namespace::RouterNamespace;
use crate::state_dir::RouterStateDir;
use crate::supervisor::Supervisor;

pub use elector::run_elector;
pub use hand_back::hand_back;
pub use ovn::Switch;

/// How many routers are looked into for damage at a time.
const MAX_RESYNCS: usize = 8;
const MAX_JOBS: usize = 4;

pub struct Routers {
    settings: ElectorSettings,
    probes_gateways: bool,
    switch: Option<Switch>,
    supervisor: Supervisor,
    waker: Waker,
    /// Each builds or removes one router.
    jobs: BTreeMap<RouterId, Job<Attempt>>,
    attempts: BTreeMap<RouterId, Attempt>,
    /// The last router that was looked into for damage.
    checked: Option<RouterId>,
    /// The taps that were left on the switch when it was last swept.
    swept: Option<BTreeSet<String>>,
}

/// What the last job did to a router.
struct Attempt {
    /// Absent for a removal.
    config: Option<RouterConfig>,
    outcome: Result<Role>,
    needs_resync: bool,
}

impl Attempt {
    fn election(&self) -> Option<&Election> {
        self.config.as_ref()?.election.as_ref()
    }
}

impl Routers {
    /// `waker` asks for a call of [`converge`](Self::converge), because a router's state has changed.
    pub fn new(settings: &Agent, switch: Option<Switch>, waker: Waker) -> Self {
        Self {
            settings: ElectorSettings {
                version: env!("CARGO_PKG_VERSION").into(),
                election_ip: settings.election_ip,
                dead_interval: Duration::from_millis(settings.ha_dead_interval_ms.into()),
            },
            probes_gateways: settings.ha_probe_gateways,
            switch,
            supervisor: Supervisor::start(waker.clone()),
            waker,
            jobs: BTreeMap::new(),
            attempts: BTreeMap::new(),
            checked: None,
            swept: None,
        }
    }

    /// Makes the next [`converge`](Self::converge) look for damage in a few namespaces, which take turns.
    pub fn mark_for_resync(&mut self) {
        let mut turn = Vec::from_iter(&mut self.attempts);
        turn.sort_by_key(|&(&id, _)| Some(id) <= self.checked);
        for (&id, attempt) in turn.into_iter().take(MAX_RESYNCS) {
            attempt.needs_resync = true;
            self.checked = Some(id);
        }
        self.swept = None;
    }

    /// Starts to build the plan's routers and to remove the others, and waits for none. Returns the state of those
    /// that have one by now. What has failed gets another try only with `retry`.
    pub fn converge(&mut self, plan: &Plan, retry: bool) -> Vec<RouterReport> {
        self.attempts.values_mut().for_each(|it| it.needs_resync |= retry && it.outcome.is_err());
        self.attempts
            .extend(self.jobs.extract_if(.., |_, job| job.is_done()).map(|(id, job)| (id, job.join())));
        let unwanted: BTreeSet<_> =
            RouterStateDir::list().into_iter().filter(|id| !plan.routers.contains_key(id)).collect();
        self.attempts.retain(|id, _| plan.routers.contains_key(id) || unwanted.contains(id));
        unwanted.into_iter().for_each(|id| self.start_job(id, None));
        let config = |router| RouterConfig::of(router, plan, self.switch.as_ref());
        let configs: Vec<_> = plan.routers.values().map(config).collect();
        let start = |config: RouterConfig| self.start_job(config.id, Some(config));
        let started = configs.into_iter().map_ok(start).collect_vec();
        self.sweep_switch(plan);

        let published = self.supervisor.publish(&self.ha_groups(plan));
        let failure = published.err().map(|error| error.to_string()).or_else(|| self.supervisor.failure());
        let report = |(router, started): (&Router, &Result<()>)| {
            let role = match started {
                Ok(()) => self.attempts.get(&router.id).filter(|it| it.config.is_some())?.outcome.as_ref(),
                Err(error) => Err(error),
            };
            let state = match (role, router.election.as_ref().and(failure.clone())) {
                (Err(error), _) => RouterState::Failed { reason: error.to_string() },
                (_, Some(reason)) => RouterState::Failed { reason },
                (Ok(Role::Active), None) => RouterState::Active,
                (Ok(Role::Standby), None) => RouterState::Standby,
            };
            Some(RouterReport { id: router.id, state })
        };
        plan.routers.values().zip(&started).filter_map(report).collect()
    }

    /// Whether a job may have made the port's tap, and not yet the rest of its interface.
    pub fn is_building(&self, port: &Port) -> bool {
        let Owner::Router { id, .. } = port.owner else { return false };
        let built = self.attempts.get(&id).and_then(|attempt| attempt.config.as_ref());
        self.jobs.contains_key(&id)
            && !built.is_some_and(|config| config.interfaces.values().any(|it| it.port == port.id))
    }

    /// Unless none is needed, or it must wait for a later call.
    fn start_job(&mut self, id: RouterId, config: Option<RouterConfig>) {
        let is_current = |last: &Attempt| {
            !last.needs_resync
                && last.config == config
                && !last.outcome.as_ref().is_ok_and(|&role| role != RouterStateDir::role_of(id))
        };
        if self.jobs.len() == MAX_JOBS
            || self.jobs.contains_key(&id)
            || self.attempts.get(&id).is_some_and(is_current)
        {
            return;
        }
        let job = self.waker.spawn(move || {
            let outcome = match &config {
                Some(config) => build(config),
                None => remove(id)
                    .map(|()| Role::Standby)
                    .inspect_err(|error| tracing::warn!(router = %id, "{error}")),
            };
            Attempt { config, outcome, needs_resync: false }
        });
        self.jobs.insert(id, job);
    }

    fn sweep_switch(&mut self, plan: &Plan) {
        let Some(switch) = &self.switch else { return };
        let ports = plan.ports.values().filter(|port| matches!(port.owner, Owner::Router { .. }));
        let taps = ports.map(|port| port.id.tap_name()).collect();
        if self.swept.as_ref() != Some(&taps) {
            let swept = switch.unplug_all_but(&taps).inspect_err(|error| tracing::warn!("{error}"));
            self.swept = swept.ok().map(|()| taps);
        }
    }

    /// This host stands only for routers that it could take over. An election changes after its router has, so
    /// no other host takes over one that still runs here.
    fn ha_groups(&self, plan: &Plan) -> HaGroups {
        let planned = plan.routers.values().map(|router| (router.id, router.election.as_ref()));
        let built = self.attempts.iter().map(|(&id, attempt)| (id, attempt.election()));
        let newest = BTreeMap::from_iter(planned.chain(built));
        let ready = newest.into_iter().filter(|&(id, _)| RouterStateDir::is_complete(id));
        let elections = BTreeMap::from_iter(ready.filter_map(|(id, election)| Some((id, election?.clone()))));
        let external_link = |&id| {
            let link = ExternalLink::of(plan.routers.get(&id)?, plan, self.switch.as_ref())?;
            Some((id, ExternalLink { next_hop: link.next_hop.filter(|_| self.probes_gateways), ..link }))
        };
        let external_links = elections.keys().filter_map(external_link).collect();
        HaGroups { settings: self.settings.clone(), elections, external_links }
    }
}

fn build(config: &RouterConfig) -> Result<Role> {
    let state_dir = RouterStateDir::create(config.id)?;
    let mut neutrons = if RouterStateDir::is_complete(config.id) {
        None
    } else {
        Namespace::open(&namespace::name(config.id))?
    };
    if let Some(standby) = neutrons.take_if(|_| !config.enabled) {
        neutron::remove_router(standby, config.id)?;
    }
    let namespace = RouterNamespace::create(config.id)?;

    // The rules come first, so that no interface is ever up without them.
    let rules = || namespace.rules_generation().map(|n| format!("# generation {n}\n{}", config.rules));
    if state_dir.rules() != rules()? {
        namespace.load(&config.rules)?;
        neutrons.iter().try_for_each(|active| neutron::strip_router(active, config.id))?;
        state_dir.save_rules(&rules()?)?;
    }

    state_dir.save_config(config)?;
    if config.election.is_none() {
        state_dir.set_role(if config.enabled { Role::Active } else { Role::Standby })?;
    }
    let role = RouterStateDir::role_of(config.id);
    namespace.converge(config, role).map(|()| role)
}

fn remove(id: RouterId) -> Result<()> {
    let state_dir = RouterStateDir::open(id)?;
    RouterNamespace::open(id)?.map_or(Ok(()), RouterNamespace::delete)?;
    state_dir.delete()
}
