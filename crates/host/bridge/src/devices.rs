//! Carries out steps, and keeps the picture of the host's links current.

use std::os::fd::{AsFd, BorrowedFd};

use baryon_host_kernel::{Error, Kernel, Link, LinkMonitor, Links, Result, Setting, sysctl};

use crate::diff::{Peers, Step};

pub struct Devices {
    kernel: Kernel,
    monitor: LinkMonitor,
    pub peers: Peers,
    /// Whether events were read since the last [`catch_up`](Self::catch_up).
    pub changed: bool,
}

impl Devices {
    pub fn open() -> Result<Self> {
        let kernel = Kernel::open()?;
        let (monitor, peers) = (LinkMonitor::open(&kernel)?, kernel.flood_peers()?);
        Ok(Self { kernel, monitor, peers, changed: false })
    }

    pub fn links(&self) -> &Links {
        self.monitor.links()
    }

    pub fn catch_up(&mut self) -> Result<()> {
        self.changed = false;
        self.monitor.catch_up(&self.kernel).map(drop)
    }

    pub fn reload(&mut self) -> Result<()> {
        self.peers = self.kernel.flood_peers()?;
        self.monitor.reload(&self.kernel)
    }

    /// Takes the steps for one link, up to the first that fails. The error is the reason for a port to be down.
    pub fn apply(&mut self, name: &str, steps: Vec<Step>) -> Result<(), String> {
        if steps.is_empty() {
            return Ok(());
        }
        tracing::debug!(link = name, ?steps);
        let mut link = self.links().get(name).cloned();
        let outcome: Result<()> = steps.into_iter().try_for_each(|step| {
            link = self.take(name, link.take(), step)?;
            Ok(())
        });
        let refreshed = self.monitor.refresh(&self.kernel, name).map(|changed| self.changed |= changed);
        refreshed.and(outcome).map_err(|error| error.to_string())
    }

    fn take(&mut self, name: &str, link: Option<Link>, step: Step) -> Result<Option<Link>> {
        let kernel = &self.kernel;
        let existing = || link.as_ref().ok_or_else(|| Error::Refused(format!("{name} is gone")));
        match step {
            Step::AddBridge => return kernel.add_bridge(name).map(Some),
            Step::AddVlan(vlan) => return kernel.add_vlan(name, vlan).map(Some),
            Step::AddVxlan { vni, local, port, ttl } => {
                return kernel.add_vxlan(name, vni, local, port, ttl).map(Some);
            }
            Step::Delete => return kernel.delete_link(existing()?).map(|()| None),
            // A tap that its hypervisor has just removed is as far out of service as it can be.
            Step::Set(undo @ (Setting::Up(false) | Setting::Controller(None))) => {
                let undone = kernel.set_link(existing()?, [undo]);
                undone.or_else(|error| if error.is_absent() { Ok(()) } else { Err(error) })?;
            }
            Step::Set(setting) => kernel.set_link(existing()?, [setting])?,
            Step::DisableIpv6 => sysctl::disable_ipv6(name)?,
            Step::ForgetFixedDestinations => kernel.forget_fixed_destinations(existing()?)?,
            Step::AddPeer(peer) => {
                kernel.add_flood_peer(existing()?, peer)?;
                self.peers.entry(existing()?.index).or_default().insert(peer);
            }
            Step::RemovePeer(peer) => {
                kernel.delete_flood_peer(existing()?, peer)?;
                self.peers.entry(existing()?.index).or_default().remove(&peer);
            }
        }
        Ok(link)
    }
}

impl AsFd for Devices {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.monitor.as_fd()
    }
}
