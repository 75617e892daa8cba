//! The bridges and ports of this host's Open vSwitch, and changes to them that take one transaction.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use baryon_host_kernel::{Error, Result};
use baryon_model::Uuid;
use baryon_ovsdb::{Client, Condition, Datum, Mutation, Operation, Row, Rows};

use crate::session::{Database, SessionError};

const ROOT: &str = "Open_vSwitch";
const CHANGE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub struct Switch {
    pub bridges: BTreeMap<String, Bridge>,
    /// Every careful writer raises this number, and `ovs-vswitchd` echoes it once it has caught up.
    requested: i64,
}

#[derive(Debug)]
pub struct Bridge {
    uuid: Uuid,
    /// Its `datapath_type` and `external_ids`.
    pub row: Row,
    pub ports: BTreeMap<String, Port>,
}

#[derive(Debug)]
pub struct Port {
    uuid: Uuid,
    qos: Option<Uuid>,
    /// The `type`, `external_ids` and `error` of its first interface.
    pub interface: Row,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    AddBridge {
        name: String,
        row: Row,
    },
    AddPort {
        bridge: String,
        name: String,
        port: Row,
        interface: Row,
    },
    /// The bridge learns no MAC in this VLAN from now on.
    FloodVlan {
        bridge: String,
        tag: u16,
    },
    /// With its ports.
    RemoveBridge(String),
    RemovePort {
        bridge: String,
        name: String,
    },
}

impl Database {
    /// Takes the steps that `plan` makes of the switch, and returns it once `ovs-vswitchd` has followed.
    /// If another writer gets in between, `plan` is asked again.
    pub fn change(&self, mut plan: impl FnMut(&Switch) -> Result<Vec<Step>> + Send) -> Result<Switch> {
        self.session(async move |client| {
            let deadline = Instant::now() + CHANGE_TIMEOUT;
            let requested = loop {
                let switch = Switch::read(client).await?;
                match client.transact(&switch.operations(plan(&switch)?)).await {
                    Err(baryon_ovsdb::Error::Rejected { operation: Some(0), .. })
                        if Instant::now() < deadline => {}
                    outcome => break outcome.map(|_| switch.requested + 1)?,
                }
            };
            let has_followed = [Operation::select(ROOT, .., &["cur_cfg"])];
            while number(&client.transact(&has_followed).await?[0].rows, "cur_cfg") < requested {
                if Instant::now() >= deadline {
                    let problem = "ovs-vswitchd does not follow its database: is it running?";
                    return Err(Error::Refused(problem.into()).into());
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            Switch::read(client).await
        })
    }

    pub fn read(&self) -> Result<Switch> {
        self.session(async |client| Switch::read(client).await)
    }

    /// The bridge that OVN maps a physical network to.
    pub fn bridge_of(&self, physnet: &str) -> Result<Option<String>> {
        let root = [Operation::select(ROOT, .., &["external_ids"])];
        let found = self.session(async |client| Ok(client.transact(&root).await?))?;
        let mappings = found[0].rows.first().and_then(|root| root["external_ids"].get("ovn-bridge-mappings"));
        let mut mappings = mappings.unwrap_or_default().split(',');
        Ok(mappings.find_map(|it| it.trim().strip_prefix(physnet)?.strip_prefix(':')).map(String::from))
    }

    /// The kernel's devices on that bridge. A bond of Open vSwitch's has several.
    pub fn uplinks_of(&self, physnet: &str) -> Result<Vec<String>> {
        let Some(name) = self.bridge_of(physnet)? else { return Ok(Vec::new()) };
        let tables = [
            Operation::select("Bridge", Condition::equals("name", name), &["ports"]),
            Operation::select("Port", .., &["_uuid", "interfaces"]),
            Operation::select("Interface", Condition::equals("type", ""), &["_uuid", "name"]),
        ];
        let found = self.session(async |client| Ok(client.transact(&tables).await?))?;
        let rows = |table: usize, uuid| {
            found[table].rows.iter().find(move |row| row["_uuid"].as_uuid() == Some(uuid))
        };
        let ports =
            found[0].rows.iter().flat_map(|bridge| bridge["ports"].uuids()).filter_map(|port| rows(1, port));
        let interfaces = ports.flat_map(|port| port["interfaces"].uuids()).filter_map(|it| rows(2, it));
        Ok(interfaces.filter_map(|interface| interface["name"].as_str()).map(String::from).collect())
    }
}

impl Switch {
    /// Each port, with its bridge's name and its own.
    pub fn ports(&self) -> impl Iterator<Item = (&str, &str, &Port)> {
        let bridges = self.bridges.iter();
        bridges.flat_map(|(bridge, it)| it.ports.iter().map(move |(name, port)| (&**bridge, &**name, port)))
    }

    async fn read(client: &mut Client) -> Result<Self, SessionError> {
        let tables = [
            Operation::select(ROOT, .., &["next_cfg"]),
            Operation::select("Bridge", .., &["_uuid", "name", "ports", "datapath_type", "external_ids"]),
            Operation::select("Port", .., &["_uuid", "name", "interfaces", "qos"]),
            Operation::select("Interface", .., &["_uuid", "type", "external_ids", "error"]),
        ];
        let found = client.transact(&tables).await?;
        let by_uuid = |table: usize| -> HashMap<_, _> {
            found[table].rows.iter().filter_map(|row| Some((row["_uuid"].as_uuid()?, row))).collect()
        };
        let (ports, interfaces) = (by_uuid(2), by_uuid(3));
        let port = |uuid| {
            let row = ports.get(&uuid)?;
            let interface = Row::clone(interfaces.get(&row["interfaces"].uuids().next()?)?);
            Some((row["name"].as_str()?.into(), Port { uuid, qos: row["qos"].as_uuid(), interface }))
        };
        let bridge = |(uuid, row): (Uuid, &Row)| {
            let ports = row["ports"].uuids().filter_map(port).collect();
            Some((row["name"].as_str()?.into(), Bridge { uuid, row: row.clone(), ports }))
        };
        let bridges = by_uuid(1).into_iter().filter_map(bridge).collect();
        Ok(Self { bridges, requested: number(&found[0].rows, "next_cfg") })
    }

    fn operations(&self, steps: Vec<Step>) -> Vec<Operation> {
        let mut operations = vec![
            Operation::require(ROOT, Condition::equals("next_cfg", self.requested)),
            Operation::mutate(ROOT, .., [Mutation::increment("next_cfg")]),
        ];
        for step in steps {
            match step {
                Step::AddBridge { name, row } => {
                    let uuid = Uuid::new_v4();
                    operations.push(Operation::insert("Bridge", uuid, row.with("name", name)));
                    operations.push(Operation::mutate(ROOT, .., [Mutation::insert("bridges", uuid)]));
                }
                Step::AddPort { bridge, name, port, interface } => {
                    operations.extend(add_port(Condition::equals("name", bridge), &name, port, interface));
                }
                Step::FloodVlan { bridge, tag } => {
                    let flood = Mutation::insert("flood_vlans", i64::from(tag));
                    operations.push(Operation::mutate("Bridge", Condition::equals("name", bridge), [flood]));
                }
                Step::RemoveBridge(name) => {
                    let bridge = &self.bridges[&name];
                    operations.push(Operation::mutate(ROOT, .., [Mutation::delete("bridges", bridge.uuid)]));
                    operations.extend(bridge.ports.values().filter_map(|port| self.remove_qos(port)));
                }
                Step::RemovePort { bridge, name } => {
                    let port = &self.bridges[&bridge].ports[&name];
                    operations.push(remove_ports(&bridge, port.uuid.into()));
                    operations.extend(self.remove_qos(port));
                }
            }
        }
        operations
    }

    /// os-vif gives each port a QoS row, which the database would keep for ever.
    fn remove_qos(&self, port: &Port) -> Option<Operation> {
        let is_shared = self.ports().any(|(_, _, other)| other.qos == port.qos && other.uuid != port.uuid);
        port.qos.filter(|_| !is_shared).map(|qos| Operation::delete("QoS", qos))
    }
}

pub fn add_port(bridge: impl Rows, name: &str, port: Row, interface: Row) -> [Operation; 3] {
    let (port_uuid, interface_uuid) = (Uuid::new_v4(), Uuid::new_v4());
    [
        Operation::insert("Interface", interface_uuid, interface.with("name", name)),
        Operation::insert("Port", port_uuid, port.with("name", name).with("interfaces", interface_uuid)),
        Operation::mutate("Bridge", bridge, [Mutation::insert("ports", port_uuid)]),
    ]
}

pub fn remove_ports(bridge: &str, ports: Datum) -> Operation {
    Operation::mutate("Bridge", Condition::equals("name", bridge), [Mutation::delete("ports", ports)])
}

fn number(rows: &[Row], column: &str) -> i64 {
    rows.first().and_then(|row| row[column].as_integer()).unwrap_or(0)
}
