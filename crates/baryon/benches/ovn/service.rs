//! Baryon or Neutron as the rig runs it, with an OVN of its own.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use baryon_lab::{Api, Resource, eventually, output_of};
use serde_json::json;

use crate::watcher::Watcher;

const CONNECTIONS: usize = 16;

pub struct Service {
    name: &'static str,
    api: Api,
    watcher: Watcher,
}

pub struct Network<'a> {
    service: &'a Service,
    network: Resource,
}

fn rig(name: &str, word: &str) -> String {
    output_of(Command::new(format!("{}/../../rig/{name}", env!("CARGO_MANIFEST_DIR"))).arg(word))
        .trim()
        .into()
}

impl Service {
    pub fn of_rig(name: &'static str, token: &str) -> Self {
        // Neutron can take minutes over a bulk request that has waited behind others.
        let client = baryon_lab::http_client().timeout(None).build().expect("a client");
        let api = Api::with_client(&rig(name, "url"), client).with_header("x-auth-token", token);
        Self { name, api, watcher: Watcher::start(&rig(name, "nb")) }
    }

    /// A new network with DHCP.
    pub fn network(&self) -> Network<'_> {
        let network = self.api.network("bench");
        self.api.subnet(&network, "10.0.0.0/16");
        self.api
            .put(&format!("quotas/{}", network.text("project_id")), json!({"quota": {"port": -1}}))
            .expect(200);
        Network { service: self, network }
    }

    /// What one of its processes has used so far: `api`, `nb` or `northd`.
    pub fn cpu_time(&self, part: &str) -> Duration {
        let pids = rig(self.name, "pids");
        let pid =
            pids.lines().find_map(|line| line.strip_prefix(part)?.strip_prefix(' ')).expect("a process");
        let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("its threads").flatten();
        let used = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        };
        Duration::from_nanos(threads.filter_map(used).sum())
    }

    /// Waits until `ovn-northd` has digested earlier work.
    pub fn await_quiet(&self) {
        eventually("ovn-northd is idle", || {
            let before = self.cpu_time("northd");
            thread::sleep(Duration::from_secs(1));
            self.cpu_time("northd") - before < Duration::from_millis(10)
        });
    }
}

impl Network<'_> {
    /// Makes `count` ports, or as many as `limit` allows. Returns their number once OVN has each of them.
    pub fn fill(&self, count: usize, per_request: usize, limit: Duration) -> usize {
        let (start, next) = (Instant::now(), AtomicUsize::new(0));
        let client = || {
            let mut made = Vec::new();
            loop {
                let first = next.fetch_add(per_request, Ordering::Relaxed);
                if first >= count || start.elapsed() > limit {
                    return made;
                }
                made.extend(self.create(per_request.min(count - first)));
            }
        };
        let made: Vec<String> = thread::scope(|scope| {
            let clients = CONNECTIONS.min(count.div_ceil(per_request));
            let clients = Vec::from_iter((0..clients).map(|_| scope.spawn(client)));
            clients.into_iter().flat_map(|client| client.join().expect("a client")).collect()
        });
        self.service.watcher.await_ports(&made);
        made.len()
    }

    fn create(&self, count: usize) -> Vec<String> {
        let api = &self.service.api;
        if count == 1 {
            return vec![api.port(&self.network).id().into()];
        }
        let body = json!({"ports": vec![json!({"network_id": self.network.id()}); count]});
        let made = api.post("ports", body).expect(201);
        (0..count).map(|n| made["ports"][n]["id"].as_str().expect("an id").into()).collect()
    }
}
