//! What the server has yet to hear. Only the newest state of each port and router matters.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use baryon_model::{RouterId, Uuid};
use baryon_protocol::agent::{
    GateReport, HEARTBEAT, PortReport, PortState, REPORT_PATH, Report, RouterReport, RouterState,
};
use baryon_telemetry::metrics::AGENT;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::server::Server;

/// Keeps a report well within the server's limit on a body.
const MAX_REPORTS: usize = 500;

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    ports: LatestReports<PortReport>,
    routers: LatestReports<RouterReport>,
    gates: LatestReports<GateReport>,
    /// Counts the whole plans so far. The answer to a report from before one confirms nothing.
    round: u64,
}

impl Outbox {
    /// Takes the state of all ports, and sends what is new in it.
    pub fn set_ports(&self, reports: Vec<PortReport>) {
        AGENT.ports.tally(&["wired", "down"], reports.iter().map(port_label));
        if self.state().ports.replace(reports) {
            self.changed.notify_one();
        }
    }

    pub fn set_routers(&self, reports: Vec<RouterReport>) {
        AGENT.routers.tally(&["active", "standby", "failed"], reports.iter().map(router_label));
        if self.state().routers.replace(reports) {
            self.changed.notify_one();
        }
    }

    /// Says again that these routers are active here, if they are.
    pub fn repeat_claims(&self, routers: impl Iterator<Item = RouterId>) {
        let mut state = self.state();
        for id in routers {
            if let Some((RouterReport { state: RouterState::Active, .. }, is_heard)) =
                state.routers.0.get_mut(&id.0)
            {
                *is_heard = false;
                self.changed.notify_one();
            }
        }
    }

    pub fn set_gates(&self, reports: Vec<GateReport>) {
        if self.state().gates.replace(reports) {
            self.changed.notify_one();
        }
    }

    /// Makes everything new again, for a server that may have missed any of it.
    pub fn forget_all(&self) {
        let mut state = self.state();
        *state = State { round: state.round + 1, ..State::default() };
    }

    pub async fn send_to(&self, server: &Server) -> Infallible {
        let mut failing = false;
        loop {
            let _ = timeout(HEARTBEAT / 2, self.changed.notified()).await;
            let (report, round) = {
                let state = self.state();
                (
                    Report {
                        ports: state.ports.unacknowledged(),
                        routers: state.routers.unacknowledged(),
                        gates: state.gates.unacknowledged(),
                        stopping: false,
                    },
                    state.round,
                )
            };
            // An agent that has never had a plan is of no use, and should not look alive.
            if round == 0 {
                continue;
            }
            let sent = server.post(REPORT_PATH, &report).await;
            match &sent {
                Ok(_) => self.confirm(&report, round),
                Err(cause) => {
                    AGENT.reports_failed.inc();
                    if !failing {
                        warn!("cannot report to {}: {cause}; trying again", server.url());
                    }
                    sleep(Duration::from_millis(500)).await;
                    self.changed.notify_one();
                }
            }
            failing = sent.is_err();
        }
    }

    fn confirm(&self, report: &Report, round: u64) {
        let mut state = self.state();
        if state.round == round
            && state.ports.confirm(&report.ports)
                | state.routers.confirm(&report.routers)
                | state.gates.confirm(&report.gates)
        {
            self.changed.notify_one();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

/// The newest report on each subject, and whether the server has heard it.
struct LatestReports<R>(BTreeMap<Uuid, (R, bool)>);

impl<R> Default for LatestReports<R> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<R: StateReport> LatestReports<R> {
    /// Returns whether anything is new.
    fn replace(&mut self, reports: Vec<R>) -> bool {
        let (mut old, mut changed) = (std::mem::take(&mut self.0), false);
        for report in reports {
            let entry =
                old.remove(&report.subject()).filter(|(known, _)| *known == report).unwrap_or_else(|| {
                    report.log();
                    changed = true;
                    (report, false)
                });
            self.0.insert(entry.0.subject(), entry);
        }
        changed
    }

    fn unacknowledged(&self) -> Vec<R> {
        self.0
            .values()
            .filter(|(_, acknowledged)| !acknowledged)
            .take(MAX_REPORTS)
            .map(|(report, _)| report.clone())
            .collect()
    }

    /// Returns whether anything is still unacknowledged.
    fn confirm(&mut self, sent: &[R]) -> bool {
        for report in sent {
            if let Some((newest, acknowledged)) = self.0.get_mut(&report.subject()) {
                *acknowledged = newest == report;
            }
        }
        self.0.values().any(|(_, acknowledged)| !acknowledged)
    }
}

trait StateReport: Clone + PartialEq {
    fn subject(&self) -> Uuid;
    fn log(&self);
}

impl StateReport for PortReport {
    fn subject(&self) -> Uuid {
        self.id.into()
    }

    fn log(&self) {
        match &self.state {
            PortState::Wired => info!("port {} is wired", self.id),
            PortState::Down { reason } => info!("port {} is down: {reason}", self.id),
        }
    }
}

impl StateReport for RouterReport {
    fn subject(&self) -> Uuid {
        self.id.into()
    }

    fn log(&self) {
        match &self.state {
            RouterState::Active => info!("router {} is active", self.id),
            RouterState::Standby => info!("router {} stands by", self.id),
            RouterState::Failed { reason } => warn!("router {} has failed: {reason}", self.id),
        }
    }
}

impl StateReport for GateReport {
    fn subject(&self) -> Uuid {
        self.id.into()
    }

    fn log(&self) {
        info!("port {} may come", self.id);
    }
}

fn port_label(report: &PortReport) -> &'static str {
    match report.state {
        PortState::Wired => "wired",
        PortState::Down { .. } => "down",
    }
}

fn router_label(report: &RouterReport) -> &'static str {
    match report.state {
        RouterState::Active => "active",
        RouterState::Standby => "standby",
        RouterState::Failed { .. } => "failed",
    }
}
