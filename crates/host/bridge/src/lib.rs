//! The Linux bridge back end: a bridge for each network, with an uplink and the ports' taps behind a firewall.
//!
//! [`layout`] and [`diff`] are pure, and [`devices`] does what they say. Comparing the whole layout with the
//! links is cheap, because both are in memory. The kernel is asked only for what differs.

mod arp;
mod devices;
mod diff;
mod layout;
mod ownership;
#[cfg(test)]
mod testing;

pub use layout::Fabric;
pub use ownership::{adopt_vlans, disown_tunnels};

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use baryon_host_dataplane::{DataPlane, Outcomes};
use baryon_host_firewall::{Firewall, Protection, Zones};
use baryon_host_kernel::{Link, Result, Setting, Vlan};
use baryon_model::{PortId, WiringState};
use baryon_protocol::host::{Plan, Trunked};
use tracing::warn;

use crate::arp::ArpResponder;
use crate::devices::Devices;
use crate::diff::Step;
use crate::layout::{Bridge, Layout, Manager, Tap};

/// How long a hypervisor has to join a new tap itself. The agent then does it.
const JOIN_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Bridges {
    fabric: Fabric,
    devices: Devices,
    firewall: Firewall,
    arp: ArpResponder,
    layout: Layout,
    /// Until when each such tap may wait, by its index. Absent once that time has passed.
    joining: BTreeMap<u32, Option<Instant>>,
}

impl Bridges {
    /// Changes nothing yet.
    pub fn open(fabric: Fabric, inherited: Zones) -> Result<Self> {
        let (layout, joining) = Default::default();
        let (devices, firewall, arp) = (Devices::open()?, Firewall::open(inherited)?, ArpResponder::open()?);
        Ok(Self { fabric, devices, firewall, arp, layout, joining })
    }
}

impl DataPlane for Bridges {
    fn events(&self) -> Vec<BorrowedFd<'_>> {
        self.firewall.events().into_iter().chain([self.devices.as_fd()]).collect()
    }

    fn deadline(&self) -> Option<Instant> {
        self.joining.values().flatten().min().copied()
    }

    fn catch_up(&mut self, afresh: bool) -> bool {
        let read = if afresh { self.devices.reload() } else { self.devices.catch_up() };
        read.unwrap_or_else(|error| warn!("{error}"));
        if afresh {
            self.arp.mark_for_resync();
        }
        self.firewall.detect_damage()
    }

    fn converge(&mut self, plan: &Plan, changed: bool) -> Outcomes {
        // A router that is built has made its taps by now.
        self.devices.catch_up().unwrap_or_else(|error| warn!("{error}"));
        let layout = Layout::new(plan, &self.fabric, self.devices.links());
        // A tap leaves its bridge before its rules go, and joins after they have come.
        self.release_strays(plan, &layout);
        self.firewall.converge(plan, &layout.switches(plan), changed || layout != self.layout);
        self.note_joining(&layout);
        let mut outcomes = Outcomes::new();
        let mut subports = Vec::new();
        for bridge in layout.bridges.values() {
            let home = self.build(bridge);
            for (name, tap) in &bridge.taps {
                match tap.trunked {
                    None => drop(outcomes.insert(tap.port, self.wire(name, tap, bridge.mtu, &home))),
                    Some(trunked) => subports.push((name, tap, trunked, bridge.mtu, home.clone())),
                }
            }
        }
        // A VLAN device can have its MTU and come up only after its parent.
        for (name, tap, trunked, mtu, home) in subports {
            let parent = outcomes.get(&trunked.parent).ok_or("its trunk's parent is on no Linux bridge here");
            let outcome = parent.map_err(String::from).and_then(|parent| {
                let own =
                    self.add_subport(name, tap, trunked).and_then(|()| self.wire(name, tap, mtu, &home));
                let parent =
                    parent.as_ref().map_err(|reason| format!("its trunk's parent is down: {reason}"));
                parent.and(own)
            });
            outcomes.insert(tap.port, outcome);
        }
        for (port, reason) in &layout.refused {
            let name = port.tap_name();
            if !layout.bridges.values().any(|bridge| bridge.taps.contains_key(&name)) {
                self.detach(&name);
            }
            outcomes.insert(*port, Err(reason.clone()));
        }
        self.arp.converge(plan, &layout, self.devices.links(), self.fabric.arp_responder, changed);
        self.layout = layout;
        outcomes
    }

    fn is_loading(&self, port: PortId) -> bool {
        *self.firewall.protection(port) == Protection::Loading
    }

    fn zone_of(&self, port: PortId) -> Option<u16> {
        let name = port.tap_name();
        let home =
            self.layout.bridges.values().find(|it| it.taps.get(&name).is_some_and(|tap| tap.filtered))?;
        self.firewall.zone_of(&home.name)
    }

    fn has_more_to_do(&mut self) -> bool {
        // The last pass may have read events that it has not acted on.
        self.remove_one_unused()
            || self.devices.changed
            || self.arp.has_more_to_do()
            || self.firewall.may_be_damaged()
    }
}

impl Bridges {
    /// Removes one device that no port needs. That is slow, so the caller gets to do other work between.
    fn remove_one_unused(&mut self) -> bool {
        let unused = diff::unused(&self.layout, self.devices.links());
        let names: Vec<String> = unused.into_iter().map(|link| link.name.clone()).collect();
        names.iter().any(|name| {
            self.devices.apply(name, vec![Step::Delete]).inspect_err(|error| warn!("{error}")).is_ok()
        })
    }

    fn release_strays(&mut self, plan: &Plan, layout: &Layout) {
        let strays: Vec<Link> = diff::strays(layout, self.devices.links()).into_iter().cloned().collect();
        for stray in strays {
            let mut steps = diff::detach(&stray, self.devices.links());
            if plan.ports.keys().any(|port| port.tap_name() == stray.name) {
                // It is on its way to another bridge, or to OVN.
                steps.retain(|step| *step != Step::Set(Setting::Up(false)));
            }
            self.devices.apply(&stray.name, steps).unwrap_or_else(|error| warn!("{error}"));
        }
    }

    /// libvirt makes a tap, joins it and then raises it.
    fn note_joining(&mut self, layout: &Layout) {
        let taps =
            layout.bridges.values().flat_map(|bridge| &bridge.taps).filter(|(_, tap)| tap.joins_itself);
        let links = taps.filter_map(|(name, _)| self.devices.links().get(name));
        let now = Instant::now();
        let until = |link: &Link| self.joining.get(&link.index).copied().unwrap_or(Some(now + JOIN_TIMEOUT));
        let new = links.filter(|link| !link.up && link.controller.is_none());
        self.joining = new.map(|link| (link.index, until(link).filter(|&until| until > now))).collect();
    }

    /// Makes the bridge and its uplink, once a tap needs them, and returns the bridge's link.
    fn build(&mut self, bridge: &Bridge) -> Result<Link, String> {
        if !diff::is_needed(bridge, self.devices.links()) {
            return Err("no tap needs the bridge".into());
        }
        let netfilter = bridge.taps.values().any(|tap| tap.filtered) && self.firewall.needs_netfilter();
        let steps = diff::bridge(bridge, netfilter, self.devices.links())?;
        self.devices.apply(&bridge.name, steps)?;
        let home = self.devices.links().get(&bridge.name).cloned();
        let home = home.ok_or_else(|| format!("{} is gone", bridge.name))?;
        if let (Some(uplink), Manager::Agent) = (&bridge.uplink, &bridge.manager) {
            let steps = diff::uplink(uplink, bridge.mtu, &home, self.devices.links(), &self.devices.peers)?;
            self.devices.apply(&uplink.name, steps)?;
        }
        Ok(home)
    }

    /// Succeeds if the subport has a device that can be wired.
    fn add_subport(&mut self, name: &str, tap: &Tap, Trunked { parent, tag }: Trunked) -> Result<(), String> {
        if !tap.enabled {
            // Lowering it would not do: the kernel raises a VLAN device together with its parent.
            self.detach(name);
            return Err(WiringState::DISABLED.into());
        }
        let links = self.devices.links();
        let parent =
            links.get(&parent.tap_name()).filter(|link| link.up).ok_or("its trunk's parent is down")?;
        let changes = diff::subport(name, Vlan { parent: parent.index, tag: tag.get(), qinq: false }, links)?;
        changes.into_iter().try_for_each(|(link, steps)| self.devices.apply(&link, steps))
    }

    fn wire(&mut self, name: &str, tap: &Tap, mtu: u32, home: &Result<Link, String>) -> Result<u32, String> {
        // A port that has left its trunk waits for its old device to go.
        let link =
            self.devices.links().get(name).filter(|link| tap.trunked.is_some() || !diff::is_subport(link));
        let link = link.ok_or_else(|| format!("{name} does not exist on this host"))?;
        if self.joining.get(&link.index).is_some_and(Option::is_some) {
            return Err(format!("the hypervisor has yet to put {name} into its bridge"));
        }
        let (index, in_service) = (link.index, link.controller.is_some() && tap.enabled);
        let (reason, may_stay) = match (self.firewall.protection(tap.port), home) {
            (Protection::Missing(reason), _) => (reason.clone(), false),
            (Protection::Loading, _) if in_service => return Ok(index),
            (Protection::Loading, _) => (Protection::LOADING.into(), false),
            (Protection::Outdated(reason), _) => (reason.clone(), in_service),
            (Protection::Current, Err(reason)) => (reason.clone(), in_service),
            (Protection::Current, Ok(home)) => {
                let steps = diff::tap(tap, link, mtu, home, self.devices.links());
                match self.devices.apply(name, steps) {
                    Ok(()) if tap.enabled => return Ok(index),
                    Ok(()) => return Err(WiringState::DISABLED.into()),
                    Err(reason) => (reason, in_service),
                }
            }
        };
        // What still works of a running guest's path is left to work.
        if !may_stay {
            self.detach(name);
        }
        Err(reason)
    }

    fn detach(&mut self, tap: &str) {
        let links = self.devices.links();
        let steps = links.get(tap).map(|link| diff::detach(link, links)).unwrap_or_default();
        self.devices.apply(tap, steps).unwrap_or_else(|error| warn!("{error}"));
    }
}
