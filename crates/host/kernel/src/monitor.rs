//! A copy of a namespace's links and addresses, kept current by the kernel's events.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, BorrowedFd};

use ipnet::IpNet;

use crate::address::Address;
use crate::error::{Context, Result};
use crate::link::Link;
use crate::netlink::{Events, Kernel};

#[derive(Debug, Clone, Default)]
pub struct Links {
    by_index: BTreeMap<u32, Link>,
    indexes: BTreeMap<String, u32>,
    addresses: BTreeMap<u32, BTreeSet<Address>>,
}

impl Links {
    pub fn get(&self, name: &str) -> Option<&Link> {
        self.by_index.get(self.indexes.get(name)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Link> {
        self.by_index.values()
    }

    pub fn controller_of(&self, link: &Link) -> Option<&Link> {
        self.by_index.get(&link.controller?)
    }

    pub fn members_of(&self, bridge: &Link) -> impl Iterator<Item = &Link> {
        self.iter().filter(|link| link.controller == Some(bridge.index))
    }

    pub fn addresses_of(&self, link: &Link) -> impl Iterator<Item = &Address> {
        self.addresses.get(&link.index).into_iter().flatten()
    }

    /// An address by which the host itself may be known on this link.
    pub fn host_address(&self, link: &Link) -> Option<IpNet> {
        self.addresses_of(link).find(|address| !address.is_link_local()).map(|address| address.net)
    }

    pub fn insert(&mut self, link: Link) {
        let (index, name) = (link.index, link.name.clone());
        if let Some(old) = self.by_index.insert(index, link) {
            self.forget_name(&old);
        }
        self.indexes.insert(name, index);
    }

    pub fn insert_address(&mut self, address: Address) {
        self.addresses.entry(address.link).or_default().insert(address);
    }

    pub fn remove(&mut self, index: u32) {
        self.addresses.remove(&index);
        if let Some(old) = self.by_index.remove(&index) {
            self.forget_name(&old);
        }
    }

    fn forget_name(&mut self, link: &Link) {
        if self.indexes.get(&link.name) == Some(&link.index) {
            self.indexes.remove(&link.name);
        }
    }

    fn note(&mut self, event: u16, body: &[u8]) -> Option<()> {
        match event {
            // A bridge speaks of its ports in the same words: to it, a port that leaves is a deleted link.
            _ if body.first() == Some(&(libc::AF_BRIDGE as u8)) => {}
            libc::RTM_NEWLINK => self.insert(Link::parse(body)?),
            libc::RTM_DELLINK => self.remove(Link::parse(body)?.index),
            libc::RTM_NEWADDR => self.insert_address(Address::parse(body)?),
            libc::RTM_DELADDR => {
                let address = Address::parse(body)?;
                self.addresses.get_mut(&address.link)?.remove(&address);
            }
            _ => {}
        }
        Some(())
    }
}

/// Readable when there is something to [catch up](Self::catch_up) on.
pub struct LinkMonitor {
    events: Events,
    links: Links,
}

impl LinkMonitor {
    /// `kernel` must be of the calling thread's namespace.
    pub fn open(kernel: &Kernel) -> Result<Self> {
        let groups = [libc::RTNLGRP_LINK, libc::RTNLGRP_IPV4_IFADDR, libc::RTNLGRP_IPV6_IFADDR];
        let events = Events::open(libc::NETLINK_ROUTE, &groups).to(|| "watch links")?;
        let mut monitor = Self { events, links: Links::default() };
        monitor.reload(kernel)?;
        Ok(monitor)
    }

    pub fn links(&self) -> &Links {
        &self.links
    }

    /// Returns whether there were events.
    pub fn catch_up(&mut self, kernel: &Kernel) -> Result<bool> {
        let mut any = false;
        let complete = self.events.drain(|event, body| any |= self.links.note(event, body).is_some());
        if complete { Ok(any) } else { self.reload(kernel).map(|()| true) }
    }

    /// Reads everything afresh.
    pub fn reload(&mut self, kernel: &Kernel) -> Result<()> {
        self.events.drain(|_, _| {});
        let mut links = Links::default();
        kernel.links()?.into_iter().for_each(|link| links.insert(link));
        kernel.addresses()?.into_iter().for_each(|address| links.insert_address(address));
        self.links = links;
        Ok(())
    }

    /// Catches up, and reads one link afresh: the kernel keeps quiet about some changes to a link that is down.
    pub fn refresh(&mut self, kernel: &Kernel, name: &str) -> Result<bool> {
        let any = self.catch_up(kernel)?;
        kernel.link(name)?.into_iter().for_each(|link| self.links.insert(link));
        Ok(any)
    }
}

impl AsFd for LinkMonitor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}
