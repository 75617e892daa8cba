//! How a server lets the hosts of an imported cloud switch. `scripts/takeover` does it with Neutron's own agents.

use baryon_lab::{FakeAgent, Server, eventually};
use serde_json::json;

use super::{Target, altered, each, serve};

fn register(server: &Server, number: u8) -> FakeAgent {
    FakeAgent::register(&server.api, &format!("host{number}"), [192, 0, 2, number].into())
}

#[test]
fn a_rehearsal_lets_no_agent_in() {
    let (source, target) = (serve(), Target::new());
    source.api.network("blue");
    target.import(&source.url(), "");
    target.0.start();
    let agent =
        target.0.api.with_header("authorization", &format!("Bearer {}", target.0.api.token("agent", "host")));
    let reply =
        agent.post("/baryon/agent/watch", json!({"versions": [1], "release": "0.1.0", "host": "host"}));
    assert_eq!(reply.status, 503, "{}", reply.body);
    eventually("the log says why", || target.0.log().contains("this import is a rehearsal"));
}

#[test]
fn a_dhcp_server_stays_neutrons_until_the_last_host_of_its_network_has_switched() {
    let (source, target) = (serve(), Target::new());
    let _agents = [1, 2].map(|number| register(&source, number));
    let network = source.api.network("blue");
    source.api.subnet_with(&network, "10.0.0.0/24", json!({"enable_dhcp": false}));
    let server = json!({"device_owner": "network:dhcp", "device_id": "dhcp-1", "binding:host_id": "host1"});
    let server = source.api.port_with(&network, server);
    source.api.port_with(&network, json!({"device_owner": "compute:nova", "binding:host_id": "host2"}));
    let neutron = altered(&source, |_, reply| {
        each(reply, "subnets").for_each(|it| it["enable_dhcp"] = true.into());
        for agent in each(reply, "agents").filter_map(|agent| agent.as_object_mut()) {
            agent.retain(|name, _| !["release", "features"].contains(&name.as_str()));
        }
    });
    target.import(&neutron.url(), "--final");
    target.0.start();
    eventually("it is adopted", || target.0.log().contains("is now Baryon's"));

    let shown = || target.0.api.show("ports", server.id());
    let _first = register(&target.0, 1);
    assert_eq!(shown()["binding:host_id"], "host1");
    let _second = register(&target.0, 2);
    assert_eq!((&shown()["binding:host_id"], shown().ips()), (&json!(""), server.ips()));
    assert_eq!(target.0.api.list("ports").len(), 2, "it is the network's service port now");
}
