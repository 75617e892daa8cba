//! Whether OVN has wired a port's binding.

use std::collections::HashMap;

use baryon_model::driver::OVN;
use baryon_model::{Binding, Host, Port, PortId, Snapshot, Text, Uuid, WiringState};
use baryon_ovsdb::{Change, Condition, Datum, Edit, Monitor, Replica, Row};
use baryon_rules::binding::Observation;

use super::arrivals::{Arrivals, Awaited};
use super::conversion::holder;
use crate::name::label;

pub const TABLE: &str = "Port_Binding";
/// Where a migrating guest is going.
const ADDITIONAL: &str = "additional_chassis";

/// The ports that a chassis has claimed.
pub fn monitor(replica: &Replica) -> Monitor {
    let claims =
        ["chassis", ADDITIONAL].into_iter().filter(|column| replica.schema().has_column(TABLE, column));
    let claimed: Vec<_> = claims.map(|column| Condition::differs(column, Datum::EMPTY)).collect();
    Monitor::new(TABLE, ["logical_port", "chassis", ADDITIONAL, "up", "mac", "external_ids"]).only(claimed)
}

#[derive(Default)]
pub struct PortBindings {
    /// The monitored rows, by their logical ports.
    rows: HashMap<Text, Uuid>,
    pub arrivals: Arrivals,
}

impl PortBindings {
    /// Returns the port that the change is about.
    pub fn update(&mut self, replica: &Replica, change: &Change) -> Option<PortId> {
        let row =
            if let Edit::Deleted(row) = &change.edit { row } else { replica.row(TABLE, change.uuid)? };
        let name = row["logical_port"].as_str()?;
        if !matches!(change.edit, Edit::Deleted(_)) {
            self.rows.insert(name.into(), change.uuid);
        } else if self.rows.get(name) == Some(&change.uuid) {
            // Otherwise its successor has been taken in already.
            self.rows.remove(name);
        }
        name.parse().ok()
    }

    pub(super) fn row<'a>(&self, replica: &'a Replica, logical_port: &str) -> Option<&'a Row> {
        replica.row(TABLE, *self.rows.get(logical_port)?)
    }

    /// Whether the host that the port has vacated has let it go, or never will.
    pub fn is_released(&mut self, replica: &Replica, port: &Port) -> bool {
        let Some(host) = &port.vacated else { return false };
        let row = self.row(replica, &port.id.to_string());
        let holder = row.and_then(|row| holder(replica, row));
        holder.is_none_or(|chassis| chassis["hostname"].as_str() != Some(host))
            || self.arrivals.is_overdue(Awaited::Release(port.id))
    }

    /// What the port's bindings should say, where they do not.
    pub fn findings(&mut self, replica: &Replica, cloud: &Snapshot, port: &Port) -> Vec<(Host, Observation)> {
        let row = self.row(replica, &port.id.to_string());
        let finding = |binding: &Binding| {
            let claim = check_claim(replica, row, binding, |chassis| {
                self.arrivals.has_flows(replica, cloud, Awaited::Flows(port.id), &[chassis])
            });
            let wiring = match claim {
                Ok(()) if cloud.is_enabled(port) => WiringState::Wired,
                Ok(()) => WiringState::Down(WiringState::DISABLED.into()),
                Err(reason) if binding.is_plugged() => WiringState::Down(reason),
                // A binding that has yet to be wired is not news, and saying so would cost every port a commit.
                Err(_) => return None,
            };
            let (host, generation) = (binding.host.clone(), binding.generation);
            (wiring != binding.wiring).then_some((host, Observation { port: port.id, generation, wiring }))
        };
        port.bindings().filter(|binding| binding.is_carried_by(OVN)).filter_map(finding).collect()
    }
}

/// `has_flows` is asked about a chassis that is not the port's main one.
fn check_claim(
    replica: &Replica,
    row: Option<&Row>,
    binding: &Binding,
    has_flows: impl FnOnce(&Row) -> bool,
) -> Result<(), String> {
    let unclaimed =
        || format!("no device on the integration bridge of {} has this port's iface-id", binding.host);
    let row = row.ok_or_else(unclaimed)?;
    let claimants = |column| row[column].uuids().filter_map(|uuid| replica.row("Chassis", uuid));
    let is_here = |chassis: &&Row| chassis["hostname"].as_str() == Some(&binding.host);
    let additional = claimants(ADDITIONAL).find(is_here);
    if additional.is_none() && !claimants("chassis").any(|chassis| is_here(&chassis)) {
        let elsewhere = claimants("chassis").find_map(|chassis| chassis["hostname"].as_str());
        return Err(elsewhere.map_or_else(unclaimed, |host| format!("OVN has the port on {host}")));
    }
    // `up` is false for a moment when a destination becomes the main chassis, and its flows stay.
    if binding.is_plugged() {
        return Ok(());
    }
    let generation = row["external_ids"].get(label::GENERATION).and_then(|it| it.parse::<u64>().ok());
    if generation < Some(binding.generation) {
        return Err("OVN has not yet seen this binding".into());
    }
    // The main chassis sets `up` once the port's flows are installed.
    let is_ready = additional.map_or(row["up"] == true.into(), has_flows);
    is_ready.then_some(()).ok_or_else(|| "OVN has yet to install the port's flows".into())
}
