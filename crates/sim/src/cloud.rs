//! A cloud without a server: the real rules on a snapshot, and requests to feed them.

use std::fs;
use std::sync::Arc;

use baryon_config::{ServerSettings, Sources};
use baryon_model::{Apply, Change, Provider, Router, Snapshot, Timestamp, Txn, Uuid, Work};
use baryon_rules::{Caller, Engine, Error, Output, Request, Result, StandardAttributes};
use serde_json::{Value, json};

const CONFIG: &str = "[ml2]\nmechanism_drivers = ovn\ntype_drivers = flat,vlan,geneve\ntenant_network_types = geneve
[ml2_type_geneve]\nvni_ranges = 1:999\nmax_header_size = 38\n[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1:1:999";

pub struct Cloud {
    pub snapshot: Snapshot,
    /// All since they were last taken.
    pub changes: Vec<Change>,
    /// At first an admin of the project `p`.
    pub caller: Caller,
    /// Of the last command, also if it was refused.
    pub work: Work,
    engine: Engine,
    clock: i64,
}

impl Cloud {
    /// With the OVN back end.
    pub fn new(seed: u64) -> Self {
        Self::with_config(seed, "")
    }

    /// `ini` overrides the usual settings.
    pub fn with_config(seed: u64, ini: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("{CONFIG}\n{ini}\n")).unwrap();
        let (settings, _) =
            ServerSettings::load(&Sources { files: vec![file.path().into()], dirs: vec![] }).unwrap();
        let snapshot = Snapshot { epoch: Uuid::new_v4(), ..Snapshot::default() };
        let caller = Caller { project: "p".into(), privileged: true, ..Caller::default() };
        Self {
            snapshot,
            changes: Vec::new(),
            caller,
            work: Work::default(),
            engine: Engine::seeded(Arc::new(settings), seed),
            clock: 0,
        }
    }

    pub fn now(&self) -> Arc<Snapshot> {
        Arc::new(self.snapshot.clone())
    }

    /// Runs a command, given in its JSON form.
    pub fn run(&mut self, command: Value) -> Result<Output> {
        let command = serde_json::from_value(command).map_err(Error::invalid)?;
        let request = Request { caller: self.caller.clone(), command };
        self.clock += 1;
        let mut txn = Txn::begin(&mut self.snapshot, Timestamp(self.clock));
        let outcome = self.engine.apply(&mut txn, request);
        self.work = txn.work();
        let output = outcome?;
        self.changes.extend(txn.commit());
        Ok(output)
    }

    #[track_caller]
    pub fn create(&mut self, kind: &str, attributes: Value) -> Uuid {
        self.run(create(kind, attributes)).unwrap().created()[0]
    }

    /// A router as a flavor of that provider would make it.
    pub fn router(&mut self, provider: Provider) -> Uuid {
        let id = self.create("Router", json!({}));
        let mut txn = Txn::begin(&mut self.snapshot, Timestamp(self.clock));
        txn.edit::<Router>(id.into(), |router| router.provider = provider);
        self.changes.extend(txn.commit());
        id
    }

    /// A network with one subnet. Returns both ids.
    pub fn network(&mut self, cidr: &str, attributes: Value) -> (Uuid, Uuid) {
        let network = self.create("Network", attributes);
        (network, self.create("Subnet", json!({"network_id": network, "ip_version": 4, "cidr": cidr})))
    }
}

pub fn create(kind: &str, attributes: Value) -> Value {
    create_all(kind, [attributes])
}

/// A bulk request.
pub fn create_all(kind: &str, items: impl IntoIterator<Item = Value>) -> Value {
    let split = |mut attributes: Value| {
        json!([attributes.as_object_mut().map(StandardAttributes::split_off), attributes])
    };
    json!({"Edit": {kind: {"Create": Vec::from_iter(items.into_iter().map(split))}}})
}

pub fn update(kind: &str, id: Uuid, mut changes: Value) -> Value {
    let standard = changes.as_object_mut().map(StandardAttributes::split_off);
    json!({"Edit": {kind: {"Update": {"id": id, "standard": standard, "changes": changes}}}})
}

pub fn delete(kind: &str, id: Uuid) -> Value {
    json!({"Edit": {kind: {"Delete": {"id": id}}}})
}

pub fn chassis(number: u8, gateway: bool) -> Value {
    let name = format!("host{number}");
    json!({"ObserveChassis": [{"id": Uuid::from_u128(number.into()), "host": name, "alive": true, "chassis": {
        "name": name, "bridge_mappings": {"physnet1": "br-ex"}, "integration_bridge": "br-int",
        "datapath_type": "system", "vhost_user": false, "gateway": gateway, "zones": []}}]})
}
