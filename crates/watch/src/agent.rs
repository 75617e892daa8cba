//! An agent's two calls.

use baryon_model::{CredentialRole, Format, Job, OvnTaps, Timestamp, WiringState};
use baryon_protocol::agent::{Hello, PortReport, PortState, Report, RouterReport, RouterState};
use baryon_rules::Command;
use baryon_rules::agent::sends_heartbeats;
use baryon_rules::binding::Observation;
use baryon_rules::router::schedule::HaState;

use crate::credential::identify;
use crate::{Refusal, Stream, Watch, accept};

/// The most characters that are kept of a reason.
const MAX_REASON: usize = 1024;

impl Watch {
    /// Registers the agent, and returns the stream of its plan.
    pub async fn watch_agent(&self, token: &str, hello: Hello) -> Result<Stream, Refusal> {
        let credential = identify(&self.store.snapshot(), token, CredentialRole::Agent)?;
        let Hello { versions, announcement, host, linux_bridge, routed, sriov, routing, handover, ovn_taps } =
            hello;
        if credential.meta.name != host {
            let issued_for = &credential.meta.name;
            return Err(Refusal::Forbidden(format!("this token is for the host {issued_for}, not {host}")));
        }
        if routing.is_some() && credential.no_routers {
            return Err(Refusal::Forbidden(
                "this token may not run routers: set [baryon] run_routers = false".into(),
            ));
        }
        if ovn_taps.is_some() && self.store.snapshot().format < Format::V2 {
            return Err(Refusal::Invalid(
                "[ovs] plug_taps needs a store of format 2: run `baryon db upgrade`".into(),
            ));
        }
        let software = accept(&versions, announcement)?;
        self.ensure_adopted()?;
        self.store.heartbeats().record(&host);
        let jobs = [
            linux_bridge.map(Job::LinuxBridge),
            routed.map(Job::Routed),
            sriov.map(Job::Sriov),
            routing.map(Job::Routing),
            handover.map(Job::Handover),
            ovn_taps.map(|it| Job::OvnTaps(OvnTaps { local_ip: it.local_ip })),
        ];
        let jobs = jobs.into_iter().flatten().collect();
        let cloud = self.submit(Command::RegisterAgent(host.clone(), software.clone(), jobs)).await?;
        let is_recorded = cloud.agents.software_on(&host).is_none_or(|kept| *kept == software);
        self.hosts.open(credential, is_recorded).await
    }

    /// Every report is a heartbeat too.
    pub async fn report_agent(&self, token: &str, report: Report) -> Result<(), Refusal> {
        let cloud = self.store.snapshot();
        let credential = identify(&cloud, token, CredentialRole::Agent)?;
        let host = credential.meta.name.clone();
        if report.stopping {
            if cloud.format >= Format::V2 {
                self.submit(Command::SetAgentStopped(host)).await?;
            }
            return Ok(());
        }
        self.store.heartbeats().record(&host);
        if cloud.agents.by_host(host.clone()).any(|agent| sends_heartbeats(agent) && !agent.is_running()) {
            self.submit(Command::SetAgentAlive(host.clone(), true)).await?;
        }
        if !report.gates.is_empty() && cloud.format >= Format::V2 {
            let gates = report.gates.into_iter().map(|gate| (gate.id, gate.secret)).collect();
            self.submit(Command::ObserveGates(host.clone(), gates)).await?;
        }
        if report.ports.is_empty() && report.routers.is_empty() {
            return Ok(());
        }
        let ports = report.ports.into_iter().map(observation).collect();
        let routers = report.routers.into_iter().filter(|_| !credential.no_routers);
        let routers = routers.map(|report| (report.id, ha_state(report))).collect();
        self.submit(Command::Observe { host, ports, routers }).await.map(drop)
    }

    /// A host that followed a rehearsal would cut off every guest that has come since.
    pub(crate) fn ensure_adopted(&self) -> Result<(), Refusal> {
        if self.store.snapshot().awaits_adoption() {
            let reason = "this cloud is still Neutron's: the server's log says what the import waits for";
            return Err(Refusal::Unavailable(reason.into()));
        }
        Ok(())
    }

    /// Absent if no server has heard the host lately.
    pub fn last_heartbeat(&self, host: &str) -> Option<Timestamp> {
        self.store.heartbeats().last(host)
    }
}

pub(crate) fn observation(PortReport { id, generation, state }: PortReport) -> Observation {
    let wiring = match state {
        PortState::Wired => WiringState::Wired,
        PortState::Down { reason } => WiringState::Down(shortened(&reason)),
    };
    Observation { port: id, generation, wiring }
}

fn ha_state(report: RouterReport) -> HaState {
    match report.state {
        RouterState::Active => HaState::Active,
        RouterState::Standby => HaState::Standby,
        RouterState::Failed { reason } => HaState::Failed(shortened(&reason)),
    }
}

fn shortened(reason: &str) -> String {
    reason.chars().take(MAX_REASON).collect()
}
