use baryon_config::Sources;
use baryon_model::Uuid;
use baryon_protocol::agent::{Hello, Report};
use baryon_rules::Engine;
use baryon_sim::cloud::{create, delete};
use serde_json::{Value, from_value, json};
use tempfile::TempDir;

use super::*;

/// A real store on SQLite. Each host's token is its name.
struct Site {
    watch: Watch,
    credentials: Vec<Uuid>,
    _directory: TempDir,
}

impl Site {
    async fn start() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let config = directory.path().join("server.conf");
        let ini =
            "[ml2]\nmechanism_drivers = linuxbridge\ntenant_network_types = local\n[DEFAULT]\nstate_path";
        std::fs::write(&config, format!("{ini} = {}", directory.path().display())).unwrap();
        let settings =
            Arc::new(ServerSettings::load(&Sources { files: vec![config], dirs: vec![] }).unwrap().0);
        let store = Store::open(&settings.storage, Engine::seeded(settings.clone(), 1)).await.unwrap();
        let mut site = Self {
            watch: Watch::start(store, settings).unwrap(),
            credentials: vec![],
            _directory: directory,
        };
        for host in ["host1", "host2"] {
            let credential =
                create("Credential", json!({"name": host, "role": "agent", "digest": digest(host)}));
            site.credentials.extend(site.run(credential).await);
        }
        site
    }

    async fn run(&self, command: Value) -> Option<Uuid> {
        let done = self.watch.store.submit(Request::system(from_value::<Command>(command).unwrap())).await;
        done.unwrap().output.created().first().copied()
    }

    /// A stream, read as far as `synced`.
    async fn synced(&self, host: &str) -> Stream {
        let mut stream = self.watch.watch_agent(host, hello(host, 1)).await.unwrap();
        for expected in ["welcome", "batch", "synced"] {
            assert_eq!(next(&mut stream).await.unwrap()["type"], expected);
        }
        stream
    }

    async fn port_on(&self, host: &str) -> Uuid {
        let network = self.run(create("Network", json!({"project_id": "p"}))).await;
        let port = json!({"project_id": "p", "network_id": network, "binding:host_id": host});
        self.run(create("Port", port)).await.unwrap()
    }
}

fn hello(host: &str, version: u32) -> Hello {
    let linux_bridge = json!({"interface_mappings": {}, "bridge_mappings": {}});
    from_value(json!({"versions": [version], "host": host, "linux_bridge": linux_bridge})).unwrap()
}

/// Passes over keepalives.
async fn next(stream: &mut Stream) -> Option<Value> {
    loop {
        let message: Value = serde_json::from_slice(&stream.recv().await?).unwrap();
        if message["type"] != "keepalive" {
            return Some(message);
        }
    }
}

async fn next_port(stream: &mut Stream) -> Value {
    let batch = next(stream).await.unwrap();
    batch["put"].as_array().unwrap().iter().find(|item| item["kind"] == "port").unwrap().clone()
}

#[tokio::test]
async fn a_host_hears_of_its_own_ports_alone_and_only_its_report_counts() {
    let site = Site::start().await;
    let (mut first, mut second) = (site.synced("host1").await, site.synced("host2").await);
    let (own, other) = (site.port_on("host1").await, site.port_on("host2").await);
    assert_eq!(next_port(&mut second).await["id"], json!(other));
    let planned = next_port(&mut first).await;
    assert_eq!(planned["id"], json!(own));

    let report = json!({"ports": [{"id": own, "generation": planned["generation"], "state": "wired"}]});
    for (host, counts) in [("host2", false), ("host1", true)] {
        site.watch.report_agent(host, from_value(report.clone()).unwrap()).await.unwrap();
        assert_eq!(site.watch.store.snapshot().ports[own.into()].binding.is_wired(), counts);
    }
}

#[tokio::test]
async fn a_wrong_token_host_or_version_registers_nothing() {
    let site = Site::start().await;
    let refusal =
        async |token, version| site.watch.watch_agent(token, hello("host1", version)).await.unwrap_err();
    assert!(matches!(refusal("nobody", 1).await, Refusal::Unauthorized(_)));
    assert!(matches!(refusal("host2", 1).await, Refusal::Forbidden(_)));
    assert!(matches!(refusal("host1", 99).await, Refusal::Invalid(_)));
    assert!(site.watch.store.snapshot().agents.is_empty());
}

#[tokio::test]
async fn revoking_a_credential_ends_its_stream_and_its_reports() {
    let site = Site::start().await;
    let mut stream = site.synced("host1").await;
    site.run(delete("Credential", site.credentials[0])).await;
    assert_eq!(next(&mut stream).await, None);
    assert!(matches!(
        site.watch.report_agent("host1", Report::default()).await,
        Err(Refusal::Unauthorized(_))
    ));
}
