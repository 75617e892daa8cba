//! A guest's tracked connections: the source lists them, and the destination writes them into its own zones.

use std::collections::{BTreeMap, HashSet};

use baryon_host_dataplane::DataPlane;
use baryon_host_kernel::Result;
use baryon_host_kernel::conntrack::{Connection, Flow, Table};
use baryon_host_ovs::IntegrationBridge;
use baryon_model::{IpNet, PortId};
use baryon_protocol::host::{Port, Wiring};
use itertools::Itertools;
use tracing::debug;

/// For a guest's port and its subports together. Those that would last longest go first.
pub const MAX_CONNECTIONS: usize = 1 << 16;

pub type Connections = Vec<(PortId, Connection)>;

/// Who knows a port's conntrack zone.
#[derive(Clone, Copy)]
pub enum Zones<'a> {
    Taps(&'a dyn DataPlane),
    Ovn(&'a IntegrationBridge),
}

/// Where this host has the connections of a guest's ports.
pub enum Tracked {
    Shared(BTreeMap<PortId, Share>),
    /// Each port has a zone to itself, from when `ovn-controller` has claimed it.
    Ovn(IntegrationBridge, Vec<PortId>),
}

/// A port's part of a zone.
#[derive(Clone)]
pub struct Share {
    zone: u16,
    /// Absent if it has the whole zone.
    prefixes: Option<Vec<IpNet>>,
}

impl Share {
    /// In a shared zone, what is translated is the host's own business.
    fn covers(&self, flow: &Flow) -> bool {
        let is_an_end = |prefix: &IpNet| flow.ends().iter().any(|end| prefix.contains(end));
        self.prefixes.as_ref().is_none_or(|prefixes| !flow.is_translated() && prefixes.iter().any(is_an_end))
    }
}

impl Tracked {
    pub fn new(ports: &[&Port], zones: Zones) -> Self {
        let taps = match zones {
            Zones::Taps(taps) => taps,
            Zones::Ovn(bridge) => {
                return Self::Ovn(bridge.clone(), ports.iter().map(|port| port.id).collect());
            }
        };
        let share = |port: &&Port| {
            // A routed pair gets no packets, and its zone is the host's own too.
            let is_bridged = matches!(port.wiring, Wiring::LinuxBridge { .. });
            let pairs = port.filter.as_ref()?.pairs.iter().filter(|_| is_bridged).map(|pair| pair.prefix);
            let own = port.addresses.iter().map(|address| address.ip).chain([port.mac.link_local().into()]);
            let prefixes = Some(own.map(IpNet::from).chain(pairs).collect());
            Some((port.id, Share { zone: taps.zone_of(port.id)?, prefixes }))
        };
        Self::Shared(ports.iter().filter_map(share).collect())
    }

    fn shares(&self) -> Result<BTreeMap<PortId, Share>> {
        Ok(match self {
            Self::Shared(shares) => shares.clone(),
            Self::Ovn(bridge, ports) => bridge
                .zones_of(ports)?
                .into_iter()
                .map(|(port, zone)| (port, Share { zone, prefixes: None }))
                .collect(),
        })
    }

    pub fn list(&self) -> Result<Connections> {
        let mut by_zone = BTreeMap::<_, Vec<_>>::new();
        self.shares()?
            .into_iter()
            .for_each(|(port, share)| by_zone.entry(share.zone).or_default().push((port, share)));
        if by_zone.is_empty() {
            return Ok(Vec::new());
        }
        let owner = |flow: &Flow| {
            by_zone.get(&flow.zone)?.iter().find(|(_, share)| share.covers(flow)).map(|it| it.0)
        };
        let table = Table::open()?;
        let all =
            if let Ok(&zone) = by_zone.keys().exactly_one() { table.list_zone(zone) } else { table.list() };
        let mut found = Vec::from_iter(all?.into_iter().filter_map(|it| Some((owner(&it.flow)?, it))));
        found.sort_unstable_by_key(|(_, connection)| std::cmp::Reverse(connection.timeout));
        found.truncate(MAX_CONNECTIONS);
        Ok(found)
    }
}

/// The destination's copy.
pub struct Replica<'a> {
    tracked: &'a Tracked,
    /// Those that this host knows only from the source.
    added: HashSet<Flow>,
}

impl<'a> Replica<'a> {
    pub fn new(tracked: &'a Tracked) -> Self {
        Self { tracked, added: HashSet::new() }
    }

    /// Returns what an earlier call has added and these lack.
    pub fn put(&mut self, connections: Connections) -> Result<HashSet<Flow>> {
        let (shares, table, mut ended) =
            (self.tracked.shares()?, Table::open()?, std::mem::take(&mut self.added));
        for (port, mut connection) in connections.into_iter().take(MAX_CONNECTIONS) {
            let Some(share) = shares.get(&port).filter(|share| share.covers(&connection.flow)) else {
                continue;
            };
            connection.flow.zone = share.zone;
            let is_new =
                table.put(&connection).inspect_err(|error| debug!("port {port}: {error}")).unwrap_or(false);
            if ended.remove(&connection.flow) || is_new {
                self.added.insert(connection.flow);
            }
        }
        Ok(ended)
    }

    /// While the guest still runs at the source, which alone knows when a connection ends.
    pub fn mirror(&mut self, connections: Connections) -> Result<()> {
        let (ended, table) = (self.put(connections)?, Table::open()?);
        ended.iter().try_for_each(|flow| table.remove(flow))
    }
}
