//! Agents, and the jobs that they do.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{
    AgentId, Capability, Chassis, Host, LinuxBridge, Meta, OvnTaps, Physnet, Routed, Routing, Segment,
    Software, Sriov, Table, Text, Timestamp,
};

/// One job on one host. A `baryon agent` that wires ports and runs routers is two of these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub id: AgentId,
    pub meta: Meta,
    pub host: Host,
    pub job: Job,
    /// Absent for a chassis, and for an agent of Neutron's.
    pub software: Option<Software>,
    pub admin_up: bool,
    /// Heartbeats are not stored: only their stopping and resuming is.
    pub alive: bool,
    /// It has said that it ends. That is mostly for a restart, so it is given work for as long as it is `alive`.
    pub stopped: bool,
    pub started_at: Timestamp,
    /// It is disabled, and its routers move to other hosts.
    #[serde(default, skip_serializing_if = "super::is_unset")]
    pub draining: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    LinuxBridge(LinuxBridge),
    Routed(Routed),
    Sriov(Sriov),
    Routing(Routing),
    /// Passes on the frames of a migrating guest's pause, at this address.
    Handover(SocketAddr),
    OvnTaps(OvnTaps),
    /// An `ovn-controller`.
    Chassis(Chassis),
}

impl Job {
    /// Each physical network that it reaches, with the device that it reaches it by.
    pub fn mappings(&self) -> Vec<(&Physnet, &Text)> {
        match self {
            Self::LinuxBridge(job) => job.interface_mappings.iter().chain(&job.bridge_mappings).collect(),
            Self::Sriov(job) => {
                let mappings = job.device_mappings.iter();
                mappings.flat_map(|(physnet, devices)| devices.iter().map(move |it| (physnet, it))).collect()
            }
            Self::Chassis(job) => job.bridge_mappings.iter().collect(),
            Self::Routed(_) | Self::Routing(_) | Self::Handover(_) | Self::OvnTaps(_) => Vec::new(),
        }
    }

    /// Whether it could bring the segment to a guest.
    pub fn reaches(&self, segment: &Segment) -> bool {
        match (self, segment) {
            (Self::LinuxBridge(_), Segment::Local) | (Self::Chassis(_), Segment::Geneve { .. }) => true,
            (Self::LinuxBridge(job), Segment::Vxlan { .. }) => job.local_ip.is_some(),
            (Self::Routed(job), Segment::Flat { physnet }) => job.physnets.contains(physnet),
            _ => self.mappings().iter().any(|(physnet, _)| segment.physnet() == Some(physnet)),
        }
    }
}

indexes!(AgentIndexes for Agent as agent {
    by_host: Host = [agent.host.clone()];
    routing: () = matches!(agent.job, Job::Routing(_)).then_some(());
    ovn_taps: () = matches!(agent.job, Job::OvnTaps(_)).then_some(());
    of_neutron: () = agent.is_neutrons().then_some(());
    chassis: () = agent.chassis().map(drop);
    gateway_chassis: () = agent.chassis().filter(|chassis| chassis.gateway).map(drop);
});

impl Agent {
    /// What an operator is told.
    pub fn is_running(&self) -> bool {
        self.alive && !self.stopped
    }

    /// Whether it was imported, and `baryon agent` has yet to take its place.
    pub fn is_neutrons(&self) -> bool {
        self.software.is_none() && self.chassis().is_none()
    }

    pub fn chassis(&self) -> Option<&Chassis> {
        if let Job::Chassis(chassis) = &self.job { Some(chassis) } else { None }
    }
}

impl Table<Agent> {
    /// What `baryon agent` on the host is. All of its jobs say the same.
    pub fn software_on(&self, host: &str) -> Option<&Software> {
        self.by_host(host.into()).find_map(|agent| agent.software.as_ref())
    }

    pub fn has_feature_on(&self, host: &str, feature: Capability) -> bool {
        self.software_on(host).is_some_and(|software| software.features.contains(&feature))
    }

    pub fn linux_bridge_on(&self, host: &str) -> Option<(&Agent, &LinuxBridge)> {
        self.by_host(host.into()).find_map(|agent| {
            if let Job::LinuxBridge(job) = &agent.job { Some((&**agent, job)) } else { None }
        })
    }

    /// Where the host's agent hands frames over, if it does and is alive.
    pub fn handover_on(&self, host: &str) -> Option<SocketAddr> {
        let mut alive = self.by_host(host.into()).filter(|agent| agent.alive);
        alive.find_map(|agent| if let Job::Handover(address) = agent.job { Some(address) } else { None })
    }

    pub fn routed_on(&self, host: &str) -> Option<(&Agent, &Routed)> {
        self.by_host(host.into())
            .find_map(|agent| if let Job::Routed(job) = &agent.job { Some((&**agent, job)) } else { None })
    }

    pub fn sriov_on(&self, host: &str) -> Option<(&Agent, &Sriov)> {
        self.by_host(host.into())
            .find_map(|agent| if let Job::Sriov(job) = &agent.job { Some((&**agent, job)) } else { None })
    }

    pub fn is_draining(&self, host: &str) -> bool {
        self.routing_on(host).is_some_and(|(agent, _)| agent.draining)
    }

    pub fn routing_on(&self, host: &str) -> Option<(&Agent, &Routing)> {
        self.by_host(host.into())
            .find_map(|agent| if let Job::Routing(job) = &agent.job { Some((&**agent, job)) } else { None })
    }
}
