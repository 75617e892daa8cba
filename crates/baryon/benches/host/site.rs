//! A cloud of one host, with two guests among however many ports.

use baryon_host_kernel::{TapOptions, add_tap};
use baryon_lab::{Cloud, Guest, Host, Resource, eventually};
use serde_json::{Value, json};

/// The TCP port that the client may reach.
pub const PORT: u16 = 30_000;

pub struct Site {
    pub client: Guest,
    pub server: Guest,
    /// Has no port security, and no address yet.
    pub stranger: Guest,
    pub network: Resource,
    /// A group whose members may reach the server, once it [has some](Self::add_members).
    pub friends: Resource,
    pub cloud: Cloud,
}

impl Site {
    pub fn new(ports: usize, rules: u16) -> Self {
        let quotas = ["port", "network", "subnet", "security_group", "security_group_rule"]
            .map(|kind| format!("quota_{kind} = -1\n"));
        let cloud = Cloud::builder(env!("CARGO_BIN_EXE_baryon"))
            .hosts(1)
            .server_config(&format!("[quotas]\n{}", quotas.concat()))
            .start();
        let network = network(&cloud);
        let port = |_| {
            let group = cloud.api.group("own");
            let rules: Vec<Value> = (0..rules).rev().map(|number| rule(&group, number)).collect();
            cloud.api.post("security-group-rules", json!({"security_group_rules": rules})).expect(201);
            cloud.api.port_with(&network, json!({"security_groups": [group.id()]}))
        };
        let ports: Vec<Resource> = (0..ports.max(2)).map(port).collect();
        for port in &ports[2..] {
            cloud.api.update("ports", port.id(), json!({"binding:host_id": cloud.hosts[0].name()}));
            make_tap(&cloud.hosts[0], port);
        }
        let [client, server] = [0, 1].map(|number| cloud.plug(0, &ports[number]));
        client.configure(16);
        server.configure(16);
        let stranger = cloud.plug(0, &cloud.api.port_with(&network, json!({"port_security_enabled": false})));
        eventually("all ports are ACTIVE", || {
            cloud.api.list("ports?binding:host_id=host1&status=DOWN&fields=id").is_empty()
        });
        Self { client, server, stranger, network, friends: cloud.api.group("friends"), cloud }
    }

    pub fn host(&self) -> &Host {
        &self.cloud.hosts[0]
    }

    pub fn new_network(&self) -> Resource {
        network(&self.cloud)
    }

    /// Ports on no host. Returns once this host has heard of them.
    pub fn add_members(&self, count: usize) {
        let (api, group) = (&self.cloud.api, self.server.port["security_groups"][0].clone());
        let member = json!({"network_id": self.network.id(), "security_groups": [self.friends.id()]});
        for start in (0..count).step_by(500) {
            api.post("ports", json!({"ports": vec![&member; (count - start).min(500)]})).expect(201);
        }
        let rule =
            json!({"security_group_id": group, "direction": "ingress", "remote_group_id": self.friends.id()});
        api.create("security-group-rules", rule);
        eventually("the host has the members", || self.chains().contains(self.friends.id()));
    }

    /// With their handles, which are never used twice, and without set elements.
    pub fn chains(&self) -> String {
        self.host().sh("for family in bridge inet; do nft --handle --terse list table $family baryon; done")
    }
}

fn network(cloud: &Cloud) -> Resource {
    let network = cloud.api.network("bench");
    cloud.api.subnet(&network, "10.0.0.0/16");
    network
}

/// Rule 0 lets the measured traffic in, which has to be looked up among all the others.
fn rule(group: &Resource, number: u16) -> Value {
    let (prefix, port) = match number {
        0 => ("10.0.0.0/16".into(), PORT),
        _ => (format!("10.{}.{}.0/24", 1 + number / 256, number % 256), 1000 + 2 * number),
    };
    json!({"security_group_id": group.id(), "direction": "ingress", "protocol": "tcp",
           "remote_ip_prefix": prefix, "port_range_min": port, "port_range_max": port})
}

pub fn make_tap(host: &Host, port: &Resource) {
    host.enter(|| add_tap(&port.tap_name(), TapOptions::default())).expect("a tap");
}
