//! A router's ports on OVN networks. Each candidate has them on the integration bridge, but only the active one
//! gives them an `iface-id`, which is what makes OVN deliver to it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::blueprint::Leg;
use crate::Result;
use crate::kernel::{Kernel, Namespace, Setting};
use crate::ovs::{IntegrationBridge, prepare_veth};

/// Where this host's integration bridge is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    /// Like `unix:/run/openvswitch/db.sock`.
    pub connection: String,
    pub bridge: String,
}

impl Switch {
    pub(super) fn plug(&self, namespace: &Namespace, name: &str, leg: &Leg, claim: bool) -> Result<()> {
        let (host, tap) = (Kernel::open()?, leg.port.tap_name());
        prepare_veth(&tap, namespace, name)?;
        host.set_link(&host.existing_link(&tap)?, [Setting::Mtu(leg.mtu), Setting::Up(true)])?;
        self.open()?.plug(&tap, claim.then_some(leg.port))
    }

    pub(super) fn unplug_all_but(&self, taps: &BTreeSet<String>) -> Result<()> {
        let bridge = self.open()?;
        let mut strays = bridge.plugged()?.into_iter().filter(|plugged| !taps.contains(&plugged.device));
        strays.try_for_each(|stray| bridge.unplug(&stray.device))
    }

    fn open(&self) -> Result<IntegrationBridge> {
        IntegrationBridge::new(&self.connection, &self.bridge, "router")
    }
}
