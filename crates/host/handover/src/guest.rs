//! What a handover's thread knows of its guest.

use std::net::IpAddr;

use baryon_host_kernel::{Hop, Kernel, Result};
use baryon_model::{Mac, PortId};
use baryon_protocol::host::{Plan, Port};

use crate::connections::{Tracked, Zones};

pub struct Guest {
    pub port: PortId,
    /// The port's and its subports'.
    pub macs: Vec<Mac>,
    /// Those that Linux bridges carry.
    pub subports: Vec<(PortId, Mac)>,
    pub tracked: Tracked,
    /// Each address of a routed guest, with that of the other host.
    routes: Vec<(IpAddr, IpAddr)>,
}

impl Guest {
    pub fn new(plan: &Plan, port: &Port, zones: Zones) -> Self {
        let all = Vec::from_iter(plan.subports_of(port.id).chain([port]));
        let bridged = plan.subports_of(port.id).filter(|subport| subport.wiring.is_on_tap());
        Self {
            port: port.id,
            macs: all.iter().map(|it| it.mac).collect(),
            subports: bridged.map(|subport| (subport.id, subport.mac)).collect(),
            tracked: Tracked::new(&all, zones),
            routes: port.routes_to_other_host().collect(),
        }
    }

    /// At the destination, once a routed guest is there.
    pub fn route_to_tap(&self, kernel: &Kernel, tap: u32) -> Result<()> {
        self.routes.iter().try_for_each(|&(ip, _)| kernel.set_own_route(ip.into(), Hop::Link(tap)))
    }

    /// At the source, likewise. Other hosts send its packets here until the server tells them better.
    pub fn route_onward(&self, kernel: &Kernel) -> Result<()> {
        self.routes.iter().try_for_each(|&(ip, host)| kernel.set_own_route(ip.into(), Hop::Via(host)))
    }
}
