//! What a guest expects of its network: DHCP, router advertisements, DNS and metadata.
//!
//! The agent serves them itself, on the guest's own host, with no process or namespace for each network. It reads
//! a guest's frames from the guest's tap, and writes the answers onto that tap. So the tap says who is asking,
//! whatever the frame claims, and no answer ever enters a bridge, where every host would use the same addresses.
//!
//! ```text
//!  tap ─▶ device ─▶ line ─▶ respond ─┬─ neighbour, advertisement, dhcp: a frame at once
//!   │                                ├─ dns: from the zone, or from a resolver
//!   ▼                                └─ tcp: the kernel's stack ─▶ metadata, dns
//! fence: keeps those frames out of the bridge
//! ```

mod advertisement;
mod client;
mod device;
mod dhcp;
mod dns;
mod fence;
mod frame;
mod line;
mod localport;
mod metadata;
mod neighbour;
mod respond;
mod sieve;
mod tcp;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use baryon_config::{AgentSettings, Backend};
use baryon_model::{NetworkId, PortId};
use baryon_protocol::host::{Owner, Plan, Wiring};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;

use self::client::{Client, Site};
use self::device::Device;
use self::fence::Fence;
use self::line::{Line, Shared};
use self::localport::Localports;
use crate::Result;

/// Serves until it is dropped. Must be made and used within a Tokio runtime.
pub struct Services {
    shared: Arc<Shared>,
    sites: BTreeMap<NetworkId, Arc<Site>>,
    taps: BTreeMap<PortId, Tap>,
    fence: Fence,
    /// Present on a host of OVN.
    localports: Option<Localports>,
}

struct Tap {
    index: u32,
    line: Arc<Line>,
    /// Dropping these ends them.
    _tasks: JoinSet<()>,
}

impl Services {
    pub fn new(settings: &AgentSettings) -> Result<Self> {
        // Each tap and each connection takes a descriptor, and the usual soft limit is 1,024.
        let most = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
        Ok(Self {
            shared: Shared::start(&settings.dhcp, &settings.metadata)?,
            sites: BTreeMap::new(),
            taps: BTreeMap::new(),
            fence: Fence::default(),
            localports: (settings.agent.backend == Backend::Ovn)
                .then(|| Localports::new(&settings.ovs))
                .transpose()?,
        })
    }

    /// Serves the guests of `plan`. `attached` gives the index of each tap that is in its bridge.
    ///
    /// The kernel is asked only about what changed. One port's failure does not hold up the others.
    pub fn converge(&mut self, plan: &Plan, attached: &BTreeMap<PortId, u32>) -> Result<()> {
        self.sites = plan
            .networks
            .iter()
            .map(|(id, network)| (*id, Site::updated(self.sites.get(id), network, plan.names.get(id))))
            .collect();
        let guests =
            plan.ports.values().filter(|port| port.enabled && matches!(port.owner, Owner::Guest { .. }));
        // A function's frames never pass through the host.
        let guests = guests.filter(|port| !matches!(port.wiring, Wiring::Sriov(_)));
        let guests = guests.filter_map(|port| Some((port, self.sites.get(&port.network)?)));
        let (on_ovn, bridged): (Vec<_>, Vec<_>) = guests.partition(|(port, _)| port.wiring == Wiring::Ovn);

        // The fence goes by a tap's name, so it stands before the tap exists, and `nft` never delays a boot.
        let mut outcome = self.fence.converge(bridged.iter().map(|(port, site)| (*port, &site.network)));

        let mut before = std::mem::take(&mut self.taps);
        for (port, site) in bridged {
            let Some(&index) = attached.get(&port.id) else { continue };
            let tap = match before.remove(&port.id).filter(|tap| tap.index == index) {
                Some(tap) => tap.line.update(port, site).map(|()| tap),
                None => Tap::open(&self.shared, Client::new(port, site), index),
            };
            outcome = outcome.and(tap.map(|tap| drop(self.taps.insert(port.id, tap))));
        }
        outcome.and(self.localports.as_mut().map_or(Ok(()), |all| all.converge(&self.shared, &on_ovn)))
    }

    /// Makes the next [`converge`](Self::converge) put back what somebody may have removed.
    pub fn distrust(&mut self) {
        self.fence.check();
        self.localports.iter_mut().for_each(Localports::distrust);
    }
}

impl Tap {
    fn open(shared: &Arc<Shared>, client: Client, index: u32) -> Result<Self> {
        let device = Device::listen_on(index, client.service_mac())?;
        let line = Line::new(shared, Arc::new(device), client);
        let mut tasks = JoinSet::new();
        tasks.spawn(line.clone().listen());
        tasks.spawn(line.clone().advertise());
        Ok(Self { index, line, _tasks: tasks })
    }
}
