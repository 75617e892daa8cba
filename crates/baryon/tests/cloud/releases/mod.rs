//! What an earlier release stored and said, which every later one must take.
//!
//! `tests/releases/VERSION/` is recorded once from that release's own binary, and never changes.

mod damage;
mod protocol;
mod record;
mod stores;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use baryon_lab::{Api, Server};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::BARYON;

const FIRST: &str = "0.1.0";

/// Of the recorded cloud, and of each server that takes it over.
const CONFIG: &str = "[DEFAULT]\nagent_down_time = 3600
[ml2]\nmechanism_drivers = fabric,linuxbridge\ntype_drivers = local,flat,vlan,vxlan\ntenant_network_types = vxlan
[ml2_type_flat]\nflat_networks = physnet1\n[ml2_type_vlan]\nnetwork_vlan_ranges = physnet1:100:199
[ml2_type_vxlan]\nvni_ranges = 1000:9999
[service_providers]\nservice_provider = L3_ROUTER_NAT:linux:linux:default
service_provider = L3_ROUTER_NAT:5g:telco.5g";

/// The API's answer at each path.
type Answers = BTreeMap<String, Value>;

/// What one agent or driver and the server said to each other, from the moment at which the store was saved.
#[derive(Serialize, Deserialize)]
struct Conversation {
    role: String,
    token: String,
    hello: Value,
    plan: Vec<Value>,
    reports: Vec<Value>,
}

impl Conversation {
    fn client(&self, server: &Server) -> Api {
        server.api.with_header("authorization", &format!("Bearer {}", self.token))
    }

    fn watch(&self, server: &Server) -> impl Read + use<> {
        let request = self.client(server).request("POST", &format!("/baryon/{}/watch", self.role));
        request.json(&self.hello).send().unwrap().error_for_status().unwrap()
    }

    /// The items up to `synced`.
    fn plan_from(&self, server: &Server) -> Vec<Value> {
        let messages =
            BufReader::new(self.watch(server)).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
        let whole = messages.take_while(|message| message["type"] != "synced");
        whole.flat_map(|message| message["put"].as_array().cloned().unwrap_or_default()).collect()
    }
}

fn recorded(release: &str, file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases").join(release).join(file)
}

fn read<T: DeserializeOwned>(release: &str, file: &str) -> T {
    serde_json::from_slice(&fs::read(recorded(release, file)).unwrap()).unwrap()
}

/// A server of this build, on a copy of the release's SQLite file.
fn take_over(release: &str) -> Server {
    let server = Server::builder(BARYON).config(CONFIG).start();
    server.terminate();
    fs::copy(recorded(release, "baryon.db"), server.state_path().join("copy.db")).unwrap();
    server.add_config("[database]\nconnection = sqlite:///$state_path/copy.db");
    server.start();
    server
}

/// Runs `baryon db`. If it fails, the error has all that it printed.
pub fn db(server: &Server, words: &[&str]) -> Result<String, String> {
    let mut command = Command::new(BARYON);
    command.arg("db").args(words).arg("--config-file").arg(server.state_path().join("server.conf"));
    let Output { status, stdout, stderr } = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if status.success() { Ok(text(stdout)) } else { Err(text(stdout) + &text(stderr)) }
}
