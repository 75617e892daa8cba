//! What the server has yet to hear. Only the newest state of each port and router matters.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use baryon_model::Uuid;
use baryon_protocol::agent::{
    HEARTBEAT, PortReport, PortState, REPORT_PATH, Report, RouterReport, RouterState,
};
use baryon_telemetry::metrics::AGENT;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::server::Server;

/// Keeps a report well within the server's limit on a body.
const MOST_AT_ONCE: usize = 500;

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    news: Notify,
}

#[derive(Default)]
struct State {
    ports: Ledger<PortReport>,
    routers: Ledger<RouterReport>,
    /// Counts the whole plans so far. The answer to a report from before one confirms nothing.
    round: u64,
}

impl Outbox {
    /// Takes the state of all ports, and sends what is new in it.
    pub fn set_ports(&self, reports: Vec<PortReport>) {
        AGENT.ports.tally(&["wired", "down"], reports.iter().map(News::word));
        if self.state().ports.replace(reports) {
            self.news.notify_one();
        }
    }

    pub fn set_routers(&self, reports: Vec<RouterReport>) {
        AGENT.routers.tally(&["active", "standby", "failed"], reports.iter().map(News::word));
        if self.state().routers.replace(reports) {
            self.news.notify_one();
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
            let _ = timeout(HEARTBEAT / 2, self.news.notified()).await;
            let (report, round) = {
                let state = self.state();
                (Report { ports: state.ports.unheard(), routers: state.routers.unheard() }, state.round)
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
                    self.news.notify_one();
                }
            }
            failing = sent.is_err();
        }
    }

    fn confirm(&self, report: &Report, round: u64) {
        let mut state = self.state();
        if state.round == round && state.ports.confirm(&report.ports) | state.routers.confirm(&report.routers)
        {
            self.news.notify_one();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.state)
    }
}

/// The newest report on each subject, and whether the server has heard it.
struct Ledger<R>(BTreeMap<Uuid, (R, bool)>);

impl<R> Default for Ledger<R> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<R: News> Ledger<R> {
    /// Returns whether anything is new.
    fn replace(&mut self, reports: Vec<R>) -> bool {
        let (mut old, mut news) = (std::mem::take(&mut self.0), false);
        for report in reports {
            let entry =
                old.remove(&report.subject()).filter(|(known, _)| *known == report).unwrap_or_else(|| {
                    report.log();
                    news = true;
                    (report, false)
                });
            self.0.insert(entry.0.subject(), entry);
        }
        news
    }

    fn unheard(&self) -> Vec<R> {
        self.0
            .values()
            .filter(|(_, heard)| !heard)
            .take(MOST_AT_ONCE)
            .map(|(report, _)| report.clone())
            .collect()
    }

    /// Returns whether anything is still unheard.
    fn confirm(&mut self, sent: &[R]) -> bool {
        for report in sent {
            if let Some((newest, heard)) = self.0.get_mut(&report.subject()) {
                *heard = newest == report;
            }
        }
        self.0.values().any(|(_, heard)| !heard)
    }
}

trait News: Clone + PartialEq {
    fn subject(&self) -> Uuid;
    /// Its state, in the metrics.
    fn word(&self) -> &'static str;
    fn log(&self);
}

impl News for PortReport {
    fn subject(&self) -> Uuid {
        self.id.into()
    }

    fn word(&self) -> &'static str {
        match self.state {
            PortState::Wired => "wired",
            PortState::Down { .. } => "down",
        }
    }

    fn log(&self) {
        match &self.state {
            PortState::Wired => info!("port {} is wired", self.id),
            PortState::Down { reason } => info!("port {} is down: {reason}", self.id),
        }
    }
}

impl News for RouterReport {
    fn subject(&self) -> Uuid {
        self.id.into()
    }

    fn word(&self) -> &'static str {
        match self.state {
            RouterState::Active => "active",
            RouterState::Standby => "standby",
            RouterState::Failed { .. } => "failed",
        }
    }

    fn log(&self) {
        match &self.state {
            RouterState::Active => info!("router {} is active", self.id),
            RouterState::Standby => info!("router {} stands by", self.id),
            RouterState::Failed { reason } => warn!("router {} has failed: {reason}", self.id),
        }
    }
}
