//! What a guest expects of its network: DHCP, router advertisements, DNS and metadata.
//!
//! The agent serves them itself, on the guest's own host, with no process or namespace for each network. It reads
//! a guest's frames from the guest's tap, and writes the answers onto that tap. So the tap says who is asking,
//! whatever the frame claims, and no answer ever enters a bridge, where every host would use the same addresses.
//! Machines that have no tap are the exception: one host serves them all, through [`service_tap`].
//!
//! ```text
//!  tap ─▶ guest_socket ─▶ respond ───┬─ neighbour, advertisement, dhcp: a frame at once
//!   │                                ├─ dns: from the zone, or from a resolver
//!   ▼                                └─ tcp: the kernel's stack ─▶ metadata, dns
//! service_filter: keeps those frames out of the bridge
//! ```

mod advertisement;
mod bpf_filter;
mod client;
mod device;
mod dhcp;
mod dns;
mod frame;
mod guest_socket;
mod localport;
mod metadata;
mod neighbour;
mod respond;
mod service_filter;
mod service_tap;
mod shared_device;
mod tcp;
#[cfg(test)]
mod tests;
mod zone;

use std::collections::BTreeMap;
use std::sync::Arc;

use baryon_config::{AgentSettings, Backend};
use baryon_host_kernel::Result;
use baryon_model::{NetworkId, PortId};
use baryon_protocol::host::{Owner, Plan, Wiring};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;

use crate::client::{Client, NetworkServices};
use crate::device::Device;
use crate::guest_socket::{GuestSocket, Shared};
use crate::localport::Localports;
use crate::service_filter::ServiceFilter;
use crate::service_tap::ServiceTaps;

/// Serves until it is dropped. Must be made and used within a Tokio runtime.
pub struct Services {
    shared: Arc<Shared>,
    networks: BTreeMap<NetworkId, Arc<NetworkServices>>,
    taps: BTreeMap<PortId, Tap>,
    filter: ServiceFilter,
    service_taps: ServiceTaps,
    /// Present on a host of OVN.
    localports: Option<Localports>,
}

struct Tap {
    index: u32,
    socket: Arc<GuestSocket>,
    /// Dropping these ends them.
    _tasks: JoinSet<()>,
}

impl Services {
    pub fn new(settings: &AgentSettings) -> Result<Self> {
        // Each tap and each connection takes a descriptor, and the usual soft limit is 1,024.
        let max = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: max, maximum: max });
        Ok(Self {
            shared: Shared::start(&settings.dhcp, &settings.metadata)?,
            networks: BTreeMap::new(),
            taps: BTreeMap::new(),
            filter: ServiceFilter::default(),
            service_taps: ServiceTaps::default(),
            localports: (settings.agent.backend == Backend::Ovn)
                .then(|| Localports::new(&settings.ovs))
                .transpose()?,
        })
    }

    /// Takes in a new plan's networks, and makes the service ports' taps, which the bridges are to wire.
    pub fn prepare(&mut self, plan: &Plan) -> Result<()> {
        let old = std::mem::take(&mut self.networks);
        for (&id, network) in &plan.networks {
            self.networks.insert(id, NetworkServices::updated(old.get(&id), network, plan.names.get(&id)));
        }
        self.service_taps.converge(&self.shared, plan, &self.networks)
    }

    /// Serves the guests of the [prepared](Self::prepare) plan. `attached` gives the index of each tap that is in its bridge.
    ///
    /// The kernel is asked only about what changed. One port's failure does not hold up the others.
    pub fn converge(&mut self, plan: &Plan, attached: &BTreeMap<PortId, u32>) -> Result<()> {
        let guests = plan.ports.values().chain(plan.external_ports.values());
        let guests = guests.filter(|port| port.enabled && matches!(port.owner, Owner::Guest { .. }));
        let guests = guests.filter(|port| port.wiring.is_on_tap() || port.wiring == Wiring::Ovn);
        let guests = guests.filter_map(|port| Some((port, self.networks.get(&port.network)?)));
        let (on_ovn, bridged): (Vec<_>, Vec<_>) = guests.partition(|(port, _)| port.wiring == Wiring::Ovn);

        // The filter goes by a tap's name, so it is in place before the tap exists, and `nft` never delays a boot.
        let mut outcome =
            self.filter.converge(plan, bridged.iter().map(|(port, services)| (*port, &services.network)));

        let mut before = std::mem::take(&mut self.taps);
        for (port, services) in bridged {
            let Some(&index) = attached.get(&port.id) else { continue };
            let tap = match before.remove(&port.id).filter(|tap| tap.index == index) {
                Some(tap) => tap.socket.update(port, services).map(|()| tap),
                None => Tap::open(&self.shared, Client::new(port, services), index),
            };
            outcome = outcome.and(tap.map(|tap| drop(self.taps.insert(port.id, tap))));
        }
        outcome.and(self.localports.as_mut().map_or(Ok(()), |all| all.converge(&self.shared, &on_ovn)))
    }

    /// Makes the next [`converge`](Self::converge) put back what somebody may have removed.
    pub fn mark_for_resync(&mut self) {
        self.filter.check();
        self.service_taps.check();
        self.localports.iter_mut().for_each(Localports::mark_for_resync);
    }
}

impl Tap {
    fn open(shared: &Arc<Shared>, client: Client, index: u32) -> Result<Self> {
        let device = Device::listen_on(index, client.network())?;
        let socket = GuestSocket::new(shared, Arc::new(device), client);
        let mut tasks = JoinSet::from_iter([socket.clone().listen()]);
        tasks.spawn(socket.clone().advertise());
        Ok(Self { index, socket, _tasks: tasks })
    }
}
