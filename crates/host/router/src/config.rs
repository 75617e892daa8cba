//! What a router's namespace should hold, worked out from the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_host_kernel::{Error, Result};
use baryon_model::{IpNet, IpVersion, Mac, PortId, RouterId, device_name};
use baryon_protocol::host::{Election, Network, Plan, Port, Router, Wiring};
use serde::{Deserialize, Serialize};

use crate::nat::Nat;
use crate::ovn::Switch;

/// Stands alone, so that the elector can bring the router up with no agent and no plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RouterConfig {
    pub id: RouterId,
    pub enabled: bool,
    pub election: Option<Election>,
    /// By their names inside the namespace.
    #[serde(rename = "legs")]
    pub interfaces: BTreeMap<String, RouterInterface>,
    pub routes: Routes,
    /// Loaded on a standby too, so the elector has no use for it.
    #[serde(skip)]
    pub nat: Nat,
}

/// The router's end of the veth pair that stands for one of its ports.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RouterInterface {
    pub port: PortId,
    pub mac: Mac,
    pub mtu: u32,
    pub addresses: BTreeSet<IpNet>,
    pub enabled: bool,
    /// Present on an OVN network. On any other, the agent wires the host's end as it does a guest's tap.
    pub switch: Option<Switch>,
}

/// Traffic for a destination with several hops is spread over them.
pub type Routes = BTreeMap<IpNet, BTreeSet<Hop>>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hop {
    #[serde(rename = "leg")]
    pub interface: String,
    /// Absent if the destination is on the interface's own network.
    pub via: Option<IpAddr>,
}

impl RouterConfig {
    pub fn of(router: &Router, plan: &Plan, switch: Option<&Switch>) -> Result<Self> {
        let mut config = Self {
            id: router.id,
            enabled: router.enabled,
            election: router.election.clone(),
            interfaces: BTreeMap::new(),
            routes: Routes::new(),
            nat: Nat::default(),
        };
        for &id in &router.interfaces {
            let (port, network) = port_and_network(plan, id)?;
            config.interfaces.insert(device_name("qr-", id), RouterInterface::of(port, network, switch));
        }
        if let Some(gateway) = &router.gateway {
            let (port, network) = port_and_network(plan, gateway.port)?;
            let name = device_name("qg-", port.id);
            let mut interface = RouterInterface::of(port, network, switch);
            config.nat = Nat::of(&name, port, gateway.snat, &router.floating_ips);
            if interface.enabled {
                config.routes = external_routes(&name, port, network);
            }
            interface
                .addresses
                .extend(router.floating_ips.iter().map(|floating| IpNet::from(IpAddr::V4(floating.ip))));
            config.interfaces.insert(name, interface);
        }
        config.routes.extend(config.extra_routes(router));
        // The kernel has its own route to each interface's subnet, and one of ours would replace it.
        for address in config.interfaces.values().flat_map(|interface| &interface.addresses) {
            config.routes.remove(&address.trunc());
        }
        Ok(config)
    }

    /// A route whose next hop no enabled interface reaches is left out until one does.
    fn extra_routes(&self, router: &Router) -> Routes {
        let mut routes = Routes::new();
        for route in &router.routes {
            let reaches = |interface: &RouterInterface| {
                interface.enabled && interface.addresses.iter().any(|net| net.contains(&route.nexthop))
            };
            if let Some((name, _)) = self.interfaces.iter().find(|(_, interface)| reaches(interface)) {
                let hop = Hop { interface: name.clone(), via: Some(route.nexthop) };
                routes.entry(route.destination.trunc()).or_default().insert(hop);
            }
        }
        routes
    }
}

impl RouterInterface {
    fn of(port: &Port, network: &Network, switch: Option<&Switch>) -> Self {
        let addresses = port.addresses.iter().filter_map(|address| {
            let subnet = network.subnets.iter().find(|subnet| subnet.id == address.subnet)?;
            IpNet::new(address.ip, subnet.cidr.prefix_len()).ok()
        });
        Self {
            port: port.id,
            mac: port.mac,
            mtu: network.mtu,
            addresses: addresses.collect(),
            enabled: port.enabled,
            switch: switch.filter(|_| port.wiring == Wiring::Ovn).cloned(),
        }
    }
}

fn port_and_network(plan: &Plan, id: PortId) -> Result<(&Port, &Network)> {
    let found = plan.ports.get(&id).and_then(|port| Some((port, plan.networks.get(&port.network)?)));
    found.ok_or_else(|| Error::Refused(format!("the plan lacks the router's port {id}, or its network")))
}

/// A default route for each IP version, and the external network's other subnets: floating IPs may come from them.
fn external_routes(interface: &str, port: &Port, network: &Network) -> Routes {
    let mut routes = Routes::new();
    let hop = |via| BTreeSet::from([Hop { interface: interface.to_owned(), via }]);
    for subnet in &network.subnets {
        if !port.addresses.iter().any(|address| address.subnet == subnet.id) {
            routes.insert(subnet.cidr, hop(None));
        } else if let Some(gateway) = subnet.gateway {
            if !subnet.cidr.contains(&gateway) {
                routes.insert(gateway.into(), hop(None));
            }
            routes.entry(everywhere(gateway)).or_insert_with(|| hop(Some(gateway)));
        }
    }
    routes
}

fn everywhere(like: IpAddr) -> IpNet {
    IpNet::new_assert(IpVersion::of(like).unspecified(), 0)
}
