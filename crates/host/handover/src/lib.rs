//! Gets a migrating guest the frames that came while it was paused, and no older ones.
//!
//! Only the source can tell which those are: the ones that its hypervisor never read from the tap. So the
//! source keeps a copy of them ([`backlog`]), and the destination fetches it ([`exchange`]) at the guest's first
//! frame there. Until that frame a [`gate`] keeps the new tap's queue empty. The kernel opens the gate by
//! itself, so an agent that dies costs the guest the pause's frames and nothing else.

mod announce;
mod arrival;
mod backlog;
mod departure;
mod exchange;
mod gate;

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::thread;

use baryon_config::Agent;
use baryon_host_kernel::{Context, Error, Result};
use baryon_model::{IpVersion, PortId};
use baryon_protocol::host::{Handover, Plan, Port, Side};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::warn;

use crate::departure::Departures;

/// Where this host can be asked for a backlog, if it takes part in handovers.
pub fn address(settings: &Agent) -> Option<SocketAddr> {
    let port = Some(settings.handover_port).filter(|&port| port != 0)?;
    let find = || {
        gate::probe()?;
        settings.handover_ip.map_or_else(|| toward_server(settings), Ok)
    };
    let ip =
        find().inspect_err(|error| warn!("migrating guests will lose the frames of their pause: {error}"));
    Some(SocketAddr::new(ip.ok()?, port))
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
#[derive(Default)]
pub struct Handovers {
    /// A port's thread is told to end when its guard drops.
    running: BTreeMap<PortId, (Handover, DropGuard)>,
    departures: Departures,
    has_removed_old_gates: bool,
}

impl Handovers {
    pub fn converge(&mut self, plan: &Plan) {
        if !std::mem::replace(&mut self.has_removed_old_gates, true) {
            gate::remove_all();
        }
        self.running
            .retain(|id, (handover, _)| plan.ports.get(id).is_some_and(|it| it.handover == Some(*handover)));
        self.departures.retain(|id| self.running.contains_key(&id));
        for port in plan.ports.values() {
            if let Some(handover) = port.handover.filter(|_| !self.running.contains_key(&port.id)) {
                match self.start(port, &Vec::from_iter(plan.subports_of(port.id)), handover) {
                    Ok(guard) => drop(self.running.insert(port.id, (handover, guard))),
                    Err(error) => warn!("port {}: {error}", port.id),
                }
            }
        }
    }

    fn start(&mut self, port: &Port, subports: &[&Port], handover: Handover) -> Result<DropGuard> {
        let (id, stop) = (port.id, CancellationToken::new());
        let addresses = subports.iter().chain([&port]).flat_map(|port| &port.addresses);
        let ips = Vec::from_iter(addresses.map(|address| address.ip));
        let bridged = subports.iter().filter(|subport| subport.wiring.is_on_tap());
        let unannounced = Vec::from_iter(bridged.map(|subport| (subport.id, subport.mac)));
        let recorder = (handover.side == Side::Source).then(|| self.departures.add(port, subports, handover));
        let (recorder, guard) = (recorder.transpose()?, stop.clone().drop_guard());
        let follow = move || {
            let outcome = match recorder {
                Some(recorder) => recorder.record(&stop),
                None => arrival::receive(id, &ips, &unannounced, handover, &stop),
            };
            outcome.unwrap_or_else(|error| warn!("port {id} loses the frames of its pause: {error}"));
        };
        thread::Builder::new().name("handover".into()).spawn(follow).to(|| "start a thread").map(|_| guard)
    }
}
