//! Which ports get a lease, what is in it, and for how long.

use std::collections::BTreeMap;
use std::net::IpAddr;

use baryon_dhcp::Lease;
use baryon_model::IpVersion;
use baryon_protocol::host::{Network, Port, Subnet};

use crate::client::{Client, addresses};

/// By their codes. An empty one is not sent.
pub type Options = BTreeMap<u16, Vec<u8>>;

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
        && !baryon_dhcp::is_disabled(&port.dhcp_options, version)
        && addresses(port, network, version).any(|(_, subnet)| subnet.dhcp)
}

pub fn options(client: &Client, ip: IpAddr, subnet: &Subnet, is_ipxe: bool) -> Options {
    let lease = Lease::new(&client.scope(subnet), &client.hostname(ip), &client.port.dhcp_options, is_ipxe);
    lease.options.into_iter().map(|(code, value)| (code, value.bytes())).collect()
}
