//! The Linux bridge back end.

mod arp;
mod devices;
mod full_kernel;
mod networks;
mod reboot;
mod repair;
mod slow;
mod vif;

use baryon_lab::{Cloud, Guest, Host, PHYSNET, Resource, eventually};
use serde_json::json;

/// A network on `10.0.0.0/24`. `kind` is a `provider:network_type`.
fn network(cloud: &Cloud, kind: &str) -> Resource {
    let mut attributes = json!({"provider:network_type": kind});
    if matches!(kind, "flat" | "vlan") {
        attributes["provider:physical_network"] = PHYSNET.into();
    }
    let network = cloud.api.create("networks", attributes);
    cloud.api.subnet(&network, "10.0.0.0/24");
    network
}

/// A guest with an address, without asking DHCP for it.
fn guest(cloud: &Cloud, host: usize, network: &Resource) -> Guest {
    let guest = cloud.plug(host, &cloud.api.port(network));
    guest.configure(24);
    cloud.api.await_active(&guest.port);
    guest
}

fn bridge_of(network: &Resource) -> String {
    format!("brq{}", &network.id()[..11])
}

fn vxlan_of(network: &Resource) -> String {
    format!("vxlan-{}", network["provider:segmentation_id"])
}

#[track_caller]
fn await_log(host: &Host, text: &str) {
    eventually(&format!("the agent logs '{text}'"), || host.agent_log().contains(text));
}
