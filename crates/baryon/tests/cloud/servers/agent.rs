//! An agent that speaks the protocol to whichever server answers, and reports each of its ports as wired.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use baryon_lab::{Api, eventually};
use serde_json::{Value, json};

pub const HOST: &str = "host1";

/// The generation of each port in the plan.
type Ports = BTreeMap<String, Value>;

/// It runs until it is dropped.
pub struct RoamingAgent(Arc<State>);

#[derive(Default)]
struct State {
    ports: Mutex<Ports>,
    /// How many times it has had a whole plan.
    syncs: AtomicUsize,
}

impl RoamingAgent {
    /// Tries the servers in this order.
    pub fn start(admin: &Api, urls: &[String]) -> Self {
        let token = format!("Bearer {}", admin.token("agent", HOST));
        let servers =
            Vec::from_iter(urls.iter().map(|url| Api::new(url).with_header("authorization", &token)));
        let agent = Self(Arc::default());
        for (task, pause) in [(watch as fn(&Api, &Weak<State>) -> Option<()>, 100), (report, 300)] {
            let (servers, state) = (servers.clone(), Arc::downgrade(&agent.0));
            thread::spawn(move || {
                for server in servers.iter().cycle().take_while(|_| state.strong_count() > 0) {
                    task(server, &state);
                    thread::sleep(Duration::from_millis(pause));
                }
            });
        }
        eventually("the agent has its plan", || agent.syncs() > 0);
        agent
    }

    pub fn ports(&self) -> Vec<String> {
        self.0.ports.lock().unwrap().keys().cloned().collect()
    }

    pub fn syncs(&self) -> usize {
        self.0.syncs.load(Relaxed)
    }
}

fn watch(server: &Api, state: &Weak<State>) -> Option<()> {
    let linux_bridge =
        json!({"interface_mappings": {"physnet1": "eth1"}, "bridge_mappings": {}, "local_ip": "192.0.2.1"});
    let hello = json!({"versions": [1], "host": HOST, "linux_bridge": linux_bridge});
    let response = server.request("POST", "/baryon/agent/watch").json(&hello).send().ok()?;
    let (mut ports, mut is_synced) = (Ports::new(), false);
    for line in BufReader::new(response.error_for_status().ok()?).lines() {
        let (message, state): (Value, _) = (serde_json::from_str(&line.ok()?).ok()?, state.upgrade()?);
        let ports_in =
            |list: &str| message[list].as_array().into_iter().flatten().filter(|it| it["kind"] == "port");
        for key in ports_in("delete") {
            ports.remove(key["id"].as_str()?);
        }
        for port in ports_in("put") {
            ports.insert(port["id"].as_str()?.into(), port["generation"].clone());
        }
        if message["type"] == "synced" {
            is_synced = true;
            state.syncs.fetch_add(1, Relaxed);
        }
        if is_synced {
            state.ports.lock().unwrap().clone_from(&ports);
        }
    }
    None
}

fn report(server: &Api, state: &Weak<State>) -> Option<()> {
    let wired = |(id, generation)| json!({"id": id, "generation": generation, "state": "wired"});
    let ports = Vec::from_iter(state.upgrade()?.ports.lock().unwrap().iter().map(wired));
    let request = server.request("POST", "/baryon/agent/report").timeout(Duration::from_secs(2));
    request.json(&json!({"ports": ports})).send().ok().map(drop)
}
