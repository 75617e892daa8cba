//! Removes what Neutron's agents have left on this host, each part once Baryon's own is at work.
//!
//! Routers are not here: the server says when each may go, and its builder then finds Neutron's namespace.

use std::collections::BTreeSet;

use baryon_config::{AgentSettings, Backend};
use baryon_host_firewall::Zones;
use baryon_host_kernel::{Error, Job, Result, Waker};
use baryon_host_neutron::firewall::Rules;
use baryon_host_neutron::namespaces::Service;
use baryon_host_neutron::{processes, shaping};
use baryon_host_ovs::IntegrationBridge;
use baryon_model::PortId;
use baryon_protocol::host::Plan;
use tracing::{info, warn};

pub struct Takeover {
    /// Present on a host of OVN.
    switch: Option<IntegrationBridge>,
    /// The bridges' connections are in these.
    pub zones: Zones,
    waker: Waker,
    job: Option<Job<Result<Left>>>,
    left: Left,
    /// What the last job was given.
    taps: Option<Taps>,
    complaint: String,
}

#[derive(Clone, Copy)]
struct Left {
    firewall: bool,
    namespaces: bool,
}

#[derive(Clone, PartialEq)]
struct Taps {
    planned: BTreeSet<String>,
    /// Those that are wired behind their firewall.
    protected: BTreeSet<String>,
    /// Those with a QoS policy.
    shaped: BTreeSet<String>,
}

impl Takeover {
    pub fn open(settings: &AgentSettings, waker: Waker) -> Result<Self> {
        if let Some(agent) = processes::running_agent() {
            return Err(Error::Refused(format!(
                "{agent} runs on this host, and would undo the takeover: stop it"
            )));
        }
        let is_ovn = settings.agent.backend == Backend::Ovn;
        Ok(Self {
            switch: is_ovn.then(|| switch(settings)).transpose()?,
            zones: if is_ovn { Zones::new() } else { Rules::read()?.zones() },
            waker,
            job: None,
            left: Left { firewall: !is_ovn, namespaces: true },
            taps: None,
            complaint: String::new(),
        })
    }

    /// Works in the background. What could not be removed gets another try when the taps change, or with `retry`.
    pub fn converge(&mut self, plan: &Plan, protected: impl Iterator<Item = PortId>, retry: bool) {
        if let Some(job) = self.job.take_if(|job| job.is_done()) {
            self.take(job.join());
        }
        if self.job.is_some() || !(self.left.firewall || self.left.namespaces) {
            return;
        }
        let protected = BTreeSet::from_iter(protected);
        let shaped = protected.iter().filter(|port| !plan.ports[port].qos.is_empty());
        let taps = Taps {
            planned: plan.ports.keys().map(|port| port.tap_name()).collect(),
            shaped: shaped.map(|port| port.tap_name()).collect(),
            protected: protected.iter().map(|port| port.tap_name()).collect(),
        };
        if self.taps.replace(taps.clone()).as_ref() != Some(&taps) || retry {
            let (left, switch) = (self.left, self.switch.clone());
            self.job = Some(self.waker.spawn(move || remove(left, &taps, switch.as_ref())));
        }
    }

    fn take(&mut self, outcome: Result<Left>) {
        match outcome {
            Ok(left) => {
                if std::mem::replace(&mut self.left, left).firewall {
                    info!("Neutron's firewall is gone");
                }
                if !left.namespaces {
                    info!("none of Neutron's DHCP servers and metadata proxies is left");
                }
            }
            Err(error) if error.to_string() == self.complaint => {}
            Err(error) => {
                self.complaint = error.to_string();
                warn!("Neutron's rules or namespaces stay for now: {error}");
            }
        }
    }
}

/// With the devices that the guests' services have on it.
pub fn switch(AgentSettings { ovs, .. }: &AgentSettings) -> Result<IntegrationBridge> {
    IntegrationBridge::new(&ovs.ovsdb_connection, &ovs.integration_bridge, "metadata")
}

fn remove(left: Left, taps: &Taps, switch: Option<&IntegrationBridge>) -> Result<Left> {
    let mut namespaces = false;
    // A DHCP server's port leaves the plan when no host needs it any more.
    for server in Service::dhcp_servers()? {
        if server.taps()?.iter().any(|tap| taps.planned.contains(tap)) {
            namespaces = true;
        } else {
            server.remove()?;
        }
    }
    if let Some(switch) = switch {
        for proxy in Service::metadata_proxies()? {
            proxy.taps()?.iter().try_for_each(|tap| switch.unplug(tap))?;
            proxy.remove()?;
        }
    }
    if left.firewall {
        baryon_host_bridge::adopt_vlans()?;
        Rules::read()?.remove(&taps.protected)?;
        taps.shaped.iter().try_for_each(|tap| shaping::remove_from_tap(tap))?;
    }
    Ok(Left { firewall: false, namespaces })
}
