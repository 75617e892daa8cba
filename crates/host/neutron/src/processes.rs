//! Neutron's agents, and the programs that they start and that outlive them.

use std::fs;

use baryon_host_kernel::{Context, Result};
use baryon_model::Uuid;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

/// Not its metadata agent, which changes nothing, and serves the guests of other hosts until they have switched.
const AGENTS: [&str; 6] = [
    "neutron-sriov-nic-agent",
    "neutron-linuxbridge-agent",
    "neutron-dhcp-agent",
    "neutron-l3-agent",
    "neutron-ovn-agent",
    "neutron-ovn-metadata-agent",
];

/// Each has its network's or router's id in the path of a file that it was given.
const HELPERS: [&str; 5] = ["dnsmasq", "haproxy", "keepalived", "neutron-keepalived-state-change", "radvd"];

struct Process {
    pid: Pid,
    words: Vec<String>,
}

impl Process {
    fn all() -> impl Iterator<Item = Self> {
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let line = fs::read(entry.path().join("cmdline")).ok()?;
            Some(Self {
                pid,
                words: String::from_utf8_lossy(&line).split(['\0', ' ']).map(String::from).collect(),
            })
        })
    }

    /// Without its directory or its interpreter. Neutron's own set their title to `name: role (command line)`.
    fn program(&self) -> &str {
        let mut names = self.words.iter().map(|word| word.rsplit('/').next().unwrap_or_default());
        names
            .find(|name| !name.starts_with("python") && !name.starts_with('-'))
            .unwrap_or_default()
            .trim_end_matches(':')
    }
}

/// One of Neutron's agents that runs on this host.
pub fn running_agent() -> Option<&'static str> {
    Process::all().find_map(|process| AGENTS.into_iter().find(|agent| *agent == process.program()))
}

pub fn runs_baryon_agent() -> bool {
    Process::all().any(|it| it.program() == "baryon" && it.words.get(1).is_some_and(|word| word == "agent"))
}

/// Ends the helpers of a network or router, and gives them no chance to tidy up: keepalived would take the router's
/// addresses along. All are stopped first, because its processes notice each other's end.
pub(crate) fn kill_helpers_of(id: Uuid) -> Result<()> {
    let id = id.to_string();
    let is_its =
        |it: &Process| HELPERS.contains(&it.program()) && it.words.iter().any(|word| word.contains(&id));
    let helpers = Vec::from_iter(Process::all().filter(is_its));
    for signal in [Signal::STOP, Signal::KILL] {
        for helper in &helpers {
            let sent = kill_process(helper.pid, signal)
                .or_else(|it| if it == Errno::SRCH { Ok(()) } else { Err(it) });
            sent.to(|| format!("end Neutron's {}, which takes CAP_KILL", helper.program()))?;
        }
    }
    Ok(())
}
