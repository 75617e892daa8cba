//! A compute host and its agent.

use std::ffi::OsStr;
use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use derive_more::Deref;
use parking_lot::{Mutex, MutexGuard};

use crate::fabric::Fabric;
use crate::process::{read_log, show_on_failure};
use crate::{Machine, Process, capabilities};

const LINKS: [&str; 3] = ["mgmt0", "underlay0", "eth1"];

/// A [`Machine`] with three links: `mgmt0` to the server, `underlay0` for tunnels, and `eth1` on `physnet1`.
#[derive(Deref)]
pub struct Host {
    #[deref]
    machine: Machine,
    number: u8,
    fabric: Fabric,
    binary: PathBuf,
    agent: Mutex<Option<Process>>,
}

impl Host {
    pub(crate) fn new(fabric: &Fabric, number: u8, binary: &Path) -> Self {
        let machine = fabric.machine(&format!("host{number}"), &LINKS);
        let host =
            Self { machine, number, fabric: fabric.clone(), binary: binary.into(), agent: Mutex::default() };
        let (management, underlay) = (host.management_ip(), host.underlay_ip());
        host.ip(&format!("address add {management}/24 dev mgmt0\naddress add {underlay}/24 dev underlay0"));
        host
    }

    pub fn management_ip(&self) -> Ipv4Addr {
        Ipv4Addr::new(192, 0, 2, 10 + self.number)
    }

    pub fn underlay_ip(&self) -> Ipv4Addr {
        Ipv4Addr::new(198, 18, 0, 10 + self.number)
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// The agent's config file, at its path inside the lab.
    pub fn agent_config(&self) -> PathBuf {
        self.directory().join("agent.conf")
    }

    /// Adds INI text to the agent's config, for its next start.
    pub fn add_agent_config(&self, ini: &str) {
        let path = self.path_from_outside(self.agent_config());
        fs::write(&path, format!("{}{ini}\n", read_log(&path))).expect("a config file");
    }

    pub fn start_agent(&self) {
        let config = self.agent_config();
        let words: [&OsStr; 4] =
            [self.binary.as_ref(), "agent".as_ref(), "--config-file".as_ref(), config.as_ref()];
        let setpriv = capabilities::as_packaged();
        *self.agent() = Some(self.spawn("agent", setpriv.iter().map(OsStr::new).chain(words)));
    }

    /// `kill -9`, of the agent alone.
    pub fn kill_agent(&self) {
        self.agent().take();
    }

    pub fn restart_agent(&self) {
        self.kill_agent();
        self.start_agent();
    }

    /// The agent's process, unless it was killed.
    pub fn agent(&self) -> MutexGuard<'_, Option<Process>> {
        self.agent.lock()
    }

    /// The log of all its agents so far.
    pub fn agent_log(&self) -> String {
        read_log(&self.log_path("agent"))
    }

    /// Makes the switch drop all frames of one of its links. The host still sees a carrier.
    pub fn cut(&self, link: &str) {
        self.fabric.connect(self, link, false);
    }

    pub fn mend(&self, link: &str) {
        self.fabric.connect(self, link, true);
    }

    /// Cuts it off from the server, and leaves the data networks alone.
    pub fn cut_off(&self) {
        self.cut("mgmt0");
    }

    pub fn reconnect(&self) {
        self.mend("mgmt0");
    }

    /// Loses power: nothing on it gets to say goodbye.
    pub fn die(&self) {
        for link in ["underlay0", "eth1", "mgmt0"] {
            self.cut(link);
        }
        self.kill_agent();
        self.power_off();
    }

    /// Dies, and comes back with nothing but the files in its directory. No agent runs yet.
    pub fn reboot(&mut self) {
        self.die();
        self.fabric.uncable(self, &LINKS);
        *self = Self::new(&self.fabric, self.number, &self.binary);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        show_on_failure(&format!("{}'s agent", self.name()), &self.log_path("agent"));
    }
}
