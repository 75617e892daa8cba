//! A router's ports on OVN networks. Each candidate has them on the integration bridge, but only the active one
//! gives them an `iface-id`, which is what makes OVN deliver to it.

use std::collections::BTreeSet;

use baryon_host_kernel::{Kernel, Namespace, Result, Setting};
use baryon_host_ovs::{Database, IntegrationBridge, prepare_veth};
use baryon_model::PortId;
use serde::{Deserialize, Serialize};

/// Where this host's integration bridge is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    /// Like `unix:/run/openvswitch/db.sock`.
    pub connection: String,
    pub bridge: String,
}

impl Switch {
    pub(crate) fn plug(
        &self,
        namespace: &Namespace,
        name: &str,
        port: PortId,
        mtu: u32,
        claim: bool,
    ) -> Result<()> {
        let (host, tap) = (Kernel::open()?, port.tap_name());
        prepare_veth(&tap, namespace, name)?;
        host.set_link(&host.existing_link(&tap)?, [Setting::Mtu(mtu), Setting::Up(true)])?;
        self.open()?.plug(&tap, claim.then_some(port))
    }

    pub(crate) fn unplug_all_but(&self, taps: &BTreeSet<String>) -> Result<()> {
        let bridge = self.open()?;
        let mut strays = bridge.plugged()?.into_iter().filter(|plugged| !taps.contains(&plugged.device));
        strays.try_for_each(|stray| bridge.unplug(&stray.device))
    }

    pub(crate) fn uplinks_of(&self, physnet: &str) -> Result<Vec<String>> {
        Database::new(&self.connection)?.uplinks_of(physnet)
    }

    fn open(&self) -> Result<IntegrationBridge> {
        IntegrationBridge::new(&self.connection, &self.bridge, "router")
    }
}
