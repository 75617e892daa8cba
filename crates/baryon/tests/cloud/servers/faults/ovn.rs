//! OVN's databases: a northbound cluster of three, and an empty southbound one.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use baryon_lab::{Process, SEARCH_PATH, eventually, output_of, wait_for};
use tempfile::TempDir;

const MEMBERS: [&str; 3] = ["a", "b", "c"];

pub struct Ovn {
    members: Mutex<Vec<Option<Process>>>,
    _southbound: Process,
    directory: TempDir,
}

impl Ovn {
    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        for words in [
            "create sb.db /usr/share/ovn/ovn-sb.ovsschema",
            "create-cluster a.db /usr/share/ovn/ovn-nb.ovsschema unix:a.raft",
            "join-cluster b.db OVN_Northbound unix:b.raft unix:a.raft",
            "join-cluster c.db OVN_Northbound unix:c.raft unix:a.raft",
        ] {
            output_of(command(&directory, "ovsdb-tool").args(words.split(' ')));
        }
        let members = Mutex::new(MEMBERS.map(|name| Some(serve(&directory, name))).into());
        Self { members, _southbound: serve(&directory, "sb"), directory }
    }

    pub fn config(&self) -> String {
        format!("[ovn]\novn_nb_connection = {}\novn_sb_connection = {}", self.northbound(), self.socket("sb"))
    }

    pub fn kill_leader_for(&self, outage: Duration) {
        let have_joined = || MEMBERS.iter().all(|name| self.status(name).contains("Status: cluster member"));
        eventually("OVN's cluster is whole", have_joined);
        let leads = |name: &&str| self.status(name).contains("Role: leader");
        let leader = wait_for("OVN has a leader", || MEMBERS.iter().position(leads));
        let mut members = self.members.lock().unwrap();
        members[leader] = None;
        std::thread::sleep(outage);
        members[leader] = Some(serve(&self.directory, MEMBERS[leader]));
    }

    /// The ids of the networks or ports in a table.
    pub fn ids_in(&self, table: &str) -> BTreeSet<String> {
        let mut list = command(&self.directory, "ovn-nbctl");
        list.args([
            &format!("--db={}", self.northbound()),
            "--timeout=5",
            "--bare",
            "--columns=name",
            "list",
            table,
        ]);
        let names = String::from_utf8(list.output().unwrap().stdout).unwrap();
        let own = names.split_whitespace().filter(|name| !name.starts_with("provnet-"));
        own.map(|name| name.trim_start_matches("neutron-").into()).collect()
    }

    fn status(&self, name: &str) -> String {
        let mut status = command(&self.directory, "ovs-appctl");
        status.arg("-t").arg(self.directory.path().join(format!("{name}.ctl")));
        String::from_utf8(status.args(["cluster/status", "OVN_Northbound"]).output().unwrap().stdout).unwrap()
    }

    fn northbound(&self) -> String {
        MEMBERS.map(|name| self.socket(name)).join(",")
    }

    fn socket(&self, name: &str) -> String {
        format!("unix:{}/{name}.sock", self.directory.path().display())
    }
}

fn serve(directory: &TempDir, name: &str) -> Process {
    let mut server = command(directory, "ovsdb-server");
    server.args([
        format!("{name}.db"),
        format!("--remote=punix:{name}.sock"),
        format!("--unixctl={name}.ctl"),
    ]);
    server.arg("-vsyslog:off");
    Process::spawn(server, directory.path().join(format!("{name}.log")))
}

fn command(directory: &TempDir, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).env("OVS_RUNDIR", directory.path()).env("PATH", &*SEARCH_PATH);
    command
}
