//! `baryon import` from another Baryon: a small cloud beside a large one, and a second run beside the first.

use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use baryon_lab::Server;
use serde_json::json;

use crate::cloud::Cloud;
use crate::memory;

const CHANGES: usize = 100;

pub fn small_beside_large(ports: usize) {
    println!(
        "| Ports | First run | Its most memory | Second run, after {CHANGES} changes | Ratio |\n|--:|--:|--:|--:|--:|"
    );
    for ports in [ports / 10, ports] {
        let (source, target) = (Cloud::build(ports), crate::builder().start());
        target.terminate();
        let (first, peak) = import(&source.server, &target, &[]);
        for port in &source.ports[..CHANGES] {
            source.server.api.update("ports", port, json!({"name": "changed"}));
        }
        let (second, _) = import(&source.server, &target, &["--final"]);
        let ratio = 100.0 * second.div_duration_f64(first);
        println!("| {ports} | {first:.1?} | {peak:.0} MiB | {second:.2?} | {ratio:.0}% |");
    }
}

fn import(source: &Server, target: &Server, words: &[&str]) -> (Duration, f64) {
    let mut command = Command::new(crate::binary());
    command
        .args(["import", "--endpoint", &source.url(), "--config-file"])
        .arg(target.state_path().join("server.conf"));
    let (start, mut peak) = (Instant::now(), 0.0);
    let mut import = command.args(words).stdout(Stdio::null()).spawn().expect("baryon");
    loop {
        if let Some(status) = import.try_wait().expect("its status") {
            assert!(status.success());
            return (start.elapsed(), peak);
        }
        peak = memory::peak_if_running(import.id()).unwrap_or(peak);
        thread::sleep(Duration::from_millis(10));
    }
}
