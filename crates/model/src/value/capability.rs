//! What an agent can do on its host.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::{Physnet, Text};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LinuxBridge {
    pub interface_mappings: BTreeMap<Physnet, Text>,
    pub bridge_mappings: BTreeMap<Physnet, Text>,
    /// This host's end of VXLAN tunnels.
    pub local_ip: Option<IpAddr>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Routing {
    /// Where this host takes part in elections, on the data network. Without one it shares no router.
    pub election_ip: Option<IpAddr>,
}
