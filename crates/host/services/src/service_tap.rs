//! The services of external ports, on Linux bridges: the network's service port is a tap in the bridge of one host.
//!
//! Nothing checks such a machine's frames, so one that takes another's MAC gets that one's answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use baryon_host_kernel::{Kernel, Result, Setting, Tun, tap_mac};
use baryon_model::{NetworkId, PortId};
use baryon_protocol::host::{Owner, Plan, Port, Wiring};
use itertools::Itertools;

use crate::client::NetworkServices;
use crate::guest_socket::Shared;
use crate::shared_device::SharedDevice;

#[derive(Default)]
pub struct ServiceTaps(BTreeMap<PortId, SharedDevice>);

impl ServiceTaps {
    pub fn converge(
        &mut self,
        shared: &Arc<Shared>,
        plan: &Plan,
        networks: &BTreeMap<NetworkId, Arc<NetworkServices>>,
    ) -> Result<()> {
        let machines = plan.external_ports.values().filter(|it| it.enabled && it.wiring == Wiring::External);
        let machines = machines.filter_map(|port| Some((port.network, (port, networks.get(&port.network)?))));
        let (machines, mut before) = (machines.into_group_map(), std::mem::take(&mut self.0));
        let mut outcome = Ok(());
        for port in plan.ports.values().filter(|port| port.owner == Owner::Service && port.wiring.is_on_tap())
        {
            let device = before.remove(&port.id).map_or_else(|| open(port), Ok);
            let machines = machines.get(&port.network).map_or(&[][..], Vec::as_slice);
            let serve = |device| self.0.entry(port.id).or_insert(device).serve(shared, machines);
            outcome = outcome.and(device.and_then(serve));
        }
        outcome
    }

    /// Forgets the taps that somebody has removed.
    pub fn check(&mut self) {
        let is_gone =
            |port: &PortId| matches!(Kernel::open().and_then(|it| it.link(&port.tap_name())), Ok(None));
        self.0.retain(|port, _| !is_gone(port));
    }
}

/// The bridges then wire it like any other tap. It goes when it is closed.
fn open(port: &Port) -> Result<SharedDevice> {
    let (name, kernel) = (port.id.tap_name(), Kernel::open()?);
    let tap = Tun::for_frames(&name)?;
    kernel.set_link(&kernel.existing_link(&name)?, [Setting::Mac(tap_mac(port.mac))])?;
    SharedDevice::new(tap)
}
