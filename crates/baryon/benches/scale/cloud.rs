//! A cloud of some size on SQLite. Each network has 10 ports, and each project and each host 100.

use std::time::Duration;

use baryon_lab::{Api, Server};
use serde_json::{Value, json};

use crate::agents::{Agents, MAX_CONNECTED};
use crate::load::{Call, Figures, Load};

const CONNECTIONS: usize = 16;
const DURATION: Duration = Duration::from_secs(3);

/// Makes the request with this number.
type Operation = fn(&Cloud, usize) -> Call;

pub const OPERATIONS: [(&str, Operation); 5] = [
    ("Show a port", |cloud, number| {
        let id = &cloud.ports[cloud.pick(number)];
        Call { method: "GET", path: format!("/v2.0/ports/{id}"), body: String::new(), proof: id.clone() }
    }),
    ("List a device's ports", |cloud, number| {
        let (path, proof) = (
            format!("/v2.0/ports?device_id={}", device_of(cloud.pick(number))),
            &cloud.ports[cloud.pick(number)],
        );
        Call { method: "GET", path, body: String::new(), proof: proof.clone() }
    }),
    ("Rename a port", |cloud, number| cloud.update(number, "name", format!("name{number}"))),
    ("Bind a port", |cloud, number| {
        let host = (cloud.host_of(cloud.pick(number)) + 1 + number / cloud.ports.len()) % cloud.hosts();
        cloud.update(number, "binding:host_id", format!("host{host}"))
    }),
    ("Create a port", |cloud, number| {
        let network = cloud.pick(number) / 10;
        let port = json!({"network_id": cloud.networks[network], "project_id": project_of(network)});
        let (body, proof) = (json!({"port": port}).to_string(), "ip_address".into());
        Call { method: "POST", path: "/v2.0/ports".into(), body, proof }
    }),
];

pub struct Cloud {
    pub agents: Agents,
    pub server: Server,
    pub ports: Vec<String>,
    networks: Vec<String>,
}

impl Cloud {
    pub fn build(ports: usize) -> Self {
        let server = crate::builder().start();
        let (api, hosts) = (&server.api, ports / 100);
        let agents = Agents::start(&server, hosts);
        let networks =
            create(api, "networks", ports / 10, |network| json!({"project_id": project_of(network)}));
        create(api, "subnets", networks.len(), |network| {
            let (id, project) = (&networks[network], project_of(network));
            json!({"network_id": id, "project_id": project, "ip_version": 4, "cidr": "10.0.0.0/16"})
        });
        let ports = create(api, "ports", ports, |port| {
            json!({
                "network_id": networks[port / 10], "project_id": project_of(port / 10),
                "device_id": device_of(port), "device_owner": "compute:nova",
                "binding:host_id": format!("host{}", scatter(port) % hosts),
            })
        });
        agents.await_quiet();
        let cloud = Self { agents, server, ports, networks };
        let wired = cloud.ports_with_agents().next().expect("a port");
        cloud.server.api.await_status("ports", &cloud.ports[wired], "ACTIVE");
        cloud
    }

    /// Those whose hosts are connected.
    pub fn ports_with_agents(&self) -> impl Iterator<Item = usize> {
        (0..).map(|turn| self.pick(turn)).filter(|&port| self.host_of(port) < MAX_CONNECTED)
    }

    pub fn host_of(&self, port: usize) -> usize {
        scatter(port) % self.hosts()
    }

    pub fn measure(&self, operation: Operation) -> Figures {
        let load = Load {
            server: self.server.address(),
            token: "admin:admin",
            connections: CONNECTIONS,
            duration: DURATION,
        };
        let figures = load.run(|connection, turn| operation(self, turn * CONNECTIONS + connection));
        self.agents.await_quiet();
        figures
    }

    fn hosts(&self) -> usize {
        self.ports.len() / 100
    }

    /// Goes round all the ports, and far from the last one, so that no cache helps.
    fn pick(&self, number: usize) -> usize {
        number * 7919 % self.ports.len()
    }

    fn update(&self, number: usize, attribute: &str, value: String) -> Call {
        let path = format!("/v2.0/ports/{}", self.ports[self.pick(number)]);
        Call { method: "PUT", path, body: json!({"port": {attribute: value}}).to_string(), proof: value }
    }
}

fn project_of(network: usize) -> String {
    format!("{:032x}", network / 10)
}

fn device_of(port: usize) -> String {
    format!("00000000-0000-4000-8000-{port:012}")
}

/// A scheduler spreads a project's guests over the hosts.
fn scatter(port: usize) -> usize {
    fastrand::Rng::with_seed(port as u64).usize(..)
}

/// Returns the new ids.
fn create(api: &Api, collection: &str, count: usize, item: impl Fn(usize) -> Value) -> Vec<String> {
    const BULK: usize = 500;
    let bulk = |first: usize| {
        let items = Vec::from_iter((first..count.min(first + BULK)).map(&item));
        let made = api.post(&format!("{collection}?fields=id"), json!({collection: items})).expect(201);
        Vec::from_iter(
            (0..items.len()).map(|place| made[collection][place]["id"].as_str().expect("an id").to_owned()),
        )
    };
    (0..count).step_by(BULK).flat_map(bulk).collect()
}
