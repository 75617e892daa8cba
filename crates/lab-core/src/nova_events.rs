//! A fake of Nova's API of external events.

use serde_json::json;

use crate::{Cloud, FakeServer, Reply};

/// Takes the server's events as Nova would.
pub struct NovaEvents(FakeServer);

impl NovaEvents {
    /// Restarts the server, to point it here.
    pub fn start(cloud: &Cloud) -> Self {
        let fake_server = cloud.controller.enter(|| {
            FakeServer::start(|asked| {
                let receipts = asked.body["events"].as_array()?.iter().map(|_| json!({"code": 200}));
                Some(Reply::new(200, json!({"events": Vec::from_iter(receipts)})))
            })
        });
        let url = fake_server.url();
        cloud.server.add_config(&format!("[nova]\nauth_type = none\nendpoint_override = {url}"));
        cloud.server.restart();
        Self(fake_server)
    }

    /// The names of all that came for a port, oldest first.
    pub fn about(&self, port: &str) -> Vec<String> {
        let batches = self.0.asked().into_iter().filter_map(|asked| asked.body["events"].as_array().cloned());
        let own = batches.flatten().filter(|event| event["tag"] == port);
        own.filter_map(|event| event["name"].as_str().map(String::from)).collect()
    }

    pub fn times_plugged(&self, port: &str) -> usize {
        self.about(port).iter().filter(|name| *name == "network-vif-plugged").count()
    }
}
