//! What an import needs to know of OVN that Neutron's API does not tell.

use std::collections::BTreeMap;
use std::time::Duration;

use baryon_config::Ovn;
use baryon_model::{PortId, Snapshot, Text};
use baryon_ovsdb::{Client, Monitor, Replica, Row};
use baryon_rules::chassis::Observation;

use crate::southbound::chassis::{self, Pings};
use crate::{Error, Table, northbound_endpoint, southbound_endpoint};

/// Neutron's maintenance worker holds this for as long as it runs.
const MAINTENANCE_LOCK: &str = "ovn_db_inconsistencies_periodics";

#[derive(Default)]
pub struct Survey {
    pub chassis: Vec<Observation>,
    /// The priority of each chassis, for each router's gateway that has any.
    pub gateways: BTreeMap<PortId, BTreeMap<Text, u16>>,
}

pub async fn survey(settings: &Ovn) -> Result<Survey, Error> {
    let mut south = Client::connect(&southbound_endpoint(settings)?, "OVN_Southbound").await?;
    south.monitor(chassis::monitors()).await?;
    let chassis = chassis::findings(south.replica(), &Pings::new(Duration::ZERO), &Snapshot::default());

    let mut north = Client::connect(&northbound_endpoint(settings)?, "OVN_Northbound").await?;
    let tables = [
        Monitor::new(Table::Router.as_str(), ["ports", "options"]),
        Monitor::new(Table::RouterPort.as_str(), ["name", "gateway_chassis", "ha_chassis_group"]),
        Monitor::new(Table::ChassisGroup.as_str(), ["ha_chassis"]),
        Monitor::new(Table::GatewayChassis.as_str(), ["chassis_name", "priority"]),
        Monitor::new(Table::GroupChassis.as_str(), ["chassis_name", "priority"]),
    ];
    north.monitor(tables).await?;
    let (replica, mut gateways) = (north.replica(), BTreeMap::new());
    for (_, router) in replica.rows(Table::Router.as_str()) {
        for port in router["ports"].uuids().filter_map(|uuid| replica.row(Table::RouterPort.as_str(), uuid)) {
            let mut chassis = priorities(replica, port);
            // Neutron pins the whole router if its external network is a tunnel.
            chassis.extend(router["options"].get("chassis").map(|name| (name.into(), 1)));
            let id = port["name"].as_str().and_then(|name| name.strip_prefix("lrp-")?.parse::<PortId>().ok());
            gateways.extend(id.zip(Some(chassis).filter(|it| !it.is_empty())));
        }
    }
    Ok(Survey { chassis, gateways })
}

fn priorities(replica: &Replica, port: &Row) -> BTreeMap<Text, u16> {
    let listed = |row: &Row, column: &str, table: Table| {
        Vec::from_iter(row[column].uuids().filter_map(|uuid| replica.row(table.as_str(), uuid)))
    };
    let groups = listed(port, "ha_chassis_group", Table::ChassisGroup);
    let members = groups.into_iter().flat_map(|group| listed(group, "ha_chassis", Table::GroupChassis));
    let entry = |row: &Row| {
        Some((row["chassis_name"].as_str()?.into(), row["priority"].as_integer()?.try_into().ok()?))
    };
    members.chain(listed(port, "gateway_chassis", Table::GatewayChassis)).filter_map(entry).collect()
}

/// Whether Neutron's maintenance worker is connected, which would undo whatever Baryon writes.
pub async fn is_maintained_by_neutron(settings: &Ovn) -> Result<bool, Error> {
    let mut north = Client::connect(&northbound_endpoint(settings)?, "OVN_Northbound").await?;
    Ok(north.is_locked(MAINTENANCE_LOCK).await?)
}
