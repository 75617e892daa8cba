//! A cloud on its way from Linux bridges to OVN, while it has hosts of both kinds.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::driver::{LINUX_BRIDGE, OVN};
use crate::{
    Agent, Chassis, Host, Job, Network, NetworkId, Port, Provider, Router, Segment, Snapshot, Table, Text,
    VlanTag, Vni,
};

/// The physical network by which a chassis reaches the overlays that it joins to OVN's.
pub const OVERLAY_PHYSNET: &str = "baryon-overlay";

/// The job of an agent that plugs taps into OVN's integration bridge.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OvnTaps {
    /// Its end of the Linux bridges' tunnels, if it can be an [`OverlayGateway`].
    pub local_ip: Option<IpAddr>,
}

/// The OVN host that passes a network's frames between the Linux bridges' VXLAN and OVN's own tunnels.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OverlayGateway {
    pub host: Host,
    pub chassis: Text,
    /// Tells the network from others on that host's bridge for [`OVERLAY_PHYSNET`].
    pub tag: VlanTag,
}

/// Which kind of host has a port.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shore {
    /// Or none yet.
    Ovn,
    LinuxBridge,
    /// It migrates from one kind to the other, and only its own frames say where it is.
    Both,
}

impl Port {
    pub fn shore(&self) -> Shore {
        let is_on = |driver| self.bindings().any(|binding| binding.is_carried_by(driver));
        match (is_on(LINUX_BRIDGE), is_on(OVN) || self.vacated.is_some()) {
            (false, _) => Shore::Ovn,
            (true, false) => Shore::LinuxBridge,
            (true, true) => Shore::Both,
        }
    }
}

impl Network {
    /// Of its VXLAN segment, unless a physical one joins its hosts.
    pub fn overlay_vni(&self) -> Option<Vni> {
        if let [Segment::Vxlan { vni }] = self.segments[..] { Some(vni) } else { None }
    }
}

impl Router {
    /// The one that runs it, and the one that is about to.
    pub fn providers(&self) -> impl Iterator<Item = &Provider> {
        std::iter::once(&self.provider).chain(&self.moving_to)
    }

    /// Between two providers it runs under both for a moment.
    pub fn has_hosts(&self) -> bool {
        self.provider == Provider::Linux || self.moving_to.is_some()
    }
}

impl Table<Agent> {
    pub fn ovn_taps_on(&self, host: &str) -> Option<(&Agent, &OvnTaps)> {
        self.by_host(host.into())
            .find_map(|agent| if let Job::OvnTaps(job) = &agent.job { Some((&**agent, job)) } else { None })
    }

    pub fn live_chassis_on(&self, host: &str) -> Option<&Chassis> {
        self.by_host(host.into()).filter(|agent| agent.alive).find_map(|agent| agent.chassis())
    }
}

impl Snapshot {
    /// Whether this driver carries one of a VXLAN network's ports. OVN's routers count.
    pub fn has_tunnelled_ports(&self, network: NetworkId, driver: &str) -> bool {
        let mut routers =
            self.routers.all_of(self.ports.routing_on(network).filter_map(|port| port.router()));
        self.ports.index.tunnelled_by.contains((network, driver.into()))
            || driver == OVN && routers.any(|router| router.provider == Provider::Ovn)
    }

    pub fn needs_overlay_gateway(&self, network: &Network) -> bool {
        network.overlay_vni().is_some()
            && [LINUX_BRIDGE, OVN].iter().all(|it| self.has_tunnelled_ports(network.id, it))
    }

    /// The host's chassis, if it could pass frames as an overlay gateway. That takes no running agent.
    pub fn overlay_chassis_on(&self, host: &str) -> Option<&Chassis> {
        self.agents.ovn_taps_on(host)?.1.local_ip?;
        self.agents
            .live_chassis_on(host)
            .filter(|chassis| chassis.bridge_mappings.contains_key(OVERLAY_PHYSNET))
    }

    /// Where Linux bridges send the frames for a network's ports on OVN.
    pub fn overlay_gateway_ip(&self, network: NetworkId) -> Option<IpAddr> {
        self.agents.ovn_taps_on(&self.networks.get(network)?.overlay_gateway.as_ref()?.host)?.1.local_ip
    }

    /// Whether the two kinds of host should reach each other on this network, and cannot.
    pub fn is_split(&self, network: &Network) -> bool {
        let works = |gateway: &OverlayGateway| self.overlay_chassis_on(&gateway.host).is_some();
        self.needs_overlay_gateway(network) && !network.overlay_gateway.as_ref().is_some_and(works)
    }
}
