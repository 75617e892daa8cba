//! Watches this host's links to its routers' external networks, on standbys too.
//!
//! A switch can stop forwarding and keep the carrier up. So the host asks each network's gateway by ARP, as a bond's
//! ARP monitor does: once for all of its routers there, from the physical device itself, and with no address of its own.

mod probe;
mod verdict;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use baryon_host_kernel::{Kernel, LinkMonitor, Result};
use baryon_model::{NetworkId, PortId, Segment};
use baryon_protocol::host::{Plan, Router, Wiring};
use serde::{Deserialize, Serialize};
use tracing::warn;

use self::probe::Probe;
use crate::election::LinkState;
use crate::ovn::Switch;

/// How a router's gateway port reaches the outside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExternalLink {
    pub network: NetworkId,
    pub port: PortId,
    /// A flat or VLAN one.
    pub segment: Segment,
    /// Present on an OVN network.
    pub switch: Option<Switch>,
    /// Without one, only the carrier is watched.
    pub next_hop: Option<Ipv4Addr>,
}

/// What the routers that share a probe have in common.
type Key = (NetworkId, Option<Ipv4Addr>);

impl ExternalLink {
    /// Absent unless the gateway is on a physical network.
    pub fn of(router: &Router, plan: &Plan, switch: Option<&Switch>) -> Option<Self> {
        let gateway = router.gateway.as_ref()?;
        let port = plan.ports.get(&gateway.port)?;
        let (segment, switch) = match &port.wiring {
            Wiring::LinuxBridge { segment } => (segment.clone(), None),
            _ => (gateway.segment.clone()?, switch.cloned()),
        };
        let subnets = plan.networks.get(&port.network)?.subnets.iter();
        let mut own =
            subnets.filter(|subnet| port.addresses.iter().any(|address| address.subnet == subnet.id));
        let next_hop =
            own.find_map(|subnet| if let Some(IpAddr::V4(ip)) = subnet.gateway { Some(ip) } else { None });
        let is_physical = segment.physnet().is_some();
        is_physical.then_some(Self { network: port.network, port: port.id, segment, switch, next_hop })
    }

    fn key(&self) -> Key {
        (self.network, self.next_hop)
    }
}

pub struct ExternalLinks {
    wanted: Sender<BTreeMap<Key, ExternalLink>>,
    changes: Receiver<(Key, LinkState)>,
    states: BTreeMap<Key, LinkState>,
}

impl ExternalLinks {
    /// A link that answers no probe for four `interval`s is lost.
    pub fn start(interval: Duration) -> Self {
        let ((wanted, orders), (news, changes)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            watch(interval, &orders, &news)
                .unwrap_or_else(|error| warn!("no external link is watched: {error}"))
        });
        Self { wanted, changes, states: BTreeMap::new() }
    }

    pub fn set<'a>(&mut self, links: impl Iterator<Item = &'a ExternalLink>) {
        let wanted = BTreeMap::from_iter(links.map(|link| (link.key(), link.clone())));
        self.states.retain(|key, _| wanted.contains_key(key));
        let _ = self.wanted.send(wanted);
    }

    pub fn catch_up(&mut self) {
        self.states.extend(self.changes.try_iter());
    }

    pub fn state_of(&self, link: &ExternalLink) -> LinkState {
        self.states.get(&link.key()).copied().unwrap_or_default()
    }
}

fn watch(
    interval: Duration,
    orders: &Receiver<BTreeMap<Key, ExternalLink>>,
    news: &Sender<(Key, LinkState)>,
) -> Result<()> {
    let kernel = Kernel::open()?;
    let (mut monitor, mut wanted, mut probes) =
        (LinkMonitor::open(&kernel)?, BTreeMap::new(), BTreeMap::new());
    loop {
        for newer in orders.try_iter() {
            probes.retain(|key, _| newer.contains_key(key));
            wanted = newer;
        }
        if let Err(error) = monitor.catch_up(&kernel) {
            warn!("{error}");
        }
        for (&key, link) in &wanted {
            if let Some(state) = Probe::round(probes.entry(key).or_default(), link, monitor.links()) {
                let _ = news.send((key, state));
            }
        }
        thread::sleep(interval);
    }
}
