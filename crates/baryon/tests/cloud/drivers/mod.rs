//! Mechanism drivers, and what depends on which one binds a port: segments, QoS and bandwidth.

mod connectivity;
mod emulated_nic;
mod external;
mod placement;
mod policies;
pub mod qos;
mod routed;
pub mod script;
mod segments;
mod sriov;

use baryon_lab::{Api, Reply, Resource, Server};
use serde_json::{Value, json};

use crate::BARYON;

/// A server whose hosts exist on paper alone, with VLANs on `rack1` and `rack2`.
struct Site {
    server: Server,
    /// Has the roles of Nova's user.
    api: Api,
}

impl Site {
    fn new(drivers: &str) -> Self {
        Self::with_config(drivers, "")
    }

    fn with_config(drivers: &str, ini: &str) -> Self {
        let server = Server::builder(BARYON)
            .config(&format!("[ml2]\nmechanism_drivers = {drivers}\n[DEFAULT]\nagent_down_time = 3600"))
            .config("[ml2_type_vlan]\nnetwork_vlan_ranges = rack1:100:199,rack2:200:299")
            .config(ini)
            .start();
        Self { api: as_nova(&server.api), server }
    }

    /// Registers a host with these jobs, as its agent would.
    fn host(&self, name: &str, mut jobs: Value) {
        (jobs["versions"], jobs["host"]) = (json!([1]), json!(name));
        let agent =
            self.api.with_header("authorization", &format!("Bearer {}", self.api.token("agent", name)));
        assert_eq!(agent.request("POST", "/baryon/agent/watch").json(&jobs).send().unwrap().status(), 200);
    }

    /// A provider network on `10.0.0.0/24`.
    fn network(&self, kind: &str, physnet: Option<&str>) -> Resource {
        let network = provider_network(&self.api, kind, physnet);
        self.api.subnet(&network, "10.0.0.0/24");
        network
    }

    /// A new port on `host1`, as the reply to its creation shows it.
    fn bind(&self, network: &Resource, mut more: Value) -> Resource {
        more["device_owner"] = "compute:nova".into();
        more.as_object_mut().unwrap().entry("binding:host_id").or_insert("host1".into());
        self.api.port_with(network, more)
    }
}

fn as_nova(api: &Api) -> Api {
    api.acting_as("admin", "admin,service,member,reader")
}

fn provider_network(api: &Api, kind: &str, physnet: Option<&str>) -> Resource {
    api.create("networks", json!({"provider:network_type": kind, "provider:physical_network": physnet}))
}

/// The job of a Linux bridge agent that has this physical network on `eth1`.
fn bridges(physnet: &str) -> Value {
    json!({"interface_mappings": {physnet: "eth1"}, "bridge_mappings": {}})
}

/// The drivers of a port's levels, from the top.
fn bound_by(port: &Resource) -> Vec<&str> {
    let levels = port["binding:vif_details"]["bound_drivers"].as_object().into_iter().flatten();
    levels.map(|(_, driver)| driver.as_str().unwrap()).collect()
}

/// All that the server can say of why a port is not bound, or not up.
fn diagnosis(api: &Api, port: &Resource) -> String {
    api.get(&format!("baryon/ports/{}/diagnosis", port.id())).expect(200).to_string()
}

#[track_caller]
fn assert_refused(api: &Api, port: &Resource, reason: &str) {
    let diagnosis = diagnosis(api, port);
    assert!(port["binding:vif_type"] == "binding_failed" && diagnosis.contains(reason), "{diagnosis}");
}

#[track_caller]
fn assert_error(reply: Reply, status: u16, name: &str) {
    assert_eq!((reply.status, reply.error_type()), (status, name), "{}", reply.body);
}

/// A policy with these rules, each given by its type and attributes.
pub fn policy(api: &Api, rules: &[(&str, Value)]) -> Resource {
    let id = api.create("qos/policies", json!({})).id().to_owned();
    for (kind, attributes) in rules {
        api.create(&format!("qos/policies/{id}/{kind}_rules"), attributes.clone());
    }
    api.show("qos/policies", &id)
}
