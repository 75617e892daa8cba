//! One computer of a lab: its own network, `/run`, `resolv.conf`, name and processes.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::{env, thread};

use baryon_host_kernel::on_own_thread;
use parking_lot::Mutex;
use rustix::net::netdevice::name_to_index;
use rustix::thread::move_into_link_name_space;

use crate::process::{Process, output_of};
use crate::requirements::{SEARCH_PATH, gain_namespaces};

/// A handle on a machine, which lasts until its last handle drops.
#[derive(Clone)]
pub struct Machine(Arc<Namespaces>);

struct Namespaces {
    name: String,
    /// The `unshare` process that holds them.
    holder: Mutex<Child>,
    pid: u32,
    /// The first machine of the lab, unless this is it.
    first: Option<Machine>,
}

impl Machine {
    /// The first machine of a new lab, with nothing but loopback.
    pub fn new(name: &str) -> Self {
        gain_namespaces().unwrap_or_else(|lack| panic!("{lack}"));
        Self::boot(Command::new("unshare"), name, None)
    }

    /// Another machine of the same lab. They share `/run/lab`, and no network until they are [cabled](Self::cable).
    pub fn sibling(&self, name: &str) -> Self {
        let first = self.first();
        let mut command = Command::new("nsenter");
        command.arg(format!("--mount=/proc/{}/ns/mnt", first.pid())).arg("unshare");
        Self::boot(command, name, Some(first.clone()))
    }

    fn boot(mut unshare: Command, name: &str, first: Option<Self>) -> Self {
        let mut holder = unshare
            .args(["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"])
            .args(["sh", "-c", include_str!("machine.sh"), "init", name])
            .arg(if first.is_none() { "first" } else { "sibling" })
            .env("PATH", &*SEARCH_PATH)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("unshare and nsenter, from util-linux");
        let (stdout, mut stderr) = holder.stdout.take().zip(holder.stderr.take()).expect("pipes");
        let machine =
            Self(Arc::new(Namespaces { name: name.into(), pid: holder.id(), holder: holder.into(), first }));
        if BufReader::new(stdout).lines().next().is_none() {
            let mut cause = String::new();
            let _ = stderr.read_to_string(&mut cause);
            panic!("cannot start the machine {name}: {cause}");
        }
        machine
    }

    fn first(&self) -> &Self {
        self.0.first.as_ref().unwrap_or(self)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A process in its network namespace, as `ip link set ... netns PID` wants in [`Self::ip`].
    pub fn pid(&self) -> u32 {
        self.0.pid
    }

    /// Its own directory, at the path where every machine of the lab sees it.
    pub fn directory(&self) -> PathBuf {
        Path::new("/run/lab").join(self.name())
    }

    /// Where this process finds a file that the machine knows as `path`.
    pub fn path_from_outside(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        // The shared directory stays readable after this machine has died.
        let owner = if path.starts_with("/run/lab") { self.first() } else { self };
        PathBuf::from(format!("/proc/{}/root{}", owner.pid(), path.display()))
    }

    /// Writes a file in [its directory](Self::directory), and returns the path to use inside the lab.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory().join(name);
        fs::write(self.path_from_outside(&path), content).expect("a file in the lab");
        path
    }

    /// The arguments with which `nsenter` runs a program inside.
    pub fn nsenter_arguments(&self) -> Vec<String> {
        let pid = self.pid();
        let words = format!("--target={pid} -n -m -u --pid=/proc/{pid}/ns/pid_for_children");
        words.split(' ').map(String::from).collect()
    }

    /// A command that runs inside, starting in `/`. For one that keeps running, use [`Self::spawn`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = nsenter();
        command.args(self.nsenter_arguments()).arg(program);
        command
    }

    /// Runs a shell script inside, and returns what it printed. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        output_of(self.command("sh").args(["-ec", script]))
    }

    /// Whether a shell script succeeds inside.
    pub fn succeeds(&self, script: &str) -> bool {
        self.command("sh").args(["-ec", script]).output().expect("nsenter").status.success()
    }

    /// Runs `ip` commands, one on each line, and returns what they printed. They must succeed.
    #[track_caller]
    pub fn ip(&self, commands: &str) -> String {
        // Only the network is entered, so that `netns PID` can name another machine.
        let mut ip = nsenter();
        ip.arg(format!("--target={}", self.pid())).args(["--net", "ip", "-batch", "-"]);
        let mut ip =
            ip.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("ip");
        let mut input = ip.stdin.take().expect("a pipe");
        let output = thread::scope(|scope| {
            scope.spawn(move || writeln!(input, "{commands}"));
            ip.wait_with_output().expect("ip")
        });
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "on {}, ip failed at:\n{commands}\n{complaint}", self.name());
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn has_link(&self, name: &str) -> bool {
        self.link_index(name).is_some()
    }

    pub fn link_index(&self, name: &str) -> Option<u32> {
        self.enter(|| name_to_index(UnixDatagram::unbound().ok()?, name).ok())
    }

    /// Sets a key under `net.`, spelled with slashes: `ipv4/ip_forward`.
    #[track_caller]
    pub fn sysctl(&self, key: &str, value: &str) {
        let outcome = self.enter(|| fs::write(Path::new("/proc/sys/net").join(key), value));
        outcome.unwrap_or_else(|error| panic!("cannot set {key} on {}: {error}", self.name()));
    }

    /// Starts a program inside. Its output goes to `<log>.log` in [the machine's directory](Self::directory).
    pub fn spawn(&self, log: &str, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Process {
        // Told to enter a PID namespace, `nsenter` would fork, and signals would miss the program.
        let mut command = nsenter();
        command.arg(format!("--target={}", self.pid())).args(["--net", "--mount", "--uts"]).args(words);
        Process::spawn_in(Some(self.namespace("pid_for_children")), command, self.log_path(log))
    }

    pub(crate) fn log_path(&self, log: &str) -> PathBuf {
        self.path_from_outside(self.directory().join(format!("{log}.log")))
    }

    /// Runs `work` in the machine's network. Sockets and threads that it makes stay there.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let network = self.namespace("net");
        on_own_thread(|| {
            move_into_link_name_space(network.as_fd(), None).expect("the machine's network namespace");
            work()
        })
    }

    /// Joins two machines with a veth pair, and raises both ends.
    pub fn cable(&self, link: &str, peer: &Self, peer_link: &str) {
        self.ip(&format!("link add {link} up type veth peer name {peer_link} netns {}", peer.pid()));
        peer.ip(&format!("link set {peer_link} up"));
    }

    /// Kills every process on it.
    pub fn power_off(&self) {
        self.0.end();
    }

    fn namespace(&self, kind: &str) -> File {
        File::open(format!("/proc/{}/ns/{kind}", self.pid()))
            .unwrap_or_else(|error| panic!("the machine {} is gone: {error}", self.name()))
    }
}

fn nsenter() -> Command {
    let mut command = Command::new("nsenter");
    command.env("PATH", &*SEARCH_PATH);
    // No proxy can be reached from a lab.
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            command.env_remove(name);
        }
    }
    command
}

impl Namespaces {
    fn end(&self) {
        let mut holder = self.holder.lock();
        let _ = holder.kill();
        let _ = holder.wait();
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        self.end();
    }
}
