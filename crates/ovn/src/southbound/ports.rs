//! Whether OVN has wired a port's binding.

use std::collections::HashMap;

use baryon_model::{Binding, Host, Port, PortId, Snapshot, Uuid, WiringState};
use baryon_ovsdb::{Change, Condition, Edit, Monitor, Replica, Row};

use crate::DRIVER;
use crate::name::label;

pub const TABLE: &str = "Port_Binding";

/// What a binding's record should say, where it does not.
#[derive(Debug, Clone, PartialEq)]
pub struct PortFinding {
    pub port: PortId,
    pub host: Host,
    pub generation: u64,
    pub state: WiringState,
}

/// A chassis sets `up` once the port's flows are installed.
pub fn monitor() -> Monitor {
    Monitor::new(TABLE, ["logical_port", "chassis", "external_ids"]).only([Condition::equals("up", true)])
}

/// The monitored rows, by port.
#[derive(Default)]
pub struct PortBindings(HashMap<PortId, Uuid>);

impl PortBindings {
    /// Returns the port that the change is about.
    pub fn update(&mut self, replica: &Replica, change: &Change) -> Option<PortId> {
        let port_of = |row: &Row| row["logical_port"].as_str()?.parse::<PortId>().ok();
        if let Edit::Deleted(row) = &change.edit {
            let port = port_of(row)?;
            // Its successor may have been taken in already.
            if self.0.get(&port) == Some(&change.uuid) {
                self.0.remove(&port);
            }
            return Some(port);
        }
        let port = port_of(replica.row(TABLE, change.uuid)?)?;
        self.0.insert(port, change.uuid);
        Some(port)
    }

    pub fn findings(&self, replica: &Replica, cloud: &Snapshot, port: &Port) -> Vec<PortFinding> {
        let row = self.0.get(&port.id).and_then(|&uuid| replica.row(TABLE, uuid));
        let finding = |binding: &Binding| {
            let verdict = if !port.admin_up || !cloud.networks[port.network].admin_up {
                Err("the port or its network is administratively down".into())
            } else {
                check_claim(replica, row, binding)
            };
            // A binding that has yet to be wired is not news, and saying so would cost every port a commit.
            (verdict.is_ok() != binding.is_wired()).then(|| PortFinding {
                port: port.id,
                host: binding.host.clone(),
                generation: binding.generation,
                state: verdict.map_or_else(WiringState::Down, |()| WiringState::Wired),
            })
        };
        let is_ours = |binding: &&Binding| binding.bottom().is_some_and(|level| level.driver == DRIVER);
        port.bindings().filter(is_ours).filter_map(finding).collect()
    }
}

fn check_claim(replica: &Replica, row: Option<&Row>, binding: &Binding) -> Result<(), String> {
    let claimant = |row: &Row| replica.row("Chassis", row["chassis"].as_uuid()?)?["hostname"].as_str();
    let generation = |row: &Row| row["external_ids"].get(label::GENERATION)?.parse::<u64>().ok();
    match row.and_then(|row| Some((claimant(row)?, generation(row)))) {
        None => {
            Err(format!("no device on the integration bridge of {} has this port's iface-id", binding.host))
        }
        Some((host, _)) if host != binding.host => Err(format!("OVN has the port on {host}")),
        Some((_, seen)) if !binding.is_wired() && seen < Some(binding.generation) => {
            Err("OVN has not yet seen this binding".into())
        }
        Some(_) => Ok(()),
    }
}
