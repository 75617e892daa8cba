//! Chassis as agents. One is alive while it echoes `nb_cfg`, so no two clocks are ever compared.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use baryon_model::{AgentId, Bandwidth, Chassis, Format, InventoryDefaults, Snapshot, Text, Uuid};
use baryon_ovsdb::{Monitor, Replica, Row};
use baryon_rules::chassis::Observation;
use tokio::time::Instant;

pub fn monitors() -> [Monitor; 3] {
    [
        Monitor::new("SB_Global", ["nb_cfg"]),
        Monitor::new("Chassis", ["name", "hostname", "other_config"]),
        Monitor::new("Chassis_Private", ["name", "nb_cfg", "external_ids"]),
    ]
}

/// The values of `nb_cfg` that have reached the southbound database. While `ovn-northd` is away none does,
/// and so no chassis is blamed.
pub struct Pings {
    timeout: Duration,
    latest: i64,
    waiting: VecDeque<(Instant, i64)>,
    overdue: i64,
}

impl Pings {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, latest: 0, waiting: VecDeque::new(), overdue: 0 }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.waiting.front().map(|&(due, _)| due)
    }

    /// Says whether a ping has fallen due.
    pub fn update(&mut self, replica: &Replica) -> bool {
        let now = Instant::now();
        let latest = replica.global("SB_Global", "nb_cfg").as_integer().unwrap_or(0);
        if latest < self.latest {
            // The northbound database was made anew, and counts from the start.
            *self = Self::new(self.timeout);
        }
        if latest > std::mem::replace(&mut self.latest, latest) {
            self.waiting.push_back((now + self.timeout, latest));
        }
        let before = self.overdue;
        while let Some((_, ping)) = self.waiting.pop_front_if(|(due, _)| *due <= now) {
            self.overdue = ping;
        }
        self.overdue != before
    }

    /// Unknown while the chassis is behind but not yet late.
    fn is_alive(&self, echoed: i64) -> Option<bool> {
        if echoed >= self.latest { Some(true) } else { (echoed < self.overdue).then_some(false) }
    }
}

/// What each chassis's agent record should say, where it does not.
pub fn findings(replica: &Replica, pings: &Pings, cloud: &Snapshot) -> Vec<Observation> {
    let mut recorded = BTreeMap::new();
    for agent in cloud.agents.chassis(()) {
        let (id, host, alive) = (agent.id, agent.host.clone(), agent.alive);
        recorded.extend(agent.chassis().map(|it| (id, Observation { id, host, chassis: it.clone(), alive })));
    }
    let private: HashMap<_, _> =
        replica.rows("Chassis_Private").map(|(_, row)| (row["name"].as_str(), row)).collect();
    let mut findings = Vec::new();
    for (_, row) in replica.rows("Chassis") {
        let private = private.get(&row["name"].as_str()).copied();
        let mut chassis = describe(row, private);
        chassis.ct_commit_to_zone &= cloud.format >= Format::V2;
        let id = agent_id(&chassis.name);
        let record = recorded.remove(&id);
        let alive = private.map_or(Some(false), |row| pings.is_alive(row["nb_cfg"].as_integer()?));
        let alive = alive.unwrap_or(record.as_ref().is_some_and(|record| record.alive));
        let found =
            Observation { id, host: row["hostname"].as_str().unwrap_or_default().into(), chassis, alive };
        // A dead chassis gets no new record, so its agent stays deleted once an operator deletes it.
        if record.map_or(alive, |record| record != found) {
            findings.push(found);
        }
    }
    // An `ovn-controller` that is stopped takes its rows with it.
    let gone = recorded.into_values().filter(|record| record.alive);
    findings.extend(gone.map(|record| Observation { alive: false, ..record }));
    findings
}

/// A chassis's name is usually a UUID, and Neutron shows that as the agent's id.
fn agent_id(name: &str) -> AgentId {
    name.parse().unwrap_or_else(|_| Uuid::new_v5(&Uuid::NAMESPACE_DNS, name.as_bytes()).into())
}

fn describe(row: &Row, private: Option<&Row>) -> Chassis {
    let config = |key| row["other_config"].get(key).unwrap_or_default();
    let list = |key| config(key).split(',').map(str::trim);
    let mappings = list("ovn-bridge-mappings").filter_map(|mapping| mapping.split_once(':'));
    let zones = list("ovn-cms-options").filter_map(|option| option.strip_prefix("availability-zones="));
    let bridge = private.and_then(|row| row["external_ids"].get("neutron:ovn-bridge"));
    let datapath_type = Some(config("datapath-type")).filter(|name| !name.is_empty()).unwrap_or("system");
    Chassis {
        name: row["name"].as_str().unwrap_or_default().into(),
        bridge_mappings: mappings.map(|(physnet, bridge)| (physnet.into(), bridge.into())).collect(),
        integration_bridge: bridge.unwrap_or("br-int").into(),
        datapath_type: datapath_type.into(),
        vhost_user: datapath_type == "netdev" && list("iface-types").any(|kind| kind == "dpdkvhostuser"),
        gateway: list("ovn-cms-options").any(|option| option == "enable-chassis-as-gw"),
        zones: zones.flat_map(|zones| zones.split(':')).map(Text::from).collect(),
        bandwidth: bandwidth(config("ovn-cms-options")),
        ct_commit_to_zone: config("ct-commit-to-zone") == "true",
    }
}

/// From options such as `resource_provider_bandwidths=br-ex:1000:1000;br-two:500:`.
fn bandwidth(cms_options: &str) -> Bandwidth {
    let items = |key: &'static str| {
        let values =
            cms_options.split(',').filter_map(move |it| it.trim().strip_prefix(key)?.strip_prefix('='));
        values.flat_map(|value| value.split(';')).filter(|item| !item.is_empty())
    };
    let warn = |problem: &_| tracing::warn!("ignoring part of a chassis's ovn-cms-options: {problem}");
    let hypervisors = items("resource_provider_hypervisors").filter_map(|item| Some(item.split_once(':')?.1));
    let devices = items("resource_provider_bandwidths").filter_map(|it| it.parse().inspect_err(warn).ok());
    let inventory = InventoryDefaults::parse(items("resource_provider_inventory_defaults"));
    let mut rates = items("resource_provider_packet_processing_without_direction")
        .chain(items("resource_provider_packet_processing_with_direction"));
    Bandwidth {
        devices: devices.collect(),
        hypervisor: hypervisors.chain(items("resource_provider_default_hypervisor")).next().map(Text::from),
        inventory: inventory.inspect_err(warn).unwrap_or_default(),
        packet_rates: rates.find_map(|it| it.parse().inspect_err(warn).ok()).unwrap_or_default(),
    }
}
