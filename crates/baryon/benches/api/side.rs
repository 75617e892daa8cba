//! One service under test, with its ports, and the operations that are measured on it.

use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, Instant};

use baryon_lab::{Api, Resource, output_of};
use serde_json::{Value, json};

use crate::load::{Call, Figures, Load};
use crate::memory;
use crate::northbound::{self, Arrival};

/// The rig's OVN has a chassis on each.
pub const HOSTS: [&str; 2] = ["compute-1", "compute-2"];

pub struct Side {
    name: &'static str,
    api: Api,
    server: SocketAddr,
    /// The address of a northbound database that it writes to after it has answered.
    northbound: Option<String>,
    token: String,
    pids: Vec<u32>,
    network: Resource,
    ports: Vec<Resource>,
}

pub struct Results {
    pub name: &'static str,
    pub operations: Vec<(&'static str, Figures)>,
    pub arrivals: Vec<(&'static str, Arrival)>,
    pub memory: f64,
}

impl Results {
    pub fn rate_of(&self, operation: &str) -> f64 {
        self.operations.iter().find(|(name, _)| *name == operation).expect("an operation").1.rate
    }
}

pub fn rig(part: &str) -> Command {
    Command::new(format!("{}/../../rig/{part}", env!("CARGO_MANIFEST_DIR")))
}

pub fn url(part: &str) -> String {
    output_of(rig(part).arg("url")).trim().into()
}

/// The service's own processes, without its database and OVN.
pub fn pids(part: &str) -> Vec<u32> {
    let own = |line: &str| match line.split_once(' ')? {
        ("api" | "periodic" | "maintenance", pid) => pid.parse().ok(),
        _ => None,
    };
    output_of(rig(part).arg("pids")).lines().filter_map(own).collect()
}

impl Side {
    pub fn populate(name: &'static str, url: &str, token: &str, count: usize, pids: Vec<u32>) -> Self {
        eprintln!("{name}: making {count} ports");
        let api = Api::new(url).with_header("x-auth-token", token);
        let network = api.network("bench");
        api.subnet(&network, "10.0.0.0/11");
        api.put(&format!("quotas/{}", network.text("project_id")), json!({"quota": {"port": -1}}))
            .expect(200);
        let new_port = |n: usize| {
            let device = format!("00000000-0000-4000-8000-{n:012}");
            json!({"network_id": network.id(), "device_owner": "compute:nova", "device_id": device})
        };
        for batch in (0..count).map(new_port).collect::<Vec<Value>>().chunks(10) {
            api.post("ports", json!({"ports": batch})).expect(201);
        }
        let mut ports = api.list(&format!("ports?network_id={}", network.id()));
        ports.retain(|port| port["device_owner"] == "compute:nova");
        assert_eq!(ports.len(), count);
        let server = url.trim_start_matches("http://").parse().expect("an address");
        Self { name, api, server, northbound: None, token: token.into(), pids, network, ports }
    }

    pub fn with_ovn(self) -> Self {
        Self { northbound: Some(output_of(rig("baryon").arg("nb")).trim().into()), ..self }
    }

    pub fn measure(self, connections: usize, duration: Duration) -> Results {
        let load = Load { server: self.server, token: &self.token, connections, duration };
        // Each connection has ports of its own, and goes round them.
        let share = self.ports.len() / connections;
        let port = |client: usize, turn: usize| &self.ports[client * share + turn % share];
        let get = |path: String, port: &Resource| Call {
            method: "GET",
            path,
            body: String::new(),
            proof: port.id().into(),
        };
        let show = |client, turn| get(format!("/v2.0/ports/{}", port(client, turn).id()), port(client, turn));
        let by_device = |client, turn| {
            get(format!("/v2.0/ports?device_id={}", port(client, turn).text("device_id")), port(client, turn))
        };
        let list = |client, turn| get("/v2.0/ports".into(), port(client, turn));
        // Each round moves every port to the other host, so no request is one that changes nothing.
        let bind = |client, turn| {
            let host = HOSTS[turn / share % 2];
            let body = json!({"port": {"binding:host_id": host}}).to_string();
            Call {
                method: "PUT",
                path: format!("/v2.0/ports/{}", port(client, turn).id()),
                body,
                proof: host.into(),
            }
        };
        let body = json!({"port": {"network_id": self.network.id()}}).to_string();
        let create = |_, _| Call {
            method: "POST",
            path: "/v2.0/ports".into(),
            body: body.clone(),
            proof: "ip_address".into(),
        };

        Load { duration: Duration::from_secs(1), ..load }.run(show); // fills the token caches
        let mut operations = vec![
            ("Show a port", load.run(show)),
            ("List a device's ports", load.run(by_device)),
            ("List all ports, one client", Load { connections: 1, ..load }.run(list)),
        ];
        let mut arrivals = Vec::new();
        let mut write = |name, call: &dyn Fn(usize, usize) -> Call| {
            eprintln!("{}: {name}", self.name);
            let start = Instant::now();
            let figures = load.run(call);
            if let Some(address) = &self.northbound {
                arrivals.push((name, northbound::arrival(address, &self.api, start, figures.rate)));
            }
            operations.push((name, figures));
        };
        write("Bind a port", &bind);
        // Before the ports are many more for the faster side.
        let memory = self.pids.iter().copied().map(memory::of_tree).sum();
        write("Create a port", &create);
        Results { name: self.name, operations, arrivals, memory }
    }
}
