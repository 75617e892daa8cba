//! Router flavors: their API, the drivers behind them, and several providers in one cloud.

mod api;
mod drivers;
mod together;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;

use baryon_lab::{Api, Cloud, Process, Resource, eventually};
use serde_json::{Value, json};

const PROVIDERS: &str = "[service_providers]
service_provider = L3_ROUTER_NAT:linux:linux
service_provider = L3_ROUTER_NAT:4g:telco.4g
service_provider = L3_ROUTER_NAT:5g:telco.5g";

/// A flavor with one profile, of this driver.
fn flavor(api: &Api, driver: &str) -> Resource {
    let profile =
        api.create("service_profiles", json!({"driver": driver, "metainfo": format!("for {driver}")}));
    api.create("flavors", json!({"service_type": "L3_ROUTER_NAT", "service_profiles": [profile.id()]}))
}

/// The example driver, on the cloud's controller.
struct Driver<'a> {
    cloud: &'a Cloud,
    name: &'static str,
    flavor: Resource,
    token: String,
    process: Option<Process>,
}

impl<'a> Driver<'a> {
    fn new(cloud: &'a Cloud, name: &'static str) -> Self {
        let (flavor, token) = (flavor(&cloud.api, &format!("telco.{name}")), cloud.api.token("driver", name));
        let mut driver = Self { cloud, name, flavor, token, process: None };
        driver.start();
        driver
    }

    fn start(&mut self) {
        let controller = &self.cloud.controller;
        let script =
            controller.write("driver.py", include_str!("../../../../../examples/router-driver/driver.py"));
        let (token, url) = (format!("BARYON_TOKEN={}", self.token), self.cloud.server.url());
        let state = controller.directory().join(format!("{}.json", self.name));
        let words: [&OsStr; 6] = [
            "env".as_ref(),
            token.as_ref(),
            "python3".as_ref(),
            script.as_ref(),
            url.as_ref(),
            state.as_ref(),
        ];
        self.process = Some(controller.spawn(self.name, words));
    }

    fn router(&self) -> Resource {
        self.cloud.api.create("routers", json!({"flavor_id": self.flavor.id()}))
    }

    /// All that it has handled so far, over all its lives.
    fn events(&self) -> Vec<Value> {
        let controller = &self.cloud.controller;
        let log = controller.path_from_outside(controller.directory().join(format!("{}.log", self.name)));
        let log = fs::read_to_string(log).unwrap();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).filter(Value::is_object).collect()
    }

    /// Each event as `ACTION KIND ID`.
    fn headlines(&self) -> BTreeSet<String> {
        let headline =
            |event: &Value| ["action", "kind", "id"].map(|key| event[key].as_str().unwrap()).join(" ");
        self.events().iter().map(headline).collect()
    }

    #[track_caller]
    fn await_event(&self, what: &str, resource: &Resource) {
        let headline = format!("{what} {}", resource.id());
        eventually(&format!("{} has seen: {headline}", self.name), || self.headlines().contains(&headline));
    }
}
