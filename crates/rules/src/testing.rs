//! What the tests of the rules share: a [`baryon_sim`] cloud with hosts in two racks.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use baryon_model::{Outcome, Port, Software, Uuid};
pub use baryon_sim::cloud::{create, create_all, delete, update};
pub use serde_json::{Value, json};

const CONFIG: &str = "type_drivers = local,flat,vlan,vxlan,geneve\ntenant_network_types = vxlan
[ml2_type_vlan]\nnetwork_vlan_ranges = rack1:100:199,rack2:200:299";

pub struct Cloud(baryon_sim::cloud::Cloud);

impl Cloud {
    pub fn new(drivers: &str) -> Self {
        Self::with_config(drivers, "")
    }

    pub fn with_config(drivers: &str, ini: &str) -> Self {
        let ini = format!("[ml2]\nmechanism_drivers = {drivers}\n{CONFIG}\n{ini}");
        Self(baryon_sim::cloud::Cloud::with_config(1, &ini))
    }

    pub fn act_as_member_of(&mut self, project: &str) {
        (self.caller.project, self.caller.privileged) = (project.into(), false);
    }

    /// Registers an agent with these jobs, by their names.
    pub fn host(&mut self, name: &str, jobs: Value) {
        self.host_with(name, Software::this_release(), jobs);
    }

    pub fn host_with(&mut self, name: &str, software: Software, jobs: Value) {
        let jobs = Vec::from_iter(jobs.as_object().unwrap().iter().map(|(job, about)| json!({job: about})));
        self.run(json!({"RegisterAgent": [name, software, jobs]})).unwrap();
    }

    /// Registers an OVN chassis in `rack1` and the zone `east`.
    pub fn chassis(&mut self, number: u8) {
        let mut command = baryon_sim::cloud::chassis(number, true);
        let chassis = &mut command["ObserveChassis"][0]["chassis"];
        (chassis["bridge_mappings"], chassis["zones"]) = (json!({"rack1": "br-ex"}), json!(["east"]));
        self.run(command).unwrap();
    }

    /// With the subnet `10.0.0.0/24`.
    pub fn provider_network(&mut self, kind: &str, physnet: Option<&str>) -> Uuid {
        self.network(
            "10.0.0.0/24",
            json!({"provider:network_type": kind, "provider:physical_network": physnet}),
        )
        .0
    }

    pub fn port(&self, id: Uuid) -> Arc<Port> {
        self.snapshot.ports[id.into()].clone()
    }

    #[track_caller]
    pub fn new_port(&mut self, network: Uuid, mut attributes: Value) -> Arc<Port> {
        attributes["network_id"] = json!(network);
        let id = self.create("Port", attributes);
        self.answer_as_external_drivers(id)
    }

    /// A guest's new port, by default on `host1`.
    #[track_caller]
    pub fn bind(&mut self, network: Uuid, mut attributes: Value) -> Arc<Port> {
        attributes["device_owner"] = "compute:nova".into();
        attributes.as_object_mut().unwrap().entry("binding:host_id").or_insert("host1".into());
        self.new_port(network, attributes)
    }

    #[track_caller]
    pub fn update_port(&mut self, port: &Port, changes: Value) -> Arc<Port> {
        self.run(change(port, changes)).unwrap();
        self.answer_as_external_drivers(port.id.0)
    }

    /// They bind all that they are asked about.
    fn answer_as_external_drivers(&mut self, id: Uuid) -> Arc<Port> {
        let port = self.port(id);
        if let Outcome::Asking(pending) = &port.binding.outcome {
            let offer = json!({"segment": pending.question.segments[0], "vif_type": "other", "details": {}});
            let reply =
                json!({"port": id, "generation": port.binding.generation, "verdict": {"Bind": offer}});
            self.run(json!({"ObserveMechanism": [pending.question.driver, [reply], []]})).unwrap();
        }
        self.port(id)
    }

    /// A QoS policy with one rule.
    pub fn policy(&mut self, rule_type: &str, mut rule: Value) -> Uuid {
        let policy = self.create("QosPolicy", json!({}));
        (rule["qos_policy_id"], rule["type"]) = (json!(policy), json!(rule_type));
        self.create("QosRule", rule);
        policy
    }

    /// `expected` is the error's class and type, as in `Conflict PortInUse`, and after `: ` a part of its message.
    #[track_caller]
    pub fn assert_refused(&mut self, command: Value, expected: &str) {
        let error = self.run(command).expect_err(expected);
        let (name, cause) = expected.split_once(": ").unwrap_or((expected, ""));
        assert_eq!(format!("{:?} {}", error.class, error.name), name, "{error}");
        assert!(error.message.contains(cause), "{error} does not mention {cause}");
    }
}

impl Deref for Cloud {
    type Target = baryon_sim::cloud::Cloud;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Cloud {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

pub fn change(port: &Port, changes: Value) -> Value {
    update("Port", port.id.0, changes)
}

/// The job of a Linux bridge agent that has this physical network on `eth1`.
pub fn bridges(physnet: &str) -> Value {
    json!({"interface_mappings": {physnet: "eth1"}, "bridge_mappings": {}})
}

/// The jobs of an agent that has `rack1` for every driver.
pub fn all_jobs() -> Value {
    json!({
        "linux_bridge": bridges("rack1"),
        "routed": {"physnets": ["rack1"], "local_ips": []},
        "sriov": {"device_mappings": {"rack1": ["ens1", "ens2"]}},
    })
}

/// The drivers of a port's levels, from the top.
pub fn bound_by(port: &Port) -> Vec<&str> {
    port.binding.levels().iter().map(|level| level.driver.as_str()).collect()
}

pub fn ips(port: &Port) -> Vec<String> {
    port.ips().map(|ip| ip.to_string()).collect()
}

#[track_caller]
pub fn assert_binding_failed(port: &Port, reason: &str) {
    let Outcome::Failed(refusals) = &port.binding.outcome else { panic!("{:?}", port.binding.outcome) };
    assert!(refusals.iter().any(|refusal| refusal.reason.contains(reason)), "{refusals:?}");
}
