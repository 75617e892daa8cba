//! Port security and security groups, judged by the packets that arrive.

mod connections;
pub mod model;
pub mod spoofing;

use baryon_lab::{Api, Cloud, Guest, Resource};
use serde_json::{Value, json};

use crate::wire::Wire;

/// Guests on one dual-stack network whose kernels stay silent: they have no addresses, only a test's frames.
pub struct Bench {
    api: Api,
    guests: Vec<(Guest, Wire)>,
}

impl Bench {
    /// One guest for each of these hosts.
    pub fn new(cloud: &Cloud, hosts: &[usize]) -> Self {
        Self::on(cloud, hosts, &cloud.api.network("bench"), None)
    }

    /// The guests put all their frames into this VLAN.
    pub fn on(cloud: &Cloud, hosts: &[usize], network: &Resource, vlan: Option<u16>) -> Self {
        for cidr in ["10.0.0.0/24", "fd00::/64"] {
            cloud.api.subnet_with(network, cidr, json!({"enable_dhcp": false}));
        }
        let guest = |&host: &usize| {
            let guest = cloud.plug(host, &cloud.api.port(network));
            guest.sysctl("ipv6/conf/eth0/disable_ipv6", "1");
            cloud.api.await_active(&guest.port);
            let mut wire = Wire::on(&guest, "eth0");
            wire.vlan = vlan;
            (guest, wire)
        };
        Self { api: cloud.api.clone(), guests: hosts.iter().map(guest).collect() }
    }

    fn port(&self, guest: usize) -> &Resource {
        &self.guests[guest].0.port
    }

    fn wire(&self, guest: usize) -> &Wire {
        &self.guests[guest].1
    }

    fn update(&self, guest: usize, attributes: Value) {
        self.api.update("ports", self.port(guest).id(), attributes);
    }
}
