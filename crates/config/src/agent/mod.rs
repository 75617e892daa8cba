//! The settings of `baryon agent`.

mod guests;
mod identity;
mod wiring;

pub use guests::{Dhcp, Metadata, Scheme};
pub use identity::{Agent, Backend};
pub use wiring::{LinuxBridge, Ovs, Vxlan};

use crate::Result;
use crate::key::settings;
use crate::reader::Reader;

settings! {
    /// Everything that `baryon agent` reads from its files.
    AgentSettings {
        linux_bridge: LinuxBridge = "linux_bridge";
        vxlan: Vxlan = "vxlan";
        agent: Agent = "baryon";
        ovs: Ovs = "ovs";
        dhcp: Dhcp = "DEFAULT";
        metadata: Metadata = "DEFAULT";
    }
}

impl AgentSettings {
    fn finish(&mut self, reader: &mut Reader) -> Result<()> {
        self.agent.check(reader)?;
        self.linux_bridge.check(reader)
    }
}
