//! The routed back end. No tap is in a bridge: the host is each guest's first hop, and has a route to every guest.
//!
//! A guest believes in its subnet and gateway, and the host answers for every address in it with one MAC.

mod departed;
mod table;
mod tap;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd};

use baryon_host_dataplane::{DataPlane, Outcomes};
use baryon_host_firewall::{Firewall, Protection, Switch};
use baryon_host_kernel::{Hop, Kernel, Link, LinkMonitor, Result, Setting, sysctl};
use baryon_model::{PortId, WiringState};
use baryon_protocol::host::{Plan, Port, Wiring};
use ipnet::IpNet;
use tracing::warn;

use crate::departed::Departed;

pub struct Routes {
    uplinks: BTreeSet<String>,
    local_ips: Vec<IpAddr>,
    kernel: Kernel,
    monitor: LinkMonitor,
    firewall: Firewall,
    /// What each tap in service was last set up for.
    prepared: BTreeMap<PortId, tap::TapConfig>,
    departed: Departed,
    /// Absent if what the kernel has is unknown.
    routes: Option<BTreeMap<IpNet, Hop>>,
}

impl Routes {
    /// Changes nothing yet.
    pub fn open(settings: &baryon_config::Routed) -> Result<Self> {
        let kernel = Kernel::open()?;
        Ok(Self {
            uplinks: settings.interfaces.iter().map(|device| device.0.to_string()).collect(),
            local_ips: settings.local_ips.clone(),
            monitor: LinkMonitor::open(&kernel)?,
            firewall: Firewall::open_routed()?,
            kernel,
            prepared: BTreeMap::new(),
            departed: Departed::default(),
            routes: None,
        })
    }

    fn wire(&mut self, plan: &Plan, port: &Port) -> Result<u32, String> {
        let (name, before) = (port.id.tap_name(), self.prepared.remove(&port.id));
        let link =
            self.monitor.links().get(&name).ok_or_else(|| format!("{name} does not exist on this host"))?;
        let protection = self.firewall.protection(port.id);
        let refusal = match protection {
            Protection::Missing(reason) => Some(reason.as_str()),
            Protection::Loading if !(link.up && tap::is_routed(link)) => Some(Protection::LOADING),
            _ => (!port.enabled).then_some(WiringState::DISABLED),
        };
        if let Some(reason) = refusal {
            self.lower(link);
            return Err(reason.into());
        }
        let config = tap::TapConfig::new(plan, port, link);
        if before.as_ref() != Some(&config) || !config.matches(link) {
            tap::prepare(&self.kernel, link, &config).map_err(|error| error.to_string())?;
        }
        self.prepared.insert(port.id, config);
        if let Protection::Outdated(reason) = protection { Err(reason.clone()) } else { Ok(link.index) }
    }

    fn lower(&self, tap: &Link) {
        let lowered = self.kernel.set_link(tap, tap.up.then_some(Setting::Up(false)));
        lowered.unwrap_or_else(|error| warn!("{error}"));
    }

    /// Leaves alone a route that is one of the `turned`. Returns those that the kernel refused.
    fn install(
        &mut self,
        wanted: BTreeMap<IpNet, Hop>,
        turned: &BTreeMap<IpNet, Hop>,
    ) -> Result<BTreeMap<IpNet, String>> {
        let mut actual = match self.routes.take() {
            Some(known) => known,
            None => {
                let set = |link: &str, key, value| sysctl::set(&format!("net/ipv4/conf/{link}/{key}"), value);
                for uplink in &self.uplinks {
                    set(uplink, "forwarding", "1")?;
                    // A redirect outlives the guest's stay on the host that it names. Either switch would allow one.
                    set(uplink, "send_redirects", "0")?;
                    set("all", "send_redirects", "0")?;
                }
                self.kernel.own_routes()?
            }
        };
        let mut failures = BTreeMap::new();
        for (destination, hop) in actual.extract_if(.., |destination, _| !wanted.contains_key(destination)) {
            self.kernel.delete_own_route(destination, hop)?;
        }
        for (destination, hop) in wanted {
            if actual.get(&destination).is_none_or(|it| *it != hop && turned.get(&destination) != Some(it)) {
                match self.kernel.set_own_route(destination, hop) {
                    Ok(()) => drop(actual.insert(destination, hop)),
                    Err(error) => drop(failures.insert(destination, error.to_string())),
                }
            }
        }
        // A handover changes routes behind this thread's back.
        self.routes = turned.is_empty().then_some(actual);
        Ok(failures)
    }
}

impl DataPlane for Routes {
    fn events(&self) -> Vec<BorrowedFd<'_>> {
        self.firewall.events().into_iter().chain([self.monitor.as_fd()]).collect()
    }

    fn catch_up(&mut self, afresh: bool) -> bool {
        // A link that goes down takes its routes along, and the kernel does not say so.
        if self.monitor.catch_up(&self.kernel).unwrap_or(true) || afresh {
            self.routes = None;
        }
        if afresh {
            self.prepared.clear();
        }
        self.firewall.detect_damage()
    }

    fn converge(&mut self, plan: &Plan, changed: bool) -> Outcomes {
        let ports: Vec<&Port> =
            plan.ports.values().filter(|it| matches!(it.wiring, Wiring::Routed { .. })).collect();
        let names: BTreeSet<String> = ports.iter().map(|port| port.id.tap_name()).collect();
        // A tap goes down before its rules go: without them it would lead to the host and all that it routes.
        let strays =
            self.monitor.links().iter().filter(|link| tap::is_routed(link) && !names.contains(&link.name));
        strays.for_each(|stray| self.lower(stray));
        self.prepared.retain(|id, _| names.contains(&id.tap_name()));
        // To the firewall, the host is one switch with taps and uplinks.
        let uplinks = self.uplinks.iter().map(String::as_str).collect();
        let host = Switch { name: "", sealed: false, uplinks, tunnelled: false, ports: ports.clone() };
        self.firewall.converge(plan, &[host], changed);
        let mut outcomes: Outcomes = ports.iter().map(|port| (port.id, self.wire(plan, port))).collect();

        let taps: BTreeMap<_, _> = self.prepared.iter().map(|(port, config)| (*port, config.index)).collect();
        let moves = taps.iter().flat_map(|(port, &index)| table::moves(&plan.ports[port], index));
        self.departed.follow(plan);
        let turned = self
            .departed
            .leaving()
            .chain(moves.map(|(destination, _, other)| (destination, other)))
            .collect();
        let wanted =
            BTreeMap::from_iter(self.departed.gone().chain(table::wanted(plan, &taps, &self.local_ips)));
        let failures = self.install(wanted.clone(), &turned);
        for (port, index) in taps {
            let failure = match &failures {
                Ok(failures) => table::route_error(&plan.ports[&port], index, &wanted, failures),
                Err(error) => Some(error.to_string()),
            };
            outcomes.extend(failure.map(|reason| (port, Err(reason))));
        }
        if let Some(first) = failures.iter().flat_map(BTreeMap::values).next().filter(|_| changed) {
            warn!("{first}: is each host's [routed] local_ips on a link of this host?");
        }
        outcomes
    }

    fn is_loading(&self, port: PortId) -> bool {
        *self.firewall.protection(port) == Protection::Loading
    }

    fn zone_of(&self, _: PortId) -> Option<u16> {
        Some(0)
    }

    fn has_more_to_do(&mut self) -> bool {
        self.firewall.may_be_damaged()
    }
}
