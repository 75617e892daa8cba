//! A running `baryon serve`.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus};

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::process::{read_log, show_on_failure};
use crate::requirements::SEARCH_PATH;
use crate::{Api, Machine, Process, output_of};

pub struct ServerBuilder {
    binary: PathBuf,
    config: String,
    machine: Option<(Machine, Ipv4Addr)>,
}

/// Uses `noauth` unless its config says otherwise. If a test fails, the end of its log is shown.
pub struct Server {
    /// With `noauth`, an administrator of the project `admin`.
    pub api: Api,
    process: Mutex<Option<Process>>,
    binary: PathBuf,
    address: SocketAddr,
    place: Place,
}

enum Place {
    Loopback(TempDir),
    Lab(Machine),
}

impl ServerBuilder {
    /// Adds INI text, which overrides the lab's own and any added before.
    pub fn config(mut self, ini: &str) -> Self {
        self.config += &format!("{ini}\n");
        self
    }

    /// Runs it at an address of a lab machine, instead of on loopback.
    pub fn on(mut self, machine: &Machine, ip: Ipv4Addr) -> Self {
        self.machine = Some((machine.clone(), ip));
        self
    }

    pub fn start(self) -> Server {
        let (place, address) = match self.machine {
            Some((machine, ip)) => (Place::Lab(machine), (ip, 9696).into()),
            None => {
                (Place::Loopback(TempDir::with_prefix("baryon-").expect("a directory")), loopback_address())
            }
        };
        let api = place.enter(|| Api::new(&format!("http://{address}")));
        let server = Server { api, process: Mutex::default(), binary: self.binary, address, place };
        let defaults = format!(
            "[DEFAULT]\nbind_host = {}\nbind_port = {}\nstate_path = {}\nauth_strategy = noauth\n",
            address.ip(),
            address.port(),
            server.place.directory().display(),
        );
        fs::write(server.state_path().join("server.conf"), defaults + &self.config).expect("a config file");
        server.start();
        server
    }
}

impl Server {
    pub fn builder(binary: impl AsRef<Path>) -> ServerBuilder {
        let binary = path::absolute(binary).expect("the path of the baryon binary");
        ServerBuilder { binary, config: String::new(), machine: None }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Its `state_path`, as this process sees it. It also holds `server.conf` and `server.log`.
    pub fn state_path(&self) -> PathBuf {
        match &self.place {
            Place::Loopback(directory) => directory.path().into(),
            Place::Lab(machine) => machine.path_from_outside(machine.directory()),
        }
    }

    pub fn log(&self) -> String {
        read_log(&self.log_path())
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().as_ref().expect("a running server").pid()
    }

    /// `kill -9`.
    pub fn kill(&self) {
        self.process.lock().take();
    }

    /// Sends SIGTERM, and waits until it has ended.
    pub fn terminate(&self) -> ExitStatus {
        let process = self.process.lock().take();
        process.expect("a running server").terminate()
    }

    /// Stops it in its tracks for as long as `meanwhile` takes.
    pub fn pause<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        self.process.lock().as_ref().expect("a running server").pause();
        let outcome = meanwhile();
        self.process.lock().as_ref().expect("a running server").resume();
        outcome
    }

    /// Starts it again after [`Self::kill`], with the same address and state, and waits until it answers.
    pub fn start(&self) {
        let config = self.place.directory().join("server.conf");
        let words = [&*self.binary, "serve".as_ref(), "--config-file".as_ref(), &config];
        let mut process = match &self.place {
            Place::Lab(machine) => machine.spawn("server", words),
            Place::Loopback(_) => {
                let mut command = Command::new(words[0]);
                command.args(&words[1..]);
                Process::spawn(command, self.log_path())
            }
        };
        // A connection is enough to go on, with or without TLS: a request waits until the server takes it.
        let is_listening = || self.place.enter(|| TcpStream::connect(self.address).is_ok());
        process.await_ready("the server listens", is_listening);
        let _ = self.api.request("GET", "/").send();
        *self.process.lock() = Some(process);
    }

    pub fn restart(&self) {
        self.kill();
        self.start();
    }

    /// Adds INI text to its config, for its next start.
    pub fn add_config(&self, ini: &str) {
        let path = self.state_path().join("server.conf");
        fs::write(&path, format!("{}\n{ini}\n", read_log(&path))).expect("a config file");
    }

    /// What the `openstack` client needs in its environment to use this server as its administrator.
    pub fn client_environment(&self) -> [(&'static str, String); 2] {
        if self.state_path().join("clouds.yaml").exists() {
            let clouds = self.place.directory().join("clouds.yaml");
            [("OS_CLIENT_CONFIG_FILE", clouds.display().to_string()), ("OS_CLOUD", "baryon".into())]
        } else {
            [("OS_AUTH_TYPE", "none".into()), ("OS_ENDPOINT", self.url())]
        }
    }

    /// The real `openstack` client, pointed at this server.
    pub fn openstack_command(&self) -> Command {
        let mut command = match &self.place {
            Place::Lab(machine) => machine.command("openstack"),
            Place::Loopback(_) => Command::new("openstack"),
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("OS_")) {
            command.env_remove(name);
        }
        command.env("PATH", &*SEARCH_PATH).env("no_proxy", "*").envs(self.client_environment());
        command
    }

    /// Runs `openstack` with these words, and returns what it printed, trimmed. It must succeed.
    #[track_caller]
    pub fn openstack(&self, words: &str) -> String {
        output_of(self.openstack_command().args(words.split_whitespace())).trim().into()
    }

    fn log_path(&self) -> PathBuf {
        self.state_path().join("server.log")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(status) = self.process.lock().as_mut().and_then(Process::exit_status) {
            eprintln!("the server at {} had ended with {status}", self.address);
        }
        self.kill();
        show_on_failure("the server", &self.log_path());
    }
}

impl Place {
    /// The state directory, as the server sees it.
    fn directory(&self) -> PathBuf {
        match self {
            Self::Loopback(directory) => directory.path().into(),
            Self::Lab(machine) => machine.directory(),
        }
    }

    fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::Loopback(_) => work(),
            Self::Lab(machine) => machine.enter(work),
        }
    }
}

/// A loopback address that nobody else uses, so that no other test takes the port while the server is down.
pub fn loopback_address() -> SocketAddr {
    let ip = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    TcpListener::bind((ip, 0)).and_then(|listener| listener.local_addr()).expect("a free port")
}
