//! What a router's namespace should hold, worked out from the plan.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_host_kernel::{Error, Result};
use baryon_model::{IpNet, Mac, PortId, RouterId, device_name};
use baryon_protocol::host::{Election, Plan, Router, Wiring};
use baryon_routing::{Address, Gateway, NextHop, RouterPort, RouterView};
use serde::{Deserialize, Serialize};

use crate::ovn::Switch;
use crate::rules::Rules;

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
    pub rules: Rules,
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
        let (mut interfaces, mut outside) = (BTreeMap::new(), None);
        let mut view = RouterView { extra_routes: router.routes.clone(), ..RouterView::default() };
        for &id in &router.interfaces {
            let (port, interface) = port_and_interface(plan, id, switch)?;
            view.interfaces.extend(interface.enabled.then_some(port));
            interfaces.insert(interface_name(id), interface);
        }
        if let Some(gateway) = &router.gateway {
            let (port, mut interface) = port_and_interface(plan, gateway.port, switch)?;
            let name = gateway_name(port.id);
            let on_link = plan.networks[&port.network].subnets.iter().map(|subnet| subnet.cidr).collect();
            let gateway = Gateway { port, snat: gateway.snat, on_link };
            outside = Some(gateway.clone());
            view.gateways.extend(interface.enabled.then_some(gateway));
            interface.addresses.extend(router.floating_ips.iter().map(|it| IpNet::from(IpAddr::V4(it.ip))));
            interfaces.insert(name, interface);
        }
        let routes = routes(&view, &interfaces);
        let rules = Rules::of(&view, outside.as_ref(), &router.floating_ips);
        let (id, enabled, election) = (router.id, router.enabled, router.election.clone());
        Ok(Self { id, enabled, election, interfaces, routes, rules })
    }
}

pub fn interface_name(port: PortId) -> String {
    device_name("qr-", port)
}

pub fn gateway_name(port: PortId) -> String {
    device_name("qg-", port)
}

fn port_and_interface(
    plan: &Plan,
    id: PortId,
    switch: Option<&Switch>,
) -> Result<(RouterPort, RouterInterface)> {
    let found = plan.ports.get(&id).and_then(|port| Some((port, plan.networks.get(&port.network)?)));
    let (port, network) = found
        .ok_or_else(|| Error::Refused(format!("the plan lacks the router's port {id}, or its network")))?;
    let addresses = port.addresses.iter().filter_map(|address| {
        let subnet = network.subnets.iter().find(|subnet| subnet.id == address.subnet)?;
        Some(Address {
            ip: address.ip,
            subnet: subnet.id,
            cidr: subnet.cidr,
            gateway: subnet.gateway,
            scope: subnet.address_scope,
        })
    });
    let own = RouterPort { id, network: network.id, addresses: addresses.collect() };
    let interface = RouterInterface {
        port: id,
        mac: port.mac,
        mtu: network.mtu,
        addresses: own.cidrs().collect(),
        enabled: port.enabled,
        switch: switch.filter(|_| port.wiring == Wiring::Ovn).cloned(),
    };
    Ok((own, interface))
}

fn routes(view: &RouterView, interfaces: &BTreeMap<String, RouterInterface>) -> Routes {
    let mut table = view.routing_table();
    // The kernel has its own route to each interface's subnet, and one of ours would replace it.
    for address in interfaces.values().flat_map(|interface| &interface.addresses) {
        table.remove(&address.trunc());
    }
    let hop = |NextHop { port, via, .. }| {
        let (name, _) = interfaces.iter().find(|(_, interface)| interface.port == port)?;
        Some(Hop { interface: name.clone(), via })
    };
    table.into_iter().map(|(prefix, hops)| (prefix, hops.into_iter().filter_map(hop).collect())).collect()
}
