//! Which ports get a lease, and for how long.

use baryon_model::IpVersion;
use baryon_protocol::host::{Network, Port};

use super::extras;
use crate::client::addresses;

/// In seconds.
#[derive(Debug, Clone, Copy)]
pub struct LeaseTime(pub(super) u32);

impl LeaseTime {
    const FOREVER: u32 = u32::MAX;

    /// A negative number never ends. Less than two minutes would only keep guests busy.
    pub fn from_setting(seconds: i64) -> Self {
        Self(u32::try_from(seconds).map_or(Self::FOREVER, |seconds| seconds.max(120)))
    }

    /// When to ask again, and when to ask any server, at the shares that RFC 2131 suggests.
    pub(super) fn renewals(self) -> [u32; 2] {
        if self.0 == Self::FOREVER { [self.0; 2] } else { [self.0 / 2, self.0 / 8 * 7] }
    }
}

/// Whether this port is Baryon's to answer. If not, its requests are left for a server on the network.
pub fn serves(port: &Port, network: &Network, version: IpVersion) -> bool {
    network.service_port.is_some()
        && !extras::disable_dhcp(port, version)
        && addresses(port, network, version).any(|(_, subnet)| subnet.dhcp)
}
