//! Routers of the provider `linux`: a network namespace each, with a veth pair for each port.
//!
//! Every candidate host builds the whole router. The [elector](elector) then raises its legs on one of them.
//!
//! ```text
//! plan ─▶ blueprint ─▶ diff ─▶ namespace       in the agent
//!             ▼
//!          dossier ─▶ diff ─▶ namespace        in the elector, when an election changes the host's role
//! ```

mod announce;
mod blueprint;
mod diff;
mod dossier;
mod election;
mod elector;
mod heartbeat;
mod namespace;
mod nat;
mod ovn;
mod roster;
mod supervisor;
mod takeover;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_model::RouterId;
use baryon_protocol::agent::{RouterReport, RouterState};
use baryon_protocol::host::{Owner, Plan, Router};
pub use elector::run_elector;
pub use ovn::Switch;

use self::blueprint::Blueprint;
use self::diff::Role;
use self::dossier::Dossier;
use self::namespace::RouterNamespace;
use self::roster::{Roster, Setup};
use self::supervisor::Supervisor;
use crate::Result;

/// Looking into a namespace takes milliseconds, and a guest's tap may be waiting.
const CHECKED_AT_ONCE: usize = 8;

pub struct Routers {
    setup: Setup,
    switch: Option<Switch>,
    supervisor: Supervisor,
    /// What each namespace was last seen to match.
    built: BTreeMap<RouterId, (Blueprint, Role)>,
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
        let setup = Setup { version: env!("CARGO_PKG_VERSION").into(), election_ip };
        Self {
            setup,
            switch,
            supervisor: Supervisor::start(wake),
            built: BTreeMap::new(),
            checked: None,
            swept: None,
        }
    }

    /// Makes the next [`converge`](Self::converge) look for damage in a few namespaces, which take turns.
    pub fn distrust(&mut self) {
        let mut turn: Vec<RouterId> = self.built.keys().copied().collect();
        turn.sort_by_key(|&id| Some(id) <= self.checked);
        for id in turn.into_iter().take(CHECKED_AT_ONCE) {
            self.built.remove(&id);
            self.checked = Some(id);
        }
        self.swept = None;
    }

    /// Builds the plan's routers, removes the others, and returns the state of each.
    pub fn converge(&mut self, plan: &Plan) -> Vec<RouterReport> {
        self.built.retain(|id, _| plan.routers.contains_key(id));
        for id in Dossier::list().into_iter().filter(|id| !plan.routers.contains_key(id)) {
            if let Err(error) = remove(id) {
                tracing::warn!(router = %id, "{error}");
            }
        }
        let roles: Vec<_> = plan.routers.values().map(|router| self.converge_one(router, plan)).collect();
        self.sweep_switch(plan);

        let published = self.supervisor.publish(&self.roster(plan));
        let trouble = published.err().map(|error| error.to_string()).or_else(|| self.supervisor.trouble());
        let report = |(router, role): (&Router, Result<Role>)| {
            let state = match (role, router.election.as_ref().and(trouble.clone())) {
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
        let blueprint = Blueprint::of(router, plan, self.switch.as_ref())?;
        let last = self.built.remove(&router.id);
        let role = match last {
            Some((built, role)) if built == blueprint && role == Dossier::role_of(router.id) => role,
            _ => build(&blueprint)?,
        };
        self.built.insert(router.id, (blueprint, role));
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
    fn roster(&self, plan: &Plan) -> Roster {
        let ready = plan.routers.values().filter(|router| Dossier::is_complete(router.id));
        let elections = ready.filter_map(|router| Some((router.id, router.election.clone()?))).collect();
        Roster { setup: self.setup.clone(), elections }
    }
}

fn build(blueprint: &Blueprint) -> Result<Role> {
    let dossier = Dossier::create(blueprint.id)?;
    let namespace = RouterNamespace::create(blueprint.id)?;

    // The rules come first, so that no leg is ever up without them.
    let rules = || namespace.rules_generation().map(|n| format!("# generation {n}\n{}", blueprint.nat));
    if dossier.rules() != rules()? {
        namespace.load(&blueprint.nat)?;
        dossier.save_rules(&rules()?)?;
    }

    dossier.save_blueprint(blueprint)?;
    if blueprint.election.is_none() {
        dossier.set_role(if blueprint.enabled { Role::Active } else { Role::Standby })?;
    }
    let role = Dossier::role_of(blueprint.id);
    namespace.converge(blueprint, role).map(|()| role)
}

fn remove(id: RouterId) -> Result<()> {
    let dossier = Dossier::open(id)?;
    RouterNamespace::open(id)?.map_or(Ok(()), RouterNamespace::delete)?;
    dossier.delete()
}
