//! Devices on the integration bridge. Each change is one transaction, blocks, and is safe to repeat.

use baryon_host_kernel::{Error, Result};
use baryon_model::{PortId, Uuid};
use baryon_ovsdb::{Condition, Datum, Mutation, Operation, Row};
use itertools::Itertools;

use crate::session::Database;
use crate::switch::{add_port, remove_ports};

/// Marks what Baryon plugged, with the part of it that did.
pub const OWNER: &str = "baryon-owner";
pub const IFACE_ID: &str = "iface-id";

/// The devices that one part of the agent has on the bridge. It holds no connection between calls.
#[derive(Debug, Clone)]
pub struct IntegrationBridge {
    database: Database,
    name: String,
    owner: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Plugged {
    pub device: String,
    pub port: Option<PortId>,
}

impl IntegrationBridge {
    /// `connection` is like `unix:/run/openvswitch/db.sock`, and `owner` a word such as `metadata`.
    pub fn new(connection: &str, name: &str, owner: &'static str) -> Result<Self> {
        Ok(Self { database: Database::new(connection)?, name: name.into(), owner })
    }

    /// Puts the device on the bridge as `port`. With none it stays there, but OVN releases the port that it had.
    pub fn plug(&self, device: &str, port: Option<PortId>) -> Result<()> {
        let iface_id = port.map(|port| (IFACE_ID, port.to_string()));
        let labels = Datum::map(iface_id.into_iter().chain([(OWNER, self.owner.to_owned())]));
        self.database.session(async |client| {
            let found = client.transact(&[find("Bridge", &self.name), find("Port", device)]).await?;
            let Some(bridge) = found[0].rows.first().and_then(|bridge| bridge["_uuid"].as_uuid()) else {
                let problem = format!("{} does not exist: is ovn-controller running?", self.name);
                return Err(Error::Refused(problem).into());
            };
            let steps =
                if found[1].rows.is_empty() { add(bridge, device, labels) } else { relabel(device, labels) };
            client.transact(&steps).await?;
            Ok(())
        })
    }

    /// Takes the device off the bridge, and leaves the device itself alone.
    pub fn unplug(&self, device: &str) -> Result<()> {
        self.database.session(async |client| {
            let found = client.transact(&[find("Port", device)]).await?;
            let ports = Datum::set(found[0].rows.iter().filter_map(|port| port["_uuid"].as_uuid()));
            client.transact(&[remove_ports(&self.name, ports)]).await?;
            Ok(())
        })
    }

    /// The conntrack zones that `ovn-controller` has given these ports here. It has emptied each by the time it says so.
    pub fn zones_of(&self, ports: &[PortId]) -> Result<Vec<(PortId, u16)>> {
        let select = [Operation::select("Bridge", Condition::equals("name", &*self.name), &["external_ids"])];
        let found = self.database.session(async |client| Ok(client.transact(&select).await?))?;
        let zone =
            |port| found[0].rows.first()?["external_ids"].get(&format!("ct-zone-{port}"))?.parse().ok();
        Ok(ports.iter().filter_map(|&port| Some((port, zone(port)?))).collect())
    }

    /// This owner's devices, by name.
    pub fn plugged(&self) -> Result<Vec<Plugged>> {
        let ours = Condition::includes("external_ids", Datum::map([(OWNER, self.owner)]));
        let select = [Operation::select("Interface", ours, &["name", "external_ids"])];
        let found = self.database.session(async |client| Ok(client.transact(&select).await?))?;
        let plugged = |interface: &Row| Plugged {
            device: interface["name"].as_str().unwrap_or_default().into(),
            port: interface["external_ids"].get(IFACE_ID).and_then(|id| id.parse().ok()),
        };
        Ok(found[0].rows.iter().map(plugged).sorted().collect())
    }
}

fn find(table: &'static str, name: &str) -> Operation {
    Operation::select(table, Condition::equals("name", name), &["_uuid"])
}

fn add(bridge: Uuid, device: &str, labels: Datum) -> Vec<Operation> {
    let insertion = add_port(bridge, device, Row::new(), Row::new().with("external_ids", labels));
    [Operation::require("Bridge", bridge)].into_iter().chain(insertion).collect()
}

/// Keeps the labels that ovn-controller adds.
fn relabel(device: &str, labels: Datum) -> Vec<Operation> {
    let swap = [
        Mutation::delete("external_ids", Datum::set([IFACE_ID, OWNER])),
        Mutation::insert("external_ids", labels),
    ];
    vec![Operation::mutate("Interface", Condition::equals("name", device), swap)]
}
