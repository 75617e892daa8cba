//! What the server has yet to hear. Only the newest state of each port and router matters.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use baryon_model::{PortId, RouterId};
use baryon_protocol::agent::{HEARTBEAT, PortReport, REPORT_PATH, Report, RouterReport};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{debug, info};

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
    ports: BTreeMap<PortId, Entry<PortReport>>,
    routers: BTreeMap<RouterId, Entry<RouterReport>>,
    /// Counts the whole plans so far. The answer to a report from before one confirms nothing.
    round: u64,
}

struct Entry<R> {
    report: R,
    heard: bool,
}

impl Outbox {
    /// Takes the state of all ports, and sends what is new in it.
    pub fn set_ports(&self, reports: Vec<PortReport>) {
        if replace(&mut self.state().ports, reports, |report| report.id) {
            self.news.notify_one();
        }
    }

    pub fn set_routers(&self, reports: Vec<RouterReport>) {
        if replace(&mut self.state().routers, reports, |report| report.id) {
            self.news.notify_one();
        }
    }

    /// Makes everything new again, for a server that may have missed any of it.
    pub fn forget_all(&self) {
        let mut state = self.state();
        *state = State { round: state.round + 1, ..State::default() };
    }

    pub async fn send_to(&self, server: &Server) -> Infallible {
        loop {
            let _ = timeout(HEARTBEAT / 2, self.news.notified()).await;
            let (report, round) = {
                let state = self.state();
                (Report { ports: unheard(&state.ports), routers: unheard(&state.routers) }, state.round)
            };
            // An agent that has never had a plan is of no use, and should not look alive.
            if round == 0 {
                continue;
            }
            match server.post(REPORT_PATH, &report).await {
                Ok(_) => self.confirm(&report, round),
                Err(cause) => {
                    debug!("cannot report to {}: {cause}", server.url());
                    sleep(Duration::from_millis(500)).await;
                    self.news.notify_one();
                }
            }
        }
    }

    fn confirm(&self, report: &Report, round: u64) {
        let mut state = self.state();
        if state.round == round {
            let more = confirm(&mut state.ports, &report.ports, |report| report.id)
                | confirm(&mut state.routers, &report.routers, |report| report.id);
            if more {
                self.news.notify_one();
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

/// Returns whether anything is new.
fn replace<Id: Ord, R: PartialEq + std::fmt::Debug>(
    entries: &mut BTreeMap<Id, Entry<R>>,
    reports: Vec<R>,
    id: fn(&R) -> Id,
) -> bool {
    let (mut old, mut news) = (std::mem::take(entries), false);
    for report in reports {
        let entry = old.remove(&id(&report)).filter(|entry| entry.report == report).unwrap_or_else(|| {
            info!("{report:?}");
            news = true;
            Entry { report, heard: false }
        });
        entries.insert(id(&entry.report), entry);
    }
    news
}

fn unheard<Id, R: Clone>(entries: &BTreeMap<Id, Entry<R>>) -> Vec<R> {
    entries
        .values()
        .filter(|entry| !entry.heard)
        .take(MOST_AT_ONCE)
        .map(|entry| entry.report.clone())
        .collect()
}

/// Returns whether anything is still unheard.
fn confirm<Id: Ord, R: PartialEq>(
    entries: &mut BTreeMap<Id, Entry<R>>,
    sent: &[R],
    id: fn(&R) -> Id,
) -> bool {
    for report in sent {
        if let Some(entry) = entries.get_mut(&id(report)) {
            entry.heard = entry.report == *report;
        }
    }
    entries.values().any(|entry| !entry.heard)
}
