//! Routers of the provider `linux`: a network namespace each, with a veth pair for each port.
//!
//! Every candidate host builds the whole router. The [elector](elector) then raises its interfaces on one of them.
//!
//! ```text
//! plan ─▶ config ─▶ diff ─▶ namespace            in the agent
//!           ▼
//!       state_dir ─▶ diff ─▶ namespace       in the elector, when an election changes the host's role
//! ```

mod announce;
mod config;
mod diff;
mod election;
mod elector;
mod failover;
mod ha_groups;
mod heartbeat;
mod namespace;
mod nat;
mod ovn;
mod state_dir;
mod supervisor;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_host_kernel::Result;
use baryon_model::RouterId;
use baryon_protocol::agent::{RouterReport, RouterState};
use baryon_protocol::host::{Owner, Plan, Router};

use crate::config::RouterConfig;
use crate::diff::Role;
use crate::ha_groups::{ElectorSettings, HaGroups};
use crate::namespace::RouterNamespace;
use crate::state_dir::RouterStateDir;
use crate::supervisor::Supervisor;

pub use elector::run_elector;
pub use ovn::Switch;

/// Looking into a namespace takes milliseconds, and a guest's tap may be waiting.
const MAX_RESYNCS: usize = 8;

pub struct Routers {
    settings: ElectorSettings,
    switch: Option<Switch>,
    supervisor: Supervisor,
    /// What each namespace was last seen to match.
    built: BTreeMap<RouterId, (RouterConfig, Role)>,
    /// The last router that was looked into for damage.
    checked: Option<RouterId>,
    /// The taps that were left on the switch when it was last swept.
    swept: Option<BTreeSet<String>>,
}

impl Routers {
    /// `wake` asks for a call of [`converge`](Self::converge), because a router's state has changed.
    pub fn new(
        election_ip: Option<IpAddr>,
        switch: Option<Switch>,
        wake: impl Fn() + Send + 'static,
    ) -> Self {
        let settings = ElectorSettings { version: env!("CARGO_PKG_VERSION").into(), election_ip };
        Self {
            settings,
            switch,
            supervisor: Supervisor::start(wake),
            built: BTreeMap::new(),
            checked: None,
            swept: None,
        }
    }

    /// Makes the next [`converge`](Self::converge) look for damage in a few namespaces, which take turns.
    pub fn mark_for_resync(&mut self) {
        let mut turn: Vec<RouterId> = self.built.keys().copied().collect();
        turn.sort_by_key(|&id| Some(id) <= self.checked);
        for id in turn.into_iter().take(MAX_RESYNCS) {
            self.built.remove(&id);
            self.checked = Some(id);
        }
        self.swept = None;
    }

    /// Builds the plan's routers, removes the others, and returns the state of each.
    pub fn converge(&mut self, plan: &Plan) -> Vec<RouterReport> {
        self.built.retain(|id, _| plan.routers.contains_key(id));
        for id in RouterStateDir::list().into_iter().filter(|id| !plan.routers.contains_key(id)) {
            if let Err(error) = remove(id) {
                tracing::warn!(router = %id, "{error}");
            }
        }
        let roles: Vec<_> = plan.routers.values().map(|router| self.converge_one(router, plan)).collect();
        self.sweep_switch(plan);

        let published = self.supervisor.publish(&self.groups(plan));
        let failure = published.err().map(|error| error.to_string()).or_else(|| self.supervisor.failure());
        let report = |(router, role): (&Router, Result<Role>)| {
            let state = match (role, router.election.as_ref().and(failure.clone())) {
                (Err(error), _) => RouterState::Failed { reason: error.to_string() },
                (_, Some(reason)) => RouterState::Failed { reason },
                (Ok(Role::Active), None) => RouterState::Active,
                (Ok(Role::Standby), None) => RouterState::Standby,
            };
            RouterReport { id: router.id, state }
        };
        plan.routers.values().zip(roles).map(report).collect()
    }

    fn converge_one(&mut self, router: &Router, plan: &Plan) -> Result<Role> {
        let config = RouterConfig::of(router, plan, self.switch.as_ref())?;
        let last = self.built.remove(&router.id);
        let role = match last {
            Some((built, role)) if built == config && role == RouterStateDir::role_of(router.id) => role,
            _ => build(&config)?,
        };
        self.built.insert(router.id, (config, role));
        Ok(role)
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

    /// This host stands only for routers that it could take over.
    fn groups(&self, plan: &Plan) -> HaGroups {
        let ready = plan.routers.values().filter(|router| RouterStateDir::is_complete(router.id));
        let elections = ready.filter_map(|router| Some((router.id, router.election.clone()?))).collect();
        HaGroups { settings: self.settings.clone(), elections }
    }
}

fn build(config: &RouterConfig) -> Result<Role> {
    let state_dir = RouterStateDir::create(config.id)?;
    let namespace = RouterNamespace::create(config.id)?;

    // The rules come first, so that no interface is ever up without them.
    let rules = || namespace.rules_generation().map(|n| format!("# generation {n}\n{}", config.nat));
    if state_dir.rules() != rules()? {
        namespace.load(&config.nat)?;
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
