//! The settings of `baryon agent`.

mod drivers;
mod guests;
mod identity;
mod wiring;

pub use drivers::{Device, DeviceMappings, Providers, Routed, SriovNic};
pub use guests::{Dhcp, Metadata, Scheme};
pub use identity::{Agent, Backend};
pub use wiring::{LinuxBridge, Ovs, Vxlan};

use baryon_model::{Capacity, Text};

use crate::key::settings;
use crate::reader::Reader;
use crate::{Logging, Result};

settings! {
    /// Everything that `baryon agent` reads from its files.
    AgentSettings {
        linux_bridge: LinuxBridge = "linux_bridge";
        bridge_providers: Providers = "linux_bridge";
        routed: Routed = "routed";
        sriov_nic: SriovNic = "sriov_nic";
        sriov_providers: Providers = "sriov_nic";
        vxlan: Vxlan = "vxlan";
        agent: Agent = "baryon";
        ovs: Ovs = "ovs";
        logging: Logging = "DEFAULT";
        dhcp: Dhcp = "DEFAULT";
        metadata: Metadata = "DEFAULT";
    }
}

impl AgentSettings {
    fn finish(&mut self, reader: &mut Reader) -> Result<()> {
        self.agent.check(reader)?;
        let is_misplaced = self.ovs.plug_taps && self.agent.backend != Backend::Ovn;
        reader.refuse_if(is_misplaced, "ovs", "plug_taps", "needs [baryon] backend = ovn")?;
        if self.agent.backend == Backend::Routed {
            self.routed.check(reader)?;
        }
        let LinuxBridge { physical_interface_mappings: interfaces, bridge_mappings: bridges, .. } =
            &self.linux_bridge;
        let bridged =
            interfaces.values().chain(bridges.values()).map(Text::as_str).chain([Capacity::TUNNELS]);
        self.bridge_providers.check(reader, "linux_bridge", bridged.collect())?;
        let functions = self.sriov_nic.physical_device_mappings.0.values().flatten().map(Text::as_str);
        self.sriov_providers.check(reader, "sriov_nic", functions.collect())?;
        self.linux_bridge.check(reader)
    }
}
