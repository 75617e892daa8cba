//! A client that writes without a pause, and accepts no failure.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use baryon_lab::{Api, Resource, eventually};
use serde_json::json;

use super::tenant::Tenant;

const MAX_PORTS: usize = 20;

pub struct Writer<'a> {
    /// Its ports are on this tenant's network and host, so that each write changes the agents' plans.
    tenant: &'a Tenant<'a>,
    /// What the answers so far say is stored.
    stored: Mutex<Stored>,
    writes: AtomicUsize,
}

struct Stored {
    /// A network whose revision number counts its updates.
    counter: Resource,
    ports: VecDeque<Resource>,
}

impl<'a> Writer<'a> {
    pub fn new(tenant: &'a Tenant) -> Self {
        let stored = Stored { counter: tenant.site.cloud.api.network("counter"), ports: VecDeque::new() };
        Self { tenant, stored: stored.into(), writes: 0.into() }
    }

    /// An update, a new port and the deletion of an old one, each through whichever server is next.
    pub fn write(&self) {
        let (site, mut stored) = (&self.tenant.site, self.stored.lock().unwrap());
        let (api, host) = (&site.cloud.api, site.cloud.hosts[self.tenant.host].name());
        let revision = |network: &Resource| network["revision_number"].as_u64().unwrap();

        let before = revision(&stored.counter);
        stored.counter =
            api.update("networks", stored.counter.id(), json!({"name": format!("after {before}")}));
        assert_eq!(revision(&stored.counter), before + 1, "an update was lost, or made twice");

        let port = json!({"name": "load", "device_owner": "compute:nova", "binding:host_id": host});
        let port = api.port_with(&site.network, port);
        assert_eq!(api.show("ports", port.id())["binding:vif_type"], "tap");
        stored.ports.push_back(port);
        self.writes.fetch_add(2, Relaxed);
        if stored.ports.len() > MAX_PORTS {
            api.delete("ports", stored.ports.pop_front().unwrap().id());
            self.writes.fetch_add(1, Relaxed);
        }
    }

    pub fn writes(&self) -> usize {
        self.writes.load(Relaxed)
    }

    pub fn await_progress(&self) {
        let goal = self.writes() + 12;
        eventually("writes go on", || self.writes() >= goal);
    }

    pub fn assert_stored(&self, api: &Api) {
        let stored = self.stored.lock().unwrap();
        assert_eq!(api.show("networks", stored.counter.id())["name"], stored.counter["name"]);
        let found = api.list(&format!("ports?name=load&network_id={}", self.tenant.site.network.id()));
        let identity = |port: &Resource| (port.id().to_owned(), port.mac().to_owned(), port.ip());
        assert_eq!(
            BTreeSet::from_iter(found.iter().map(identity)),
            BTreeSet::from_iter(stored.ports.iter().map(identity))
        );
    }
}
