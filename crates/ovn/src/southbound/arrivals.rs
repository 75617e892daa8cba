//! When a migration's destination has installed the port's flows.
//!
//! Only a port's main chassis says so. But every chassis echoes `nb_cfg` once it has the flows for all that
//! came before, so a destination is ready when it has echoed a value that followed its claim.

use std::collections::HashMap;

use baryon_model::PortId;
use baryon_ovsdb::{Replica, Row};

/// The echo that each port is waiting for. A port that nobody asks about in a round is forgotten.
#[derive(Default)]
pub struct Arrivals {
    earlier: HashMap<PortId, i64>,
    waiting: HashMap<PortId, i64>,
}

impl Arrivals {
    /// Returns the ports to ask about again.
    pub fn start_round(&mut self) -> impl Iterator<Item = PortId> {
        self.earlier = std::mem::take(&mut self.waiting);
        self.earlier.keys().copied()
    }

    /// `chassis` has claimed the port.
    pub fn has_flows(&mut self, replica: &Replica, port: PortId, chassis: &Row) -> bool {
        let next = replica.global("SB_Global", "nb_cfg").as_integer().unwrap_or(0) + 1;
        // A northbound database that was made anew counts from the start.
        let awaited = self.earlier.get(&port).map_or(next, |&awaited| awaited.min(next));
        let private = replica.rows("Chassis_Private").find(|(_, row)| row["name"] == chassis["name"]);
        let has_echoed = private.and_then(|(_, row)| row["nb_cfg"].as_integer()) >= Some(awaited);
        if !has_echoed {
            self.waiting.insert(port, awaited);
        }
        has_echoed
    }

    pub fn has_new(&self) -> bool {
        self.waiting.keys().any(|port| !self.earlier.contains_key(port))
    }
}
