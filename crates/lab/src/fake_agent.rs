//! An agent that only speaks the protocol, for tests and benchmarks of the server that need no packets.

use std::io::{self, BufRead, BufReader, Read};
use std::net::Ipv4Addr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Api, Resource, wait_for};

const HEARTBEAT: Duration = Duration::from_secs(10);
const REPORT: &str = "/baryon/agent/report";

/// A live Linux bridge agent, as far as the server can tell, until it is dropped.
pub struct FakeAgent {
    api: Api,
    hello: Value,
    _alive: mpsc::Sender<()>,
}

impl FakeAgent {
    pub fn register(admin: &Api, host: &str, tunnel_ip: Ipv4Addr) -> Self {
        let api = admin.with_header("authorization", &format!("Bearer {}", admin.token("agent", host)));
        let linux_bridge = json!({"interface_mappings": {}, "bridge_mappings": {}, "local_ip": tunnel_ip});
        let (alive, dropped) = mpsc::channel();
        let hello = json!({"versions": [1], "release": env!("CARGO_PKG_VERSION"), "host": host, "linux_bridge": linux_bridge});
        let agent = Self { api: api.clone(), hello, _alive: alive };

        // The plan is read, so that the server does the work of sending it.
        let mut stream = agent.watch();
        thread::spawn(move || io::copy(&mut stream, &mut io::sink()));
        thread::spawn(move || {
            while dropped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = api.request("POST", REPORT).json(&json!({})).send();
            }
        });
        agent
    }

    #[track_caller]
    pub fn report_wired(&self, port: &Resource) {
        self.report(port, json!({"state": "wired"}));
    }

    #[track_caller]
    pub fn report_down(&self, port: &Resource) {
        self.report(port, json!({"state": "down", "reason": "its tap is gone"}));
    }

    #[track_caller]
    fn report(&self, port: &Resource, mut report: Value) {
        let planned =
            wait_for("the port is in the plan", || self.plan().find(|item| item["id"] == port.id()));
        report["id"] = port.id().into();
        report["generation"] = planned["generation"].clone();
        self.api.post(REPORT, json!({"ports": [report]})).expect(204);
    }

    fn plan(&self) -> impl Iterator<Item = Value> {
        let lines = BufReader::new(self.watch()).lines().map_while(Result::ok);
        lines
            .map(|line| serde_json::from_str::<Value>(&line).expect("a message"))
            .take_while(|message| message["type"] != "synced")
            .flat_map(|message| message["put"].as_array().cloned().unwrap_or_default())
    }

    fn watch(&self) -> impl Read + use<> {
        let response = self.api.request("POST", "/baryon/agent/watch").json(&self.hello).send();
        response.and_then(|response| response.error_for_status()).expect("the stream of the plan")
    }
}
