//! Guests' VLAN tags: trunks, and networks that carry tags as they are.

mod subports;
mod transparency;

use baryon_lab::{Api, Resource};
use serde_json::{Value, json};

pub fn subport(port: &Resource, tag: u16) -> Value {
    json!({"port_id": port.id(), "segmentation_type": "vlan", "segmentation_id": tag})
}

pub fn network(api: &Api, cidr: &str) -> Resource {
    let network = api.network(cidr);
    api.subnet(&network, cidr);
    network
}
