//! What a quiet project notices while another runs flat out, on each back end. OVN's part needs root.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::{Api, Cloud, Ovn, Resource, Server, wait_for};
use serde_json::json;

use crate::agents::Agents;
use crate::memory;
use crate::noisy::{HOSTS, Noisy, WORKLOADS};
use crate::watcher::Watcher;

/// A row takes this long, and then until it has so many ports that its p99 is not just its slowest.
const DURATION: Duration = Duration::from_secs(4);
const MIN_PORTS: usize = 400;
const PAUSE: Duration = Duration::from_millis(5);

/// Waits until the back end has a new port, and returns when that was.
type Arrival<'a> = &'a (dyn Fn(&str) -> Instant + Sync);

pub fn quiet_beside_noisy() {
    let server = Server::builder(crate::binary()).config("[ml2]\ntenant_network_types = vxlan").start();
    let agents = Agents::start(&server, HOSTS + 1);
    measure("Its host", &server, &|port| wait_for("the host has it", || agents.arrival_of(HOSTS, port)));
    drop((agents, server));

    let cloud = Cloud::builder(crate::binary()).backend(Ovn).hosts(0).start();
    cloud.controller.enter(|| {
        let northbound = Watcher::start("tcp:127.0.0.1:6641");
        measure("OVN", &cloud.server, &|port| {
            northbound.await_ports(&[port.into()]);
            Instant::now()
        });
    });
}

fn measure(back_end: &str, server: &Server, arrival: Arrival) {
    let (noisy, quiet) = (Noisy::build(server), Quiet::build(server));
    println!(
        "\n| The noisy project | Its answers | Refusals | Read | Write | {back_end} has the port | Errors |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let each = WORKLOADS.iter().map(|workload| (workload.name, std::slice::from_ref(workload)));
    let all = each.chain([("All of these at once", &WORKLOADS[..])]);
    for (name, workloads) in [("Is idle", &[][..])].into_iter().chain(all) {
        let is_over = AtomicBool::new(false);
        let ((answers, refusals), row) = thread::scope(|scope| {
            let load = scope.spawn(|| noisy.run(workloads, &is_over));
            let row = scope.spawn(|| quiet.probe(arrival)).join();
            is_over.store(true, Relaxed);
            (load.join().expect("the load"), row.expect("the probe"))
        });
        println!("| {name} | {answers} | {refusals} | {row} |");
    }
    println!("\nThe server's memory at its peak: {:.0} MiB.", memory::peak(server.pid()));
}

struct Quiet {
    api: Api,
    network: Resource,
}

impl Quiet {
    /// It has the role of Nova too, so that its ports are bound as they are made.
    fn build(server: &Server) -> Self {
        let api = Api::new(&server.url()).acting_as("quiet", "member,reader,service");
        let network = api.network("quiet");
        api.subnet(&network, "10.0.0.0/24");
        Self { api, network }
    }

    /// Makes, reads and deletes one port after another. Returns the p99 of each step, and the errors.
    fn probe(&self, arrival: Arrival) -> String {
        let new =
            json!({"port": {"network_id": self.network.id(), "binding:host_id": format!("host{HOSTS}")}});
        let (start, mut errors, mut times) = (Instant::now(), 0, [const { Vec::new() }; 3]);
        while start.elapsed() < DURATION || times[0].len() + errors < MIN_PORTS {
            thread::sleep(PAUSE);
            let sent = Instant::now();
            let made = self.api.post("ports", new.clone());
            let written = sent.elapsed();
            let Some(id) = made.body["port"]["id"].as_str() else {
                errors += 1;
                continue;
            };
            let (arrived, path, asked) = (arrival(id) - sent, format!("ports/{id}"), Instant::now());
            errors += usize::from(self.api.get(&path).status != 200);
            times.iter_mut().zip([asked.elapsed(), written, arrived]).for_each(|(all, time)| all.push(time));
            errors += usize::from(self.api.call("DELETE", &path, json!(null)).status != 204);
        }
        let [read, write, arrive] = times.map(|mut times| {
            times.sort();
            times.get(times.len() * 99 / 100).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
        });
        format!("{read:.1} | {write:.1} | {arrive:.1} | {errors}")
    }
}
