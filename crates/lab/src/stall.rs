//! Controllers that fall behind, as they do in a busy cloud.

use std::fs;

use crate::{Cloud, Host, Machine};

/// Processes that go on when this drops, each with a word for its id on its own machine.
pub struct Stalled(Vec<(Machine, String)>);

impl Stalled {
    /// Stops what programs the hosts: each `ovn-controller`, or else the server.
    pub fn controllers(cloud: &Cloud) -> Self {
        Self::stop(match cloud.backend.name() {
            "ovn" => cloud.hosts.iter().map(ovn_controller).collect(),
            _ => vec![(cloud.controller.clone(), inner_pid(cloud.server.pid()))],
        })
    }

    pub fn chassis(host: &Host) -> Self {
        Self::stop(vec![ovn_controller(host)])
    }

    pub fn northd(cloud: &Cloud) -> Self {
        Self::stop(vec![(cloud.controller.clone(), "$(cat northd.pid)".into())])
    }

    fn stop(processes: Vec<(Machine, String)>) -> Self {
        let stalled = Self(processes);
        stalled.signal("STOP");
        stalled
    }

    fn signal(&self, signal: &str) {
        for (machine, pid) in &self.0 {
            machine.sh(&format!("cd {} && kill -{signal} {pid}", machine.directory().display()));
        }
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        self.signal("CONT");
    }
}

fn ovn_controller(host: &Host) -> (Machine, String) {
    (Machine::clone(host), "$(cat ovn-controller.pid)".into())
}

fn inner_pid(pid: u32) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("a running process");
    let ids = status.lines().find(|line| line.starts_with("NSpid:")).expect("its ids");
    ids.split_whitespace().last().unwrap_or_default().into()
}
