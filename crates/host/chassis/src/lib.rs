//! What a host of OVN does for guests that come from Linux bridges: it plugs their taps, and joins their [`overlays`].
//!
//! OVN itself says how the ports stand, so nothing here is reported.

mod overlays;

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};

use baryon_config::AgentSettings;
use baryon_host_kernel::{Kernel, Link, LinkMonitor, Result, Setting};
use baryon_host_ovs::{IntegrationBridge, Plugged, keep_host_out};
use baryon_model::PortId;
use baryon_protocol::host::Plan;
use tracing::warn;

use crate::overlays::Overlays;

pub struct Chassis {
    kernel: Kernel,
    monitor: LinkMonitor,
    bridge: IntegrationBridge,
    /// Each tap that was last plugged, with its port and its index. Absent if what the bridge has is unknown.
    taps: Option<Taps>,
    overlays: Option<Overlays>,
}

type Taps = BTreeMap<String, (PortId, u32)>;

impl Chassis {
    pub fn open(settings: &AgentSettings) -> Result<Self> {
        let (kernel, ovs) = (Kernel::open()?, &settings.ovs);
        Ok(Self {
            monitor: LinkMonitor::open(&kernel)?,
            bridge: IntegrationBridge::new(&ovs.ovsdb_connection, &ovs.integration_bridge, "tap")?,
            taps: None,
            overlays: Overlays::open(settings)?,
            kernel,
        })
    }

    pub fn mark_for_resync(&mut self) {
        self.taps = None;
        self.overlays.iter_mut().for_each(Overlays::mark_for_resync);
    }

    /// Must be called whenever this is readable, even with no plan.
    pub fn catch_up(&mut self) {
        self.monitor.catch_up(&self.kernel).map(drop).unwrap_or_else(|error| warn!("{error}"));
    }

    pub fn converge(&mut self, plan: &Plan) {
        if let Some(overlays) = &mut self.overlays {
            overlays.converge(&self.kernel, plan).unwrap_or_else(|error| warn!("{error}"));
        }
        self.plug_taps(plan).unwrap_or_else(|error| warn!("{error}"));
    }

    /// What fails is tried again when the taps change or one is down, and at the next resync.
    fn plug_taps(&mut self, plan: &Plan) -> Result<()> {
        // A subport's frames come through its parent's tap.
        let ports = plan.ports.values().filter(|port| port.agent_plugs && port.trunked.is_none());
        let found = Vec::from_iter(
            ports.filter_map(|port| Some((port.id, self.monitor.links().get(&port.id.tap_name())?))),
        );
        let wanted: Taps = found.iter().map(|(port, tap)| (tap.name.clone(), (*port, tap.index))).collect();
        let before = self.taps.replace(wanted.clone());
        if before.as_ref() == Some(&wanted) && found.iter().all(|(_, tap)| tap.up) {
            return Ok(());
        }
        let (plugged, mut outcome) = (self.bridge.plugged()?, Ok(()));
        for stray in plugged.iter().filter(|it| !wanted.contains_key(&it.device)) {
            outcome = outcome.and(self.bridge.unplug(&stray.device));
        }
        for (port, tap) in found {
            let is_new = before.as_ref().is_some_and(|it| it.get(&tap.name) != wanted.get(&tap.name));
            if is_new || !tap.up || !plugged.contains(&Plugged { device: tap.name.clone(), port: Some(port) })
            {
                outcome = outcome.and(self.plug(port, tap, is_new));
            }
        }
        outcome
    }

    fn plug(&self, port: PortId, tap: &Link, is_new: bool) -> Result<()> {
        // Open vSwitch does not notice a new device under an old name.
        is_new.then(|| self.bridge.unplug(&tap.name)).transpose()?;
        keep_host_out(&tap.name)?;
        // First, because OVN calls the port ready as soon as it is plugged, and the guest may come at once.
        self.kernel.set_link(tap, [Setting::Up(true)])?;
        self.bridge.plug(&tap.name, Some(port))
    }
}

impl AsFd for Chassis {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.monitor.as_fd()
    }
}
