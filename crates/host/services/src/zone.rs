//! The names of one network.

use std::collections::BTreeMap;
use std::net::IpAddr;

use baryon_model::Text;
use baryon_protocol::host::Names;

pub struct Zone {
    pub addresses: BTreeMap<Text, Vec<IpAddr>>,
    pub names: BTreeMap<IpAddr, Text>,
}

impl Zone {
    pub fn new(names: Option<&Names>) -> Self {
        let addresses = names.map(|names| names.hosts.clone()).unwrap_or_default();
        let names =
            addresses.iter().flat_map(|(name, ips)| ips.iter().map(|&ip| (ip, name.clone()))).collect();
        Self { addresses, names }
    }

    pub fn is_made_of(&self, names: Option<&Names>) -> bool {
        names.map_or(self.addresses.is_empty(), |names| names.hosts == self.addresses)
    }
}
