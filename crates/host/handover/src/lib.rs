//! Gets a migrating guest the frames that came while it was paused, and no older ones.
//!
//! Only the source can tell which those are: the ones that its hypervisor never read from the tap. So the
//! source keeps a copy of them ([`backlog`]), and the destination fetches it ([`exchange`]) at the guest's first
//! frame there. Until that frame a [`gate`] keeps the new tap's queue empty. The kernel opens the gate by
//! itself, so an agent that dies costs the guest the pause's frames and nothing else.
//!
//! The guest's tracked [`connections`] come the same way, and a routed [`guest`]'s routes turn at that first frame.

mod announce;
mod arrival;
mod backlog;
mod connections;
mod departure;
mod exchange;
mod gate;
mod guest;

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::thread;

use baryon_config::Agent;
use baryon_host_kernel::{Context, Error, Result, Waker};
use baryon_model::{IpVersion, PortId};
use baryon_protocol::agent::GateReport;
use baryon_protocol::host::{Handover, Plan, Port, Side, Wiring};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::warn;

use crate::arrival::{Arrival, Readiness};
pub use crate::connections::Zones;
use crate::departure::Departures;
use crate::exchange::Key;
use crate::guest::Guest;

/// Where this host can be asked for a backlog, if it takes part in handovers.
pub fn address(settings: &Agent) -> Result<Option<SocketAddr>> {
    if settings.handover_port == 0 {
        return Ok(None);
    }
    gate::probe()?;
    let ip = settings.handover_ip.map_or_else(|| toward_server(settings), Ok)?;
    Ok(Some(SocketAddr::new(ip, settings.handover_port)))
}

fn toward_server(settings: &Agent) -> Result<IpAddr> {
    let servers = settings.server_url.iter().filter_map(|url| url.socket_addrs(|| None).ok()).flatten();
    let mut own = servers.filter_map(|server| {
        // This only looks up a route.
        let socket = UdpSocket::bind((IpVersion::of(server.ip()).unspecified(), 0)).ok()?;
        socket.connect(server).and_then(|()| socket.local_addr()).ok().map(|address| address.ip())
    });
    own.find(|ip| !ip.is_loopback())
        .ok_or_else(|| Error::Refused("this host's address is unknown: set [baryon] handover_ip".into()))
}

/// This host's part in each migration of its plan.
pub struct Handovers {
    running: BTreeMap<PortId, Running>,
    departures: Departures,
    has_removed_old_gates: bool,
    waker: Waker,
}

struct Running {
    handover: Handover,
    /// Only a destination's is ever complete.
    readiness: Arc<Readiness>,
    /// Tells the port's thread to end.
    _guard: DropGuard,
}

impl Handovers {
    /// `waker` says that there are more [`gates`](Self::gates).
    pub fn new(waker: Waker) -> Self {
        Self {
            running: BTreeMap::new(),
            departures: Departures::default(),
            has_removed_old_gates: false,
            waker,
        }
    }

    pub fn converge(&mut self, plan: &Plan, zones: Zones) {
        if !std::mem::replace(&mut self.has_removed_old_gates, true) {
            gate::remove_all();
        }
        self.running
            .retain(|id, it| plan.ports.get(id).is_some_and(|port| port.handover == Some(it.handover)));
        self.departures.retain(|id| self.running.contains_key(&id));
        for port in plan.ports.values() {
            if let Some(handover) = port.handover.filter(|_| !self.running.contains_key(&port.id)) {
                match self.start(port, Guest::new(plan, port, zones), handover) {
                    Ok(running) => drop(self.running.insert(port.id, running)),
                    Err(error) => warn!("port {}: {error}", port.id),
                }
            }
        }
    }

    /// For the guests that may come.
    pub fn gates(&self) -> Vec<GateReport> {
        let ready = self.running.iter().filter(|(_, it)| it.readiness.is_complete());
        ready.map(|(&id, it)| GateReport { id, secret: it.handover.secret }).collect()
    }

    fn start(&mut self, port: &Port, guest: Guest, handover: Handover) -> Result<Running> {
        let (id, stop, readiness) = (port.id, CancellationToken::new(), Arc::default());
        let running =
            Running { handover, readiness: Arc::clone(&readiness), _guard: stop.clone().drop_guard() };
        let part: Box<dyn FnOnce() -> Result<()> + Send> = match handover.side {
            Side::Source => {
                let recorder = self.departures.add(guest, handover)?;
                Box::new(move || recorder.record(&stop))
            }
            Side::Destination => {
                let (source, key, is_on_ovn) = (
                    handover.source,
                    Key::new(handover.secret),
                    port.wiring == Wiring::Ovn && !port.agent_plugs,
                );
                let arrival = Arrival { guest, source, key, is_on_ovn, readiness, waker: self.waker.clone() };
                Box::new(move || arrival.run(&stop))
            }
        };
        let follow =
            move || part().unwrap_or_else(|error| warn!("port {id} loses the frames of its pause: {error}"));
        thread::Builder::new().name("handover".into()).spawn(follow).to(|| "start a thread").map(|_| running)
    }
}
