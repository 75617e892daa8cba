//! Answers guests' ARP requests for the stations of other hosts, so that those requests stay out of the tunnels.
//!
//! Whatever is missing here is flooded as ever, so entries go before others come, and a few at a time will do.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use baryon_host_kernel::{ArpProxy, Kernel, Link, Links, Result};
use baryon_model::Mac;
use baryon_protocol::host::{Plan, Station};
use tracing::warn;

use crate::layout::{Bridge, Layout, UplinkKind};

/// Changes in one pass, so that a large network holds up no port.
const MAX_CHANGES: usize = 500;

pub struct ArpResponder {
    kernel: Kernel,
    /// What an earlier agent left, by the index of the link that has it.
    inherited: BTreeMap<u32, BTreeSet<Entry>>,
    /// By the indexes of the bridge and its VXLAN device.
    tables: BTreeMap<(u32, u32), Table>,
    /// Counts the repairs, at each of which one table is written anew.
    turn: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Entry {
    /// With the station's tunnel end.
    Place(Mac, Option<IpAddr>),
    Address(Ipv4Addr, Mac),
}

#[derive(Default)]
struct Table {
    /// When that changes, the kernel forgets the bridge's neighbours.
    bridge_mac: Option<Mac>,
    installed: BTreeSet<Entry>,
    /// Each is to be added, or else removed. The next one is last.
    pending: Vec<(Entry, bool)>,
    /// What `pending` was made from: the network's stations, and the MACs of those on this host.
    source: Option<(BTreeSet<Station>, BTreeSet<Mac>)>,
}

impl ArpResponder {
    pub fn open() -> Result<Self> {
        let (kernel, mut inherited) = (Kernel::open()?, BTreeMap::<_, BTreeSet<_>>::new());
        let addresses =
            kernel.pinned_neighbours()?.into_iter().map(|(link, ip, mac)| (link, Entry::Address(ip, mac)));
        let places = kernel.placed_stations()?.into_iter().map(|(link, mac)| (link, Entry::Place(mac, None)));
        for (link, entry) in addresses.chain(places) {
            inherited.entry(link).or_default().insert(entry);
        }
        Ok(Self { kernel, inherited, tables: BTreeMap::new(), turn: 0 })
    }

    /// Without `changed`, the plan must be the same as at the last call. Unless `is_on`, it only removes entries.
    pub fn converge(&mut self, plan: &Plan, layout: &Layout, links: &Links, is_on: bool, changed: bool) {
        let (mut former, mut budget, none) = (std::mem::take(&mut self.tables), MAX_CHANGES, BTreeSet::new());
        for bridge in layout.bridges.values() {
            let Some((home, vxlan)) = devices_of(bridge, links) else { continue };
            let (key, proxy) =
                ((home.index, vxlan.index), ArpProxy { kernel: &self.kernel, bridge: home, vxlan });
            let stations =
                plan.stations.get(&bridge.network).filter(|_| is_on).map_or(&none, |it| &it.stations);
            let mut table =
                former.remove(&key).unwrap_or_else(|| Table::inherit(&mut self.inherited, &proxy));
            if changed || table.source.is_none() {
                let local = bridge.taps.values().map(|tap| plan.ports[&tap.port].mac).collect();
                table.aim_at(&proxy, stations, local);
            }
            if std::mem::replace(&mut table.bridge_mac, home.mac).is_some_and(|mac| Some(mac) != home.mac) {
                table.repeat();
            }
            budget -= table.advance(&proxy, budget);
            self.tables.insert(key, table);
        }
    }

    /// A stray frame can have misled an entry, and with no request flooded, nothing else would correct it.
    pub fn mark_for_resync(&mut self) {
        self.turn = (self.turn + 1) % self.tables.len().max(1);
        self.tables.values_mut().nth(self.turn).into_iter().for_each(Table::repeat);
    }

    pub fn has_more_to_do(&self) -> bool {
        self.tables.values().any(|table| !table.pending.is_empty())
    }

    /// Leaves nothing for whoever has the devices next.
    pub fn clear(&mut self, bridge: &Link, vxlan: &Link) {
        let proxy = ArpProxy { kernel: &self.kernel, bridge, vxlan };
        let mut table = Table::inherit(&mut self.inherited, &proxy);
        table.aim_at(&proxy, &BTreeSet::new(), BTreeSet::new());
        table.advance(&proxy, usize::MAX);
    }
}

fn devices_of<'a>(bridge: &Bridge, links: &'a Links) -> Option<(&'a Link, &'a Link)> {
    let uplink = bridge.uplink.as_ref().filter(|it| matches!(it.kind, UplinkKind::Vxlan { .. }))?;
    let (home, vxlan) = (links.get(&bridge.name)?, links.get(&uplink.name)?);
    (vxlan.controller == Some(home.index) && vxlan.up && home.up).then_some((home, vxlan))
}

impl Table {
    fn inherit(left: &mut BTreeMap<u32, BTreeSet<Entry>>, proxy: &ArpProxy) -> Self {
        let installed = [proxy.bridge, proxy.vxlan].into_iter().filter_map(|link| left.remove(&link.index));
        Self { installed: installed.flatten().collect(), ..Self::default() }
    }

    fn aim_at(&mut self, proxy: &ArpProxy, stations: &BTreeSet<Station>, local: BTreeSet<Mac>) {
        if self.source.as_ref().is_some_and(|(known, here)| known == stations && *here == local) {
            return;
        }
        if self.source.as_ref().is_none_or(|(known, _)| known.is_empty() != stations.is_empty()) {
            proxy.switch(!stations.is_empty()).unwrap_or_else(|error| warn!("{error}"));
        }
        let remote = stations.iter().filter(|station| !local.contains(&station.mac));
        let wanted: BTreeSet<_> = remote
            .flat_map(|it| [Entry::Place(it.mac, it.tunnel_ip), Entry::Address(it.ip, it.mac)])
            .collect();
        let additions = wanted.difference(&self.installed).map(|&entry| (entry, true));
        self.pending =
            additions.chain(self.installed.difference(&wanted).map(|&entry| (entry, false))).collect();
        self.source = Some((stations.clone(), local));
    }

    /// Ahead of the changes that are pending, some of which remove these.
    fn repeat(&mut self) {
        self.pending.extend(self.installed.iter().map(|&entry| (entry, true)));
    }

    /// Returns how many changes it has made.
    fn advance(&mut self, proxy: &ArpProxy, most: usize) -> usize {
        let (due, mut outcome) = (self.pending.split_off(self.pending.len().saturating_sub(most)), Ok(()));
        for &(entry, is_wanted) in due.iter().rev() {
            let done = match (entry, is_wanted) {
                (Entry::Place(mac, tunnel_ip), true) => proxy.place(mac, tunnel_ip),
                (Entry::Place(mac, _), false) => proxy.forget_station(mac),
                (Entry::Address(ip, mac), true) => proxy.answer_for(ip, mac),
                (Entry::Address(ip, _), false) => proxy.forget_address(ip),
            };
            if is_wanted {
                self.installed.insert(entry)
            } else {
                self.installed.remove(&entry)
            };
            outcome = outcome.and(done);
        }
        outcome.unwrap_or_else(|error| warn!("{error}"));
        due.len()
    }
}
