//! What only the OVN back end does. The packet tests that both back ends share are with their topics.

mod databases;
mod gateways;
mod multihoming;
mod ports;

use baryon_lab::{Cloud, CloudBuilder, Ovn, eventually};

pub fn cloud() -> CloudBuilder {
    Cloud::builder(crate::BARYON).backend(Ovn)
}

/// Waits until the northbound database mentions this id, or else has ceased to.
#[track_caller]
pub fn await_northbound(cloud: &Cloud, id: &str, present: bool) {
    let what = format!("the northbound database {} {id}", if present { "has" } else { "lacks" });
    eventually(&what, || northbound(cloud).contains(id) == present);
}

/// Every row of the northbound database.
pub fn northbound(cloud: &Cloud) -> String {
    cloud.controller.sh("ovsdb-client dump --format=json unix:/run/ovn/ovnnb_db.sock")
}
