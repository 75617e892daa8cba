//! What the chassis report, compared with the records. Baryon never writes to the southbound database.

mod arrivals;
pub mod chassis;
mod conversion;
mod ports;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arrivals::Awaited;
use baryon_model::{Change, PortId, Snapshot};
use baryon_ovsdb::{Client, Endpoint, Remote, Result};
use baryon_rules::Command;
use chassis::Pings;
use itertools::Itertools;
use ports::PortBindings;

use crate::{Key, Settings, affected};

pub struct Southbound {
    client: Client,
    cloud: Arc<Snapshot>,
    pings: Pings,
    bindings: PortBindings,
    unchecked_ports: BTreeSet<PortId>,
    unchecked_chassis: bool,
}

impl Southbound {
    /// A chassis that takes longer than `ping_timeout` to answer a ping is dead.
    pub async fn connect(endpoint: &Endpoint, ping_timeout: Duration, cloud: Arc<Snapshot>) -> Result<Self> {
        let mut client = Client::connect(endpoint, "OVN_Southbound").await?;
        let ports = ports::monitor(client.replica());
        client.monitor(chassis::monitors().into_iter().chain([ports])).await?;
        let unchecked_ports = cloud.ports.iter().map(|port| port.id).collect();
        let (pings, bindings) = (Pings::new(ping_timeout), PortBindings::default());
        Ok(Self { client, cloud, pings, bindings, unchecked_ports, unchecked_chassis: true })
    }

    /// The member of the cluster that it is connected to.
    pub fn remote(&self) -> &Remote {
        self.client.remote()
    }

    /// Moves on to a newer snapshot. Without the changes that led to it, everything is checked.
    pub fn advance<'c>(
        &mut self,
        cloud: Arc<Snapshot>,
        changes: Option<impl IntoIterator<Item = &'c Change>>,
    ) {
        if let Some(changes) = changes {
            for change in changes {
                self.unchecked_chassis |= matches!(change, Change::Agent(_));
                let keys = affected(change, &cloud, &Settings::default()).into_iter();
                self.unchecked_ports
                    .extend(keys.filter_map(|key| if let Key::Port(id) = key { Some(id) } else { None }));
            }
        } else {
            self.unchecked_chassis = true;
            self.unchecked_ports.extend(cloud.ports.iter().map(|port| port.id));
        }
        self.cloud = cloud;
    }

    /// Waits until the database changes or a ping or a migration falls due. Safe to cancel.
    pub async fn changed(&mut self) -> Result<()> {
        self.client
            .changed_or(self.pings.next_due().into_iter().chain(self.bindings.arrivals.next_due()).min())
            .await
    }

    /// The commands that bring the records up to date. Each comes once, so connect anew if one fails.
    pub fn findings(&mut self) -> Result<Vec<Command>> {
        let changes = self.client.take_changes()?;
        let replica = self.client.replica();
        for change in &changes {
            self.unchecked_ports.extend(self.bindings.update(replica, change));
            self.unchecked_chassis |= change.table != ports::TABLE;
        }
        self.unchecked_chassis |= self.pings.update(replica);

        let mut chassis = Vec::new();
        if std::mem::take(&mut self.unchecked_chassis) {
            chassis = chassis::findings(replica, &self.pings, &self.cloud);
        }
        self.unchecked_ports.extend(self.bindings.arrivals.start_round().filter_map(Awaited::port));
        let ports = Vec::from_iter(self.cloud.ports.all_of(std::mem::take(&mut self.unchecked_ports)));
        let released = ports
            .iter()
            .filter(|port| self.bindings.is_released(replica, port))
            .map(|port| port.id)
            .collect_vec();
        let released = (!released.is_empty()).then_some(Command::ObserveReleases(released));
        let by_host =
            ports.iter().flat_map(|port| self.bindings.findings(replica, &self.cloud, port)).into_group_map();
        let converted = self.bindings.conversion_findings(replica, &self.cloud, &ports);
        let observe = |(host, ports)| Command::Observe { host, ports, routers: Vec::new() };
        let chassis = (!chassis.is_empty()).then_some(Command::ObserveChassis(chassis));
        Ok(chassis
            .into_iter()
            .chain(released)
            .chain(converted)
            .chain(BTreeMap::from_iter(by_host).into_iter().map(observe))
            .collect())
    }

    /// Whether the last [`findings`](Self::findings) left a migration waiting for the chassis to be pinged.
    pub fn needs_ping(&self) -> bool {
        self.bindings.arrivals.has_new()
    }
}
