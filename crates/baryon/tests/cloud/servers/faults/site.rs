//! Three servers with OVN, an agent and a stand-in for Nova.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use baryon_lab::{Api, FakeServer, Reply, Resource, SqlServer, eventually, wait_for};
use fastrand::Rng;
use serde_json::{Value, json};

use super::super::agent::{HOST, RoamingAgent};
use super::super::trio::Trio;
use super::client::{Client, Event, Operation, Outcome, PORT_QUOTA};
use super::ovn::Ovn;

const CLIENTS: u64 = 6;

/// So few VLANs that networks get VNIs too.
const SEGMENTS: &str = "[ml2]\nmechanism_drivers = linuxbridge,ovn\ntenant_network_types = vlan,vxlan
[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1:1:4\n[ml2_type_vxlan]\nvni_ranges = 1:999";

pub struct Site<'a> {
    pub trio: Trio<'a>,
    pub ovn: Ovn,
    pub history: Mutex<Vec<Event>>,
    /// Every port is on it.
    pub network: Resource,
    /// Networks that all clients rename.
    pub registers: [Resource; 2],
    agent: RoamingAgent,
    nova: FakeServer,
}

impl<'a> Site<'a> {
    pub fn start(nodes: &'a [SqlServer]) -> Self {
        let (ovn, nova) =
            (Ovn::start(), FakeServer::start(|asked| Some(Reply::new(200, accepted(&asked.body)))));
        let config = format!(
            "{SEGMENTS}\n{}\n[quotas]\nquota_port = {PORT_QUOTA}\n[nova]\nauth_type = none\nendpoint_override = {}",
            ovn.config(),
            nova.url()
        );
        let trio = Trio::start(nodes, &config);
        let api = &trio.servers[trio.leader()].api;
        let network = api.create("networks", json!({"shared": true}));
        api.subnet_with(&network, "10.0.0.0/26", json!({"enable_dhcp": false}));
        let (registers, agent) =
            (["", ""].map(|name| api.network(name)), RoamingAgent::start(api, &trio.urls()));
        Self { trio, ovn, history: Mutex::default(), network, registers, agent, nova }
    }

    /// Keeps the clients at work while `work` runs.
    pub fn under_load<T: Send>(&self, seed: u64, work: impl FnOnce() -> T + Send) -> T {
        let is_over = &AtomicBool::new(false);
        thread::scope(|scope| {
            for number in 0..CLIENTS {
                let mut client = Client::new(self, Rng::with_seed(seed * CLIENTS + number));
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        client.act();
                    }
                });
            }
            let outcome = scope.spawn(work).join();
            is_over.store(true, Relaxed);
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Waits until every server has answered some more writes.
    pub fn await_progress(&self) {
        let start = Instant::now();
        eventually("every server answers writes", || {
            let history = self.history.lock().unwrap();
            let recent = history.iter().rev().take_while(|event| event.end > start);
            let writes =
                recent.filter(|event| event.start > start && event.is_write() && event.answer().is_some());
            let mut counts = [0; 3];
            writes.for_each(|event| counts[event.server] += 1);
            counts.iter().all(|count| *count >= 5)
        });
    }

    /// Waits until the servers, OVN, the agent and Nova agree, and adds a last read of everything to the history.
    pub fn await_agreement(&self) {
        // One server reads the state from the tables alone.
        self.trio.servers[0].restart();
        let mut complaint = "";
        let state = wait_for("everything agrees", || {
            let lists = self.trio.servers.iter().map(|server| lists_of(&server.api));
            let mut states = lists.collect::<Option<Vec<_>>>()?;
            states.dedup();
            let disagreement =
                if states.len() > 1 { Some("a server") } else { self.who_disagrees(&states[0]) };
            if let Some(who) = disagreement.filter(|who| std::mem::replace(&mut complaint, who) != *who) {
                println!("{who} does not agree yet");
            }
            disagreement.is_none().then(|| states.remove(0))
        });

        let mut history = self.history.lock().unwrap();
        let (now, all) = (Instant::now(), state.concat());
        let made =
            history.iter().filter(|event| matches!(event.operation, Operation::Create)).filter_map(Event::id);
        let ids = BTreeSet::from_iter(made.chain(all.iter().map(Resource::id)).map(String::from));
        for id in ids {
            let found = all.iter().find(|resource| resource.id() == id);
            let outcome =
                found.map_or(Outcome::Refused(404), |resource| Outcome::Answered(resource.0.clone()));
            history.push(Event { server: 0, start: now, end: now, operation: Operation::Show(id), outcome });
        }
    }

    fn who_disagrees(&self, [networks, ports]: &[Vec<Resource>; 2]) -> Option<&'static str> {
        let ids =
            |list: &[Resource]| BTreeSet::from_iter(list.iter().map(|resource| resource.id().to_owned()));
        let guests = Vec::from_iter(ports.iter().filter(|port| port["binding:host_id"] == HOST).cloned());
        if self.ovn.ids_in("Logical_Switch") != ids(networks)
            || self.ovn.ids_in("Logical_Switch_Port") != ids(ports)
        {
            return Some("OVN");
        }
        if BTreeSet::from_iter(self.agent.ports()) != ids(&guests)
            || guests.iter().any(|port| port["status"] != "ACTIVE")
        {
            return Some("the agent");
        }

        let asked = self.nova.asked();
        let events = asked.iter().flat_map(|asked| asked.body["events"].as_array().unwrap());
        let heard = BTreeSet::from_iter(events.map(|event| (event["name"].as_str(), event["tag"].as_str())));
        let history = self.history.lock().unwrap();
        let made = history.iter().filter_map(Event::answer).filter(|made| made["binding:host_id"] == HOST);
        let gone = made
            .map(|port| port["id"].as_str())
            .filter(|id| guests.iter().all(|port| Some(port.id()) != *id));
        let plugged = guests.iter().map(|port| (Some("network-vif-plugged"), Some(port.id())));
        let mut due = gone.map(|id| (Some("network-vif-deleted"), id)).chain(plugged);
        due.any(|event| !heard.contains(&event)).then_some("Nova")
    }
}

fn lists_of(api: &Api) -> Option<[Vec<Resource>; 2]> {
    let list = |name| Some(api.get(name).body[name].as_array()?.iter().cloned().map(Resource).collect());
    Some([list("networks")?, list("ports")?])
}

fn accepted(request: &Value) -> Value {
    let mut answer = request.clone();
    answer["events"].as_array_mut().unwrap().iter_mut().for_each(|event| event["code"] = 200.into());
    answer
}
