//! The processes of the cloud, and what an operator does to them.
//!
//! The database, three servers, HAProxy and both sample drivers share the controller's network. Agents, drivers
//! and clients all go through HAProxy.

use std::env;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use baryon_lab::{Cloud, Process, Product, Resource, output_of};
use serde_json::json;

use super::super::NO_QUOTAS;
use super::super::trio::Trio;
use crate::BARYON;

/// `racks` is asked about every port, so no port binds unless it answers. It then leaves them to `linuxbridge`.
const DRIVERS: &str = "[ml2]\nmechanism_drivers = racks,linuxbridge\ndriver_timeout = 30
[service_providers]
service_provider = L3_ROUTER_NAT:linux:linux
service_provider = L3_ROUTER_NAT:sample:sample.Driver";

#[derive(Clone, Copy)]
pub enum Release {
    Old,
    New,
}

impl Release {
    pub fn version(self) -> &'static str {
        match self {
            Self::Old => "0.1.0",
            Self::New => env!("CARGO_PKG_VERSION"),
        }
    }

    fn binary(self) -> PathBuf {
        match self {
            Self::Old => path_in("OLD_BARYON"),
            Self::New => BARYON.into(),
        }
    }

    /// As a package does, it replaces the program and leaves running processes alone.
    fn install(self, link: &Path) {
        let _ = fs::remove_file(link);
        symlink(self.binary(), link).unwrap();
    }
}

pub struct Deployment<'a> {
    pub cloud: &'a Cloud,
    pub trio: &'a Trio<'a>,
    /// The path by which every server and agent is started.
    program: &'a Path,
    /// Of the sample router driver.
    flavor: Resource,
}

impl Deployment<'_> {
    /// Starts everything with the old release, for as long as `work` takes.
    pub fn run(product: Product, work: impl FnOnce(&Deployment) + Send) {
        let directory = tempfile::tempdir().unwrap();
        let program = &directory.path().join("baryon");
        Release::Old.install(program);
        let mut cloud = Cloud::builder(program).hosts(0).start();
        // HAProxy takes the address of the lab's own server.
        cloud.server.kill();
        let controller = cloud.controller.clone();
        controller.enter(|| {
            let (nodes, back_end) = (product.start(), cloud.backend.prepare_controller(&controller));
            let config =
                format!("{back_end}\n{DRIVERS}\n{NO_QUOTAS}\n[baryon]\nlease_time = 5\ndrain_time = 2");
            let trio = Trio::start_with(&[program], &nodes, &config);
            let _haproxy = trio.haproxy(cloud.server.address());
            cloud.add_hosts(2);

            let state = controller.directory().join("router-driver.json");
            let _drivers = [
                start_driver(&cloud, "racks", "mechanism-driver", "elsewhere=rack1"),
                start_driver(&cloud, "sample", "router-driver", state.to_str().unwrap()),
            ];
            let profile = cloud.api.create("service_profiles", json!({"driver": "sample.Driver"}));
            let flavor = json!({"service_type": "L3_ROUTER_NAT", "service_profiles": [profile.id()]});
            work(&Deployment {
                flavor: cloud.api.create("flavors", flavor),
                cloud: &cloud,
                trio: &trio,
                program,
            });
        });
    }

    pub fn restart_server(&self, server: usize, release: Release) {
        assert!(self.trio.servers[server].terminate().success());
        self.start_server(server, release);
    }

    /// Has a server try to go back, and returns what it said as it gave up.
    pub fn refusal_of_old_server(&self, server: usize) -> String {
        assert!(self.trio.servers[server].terminate().success());
        let refusal = self.run_with_config(Release::Old, "serve", server).unwrap_err();
        self.start_server(server, Release::New);
        refusal
    }

    pub fn restart_agent(&self, host: usize, release: Release) {
        let host = &self.cloud.hosts[host];
        let agent = host.agent().take().unwrap();
        assert!(agent.terminate().success());
        release.install(self.program);
        host.start_agent();
    }

    /// Runs a command with the servers' config. Returns its output, or else its complaint.
    pub fn baryon(&self, release: Release, words: &str) -> Result<String, String> {
        self.run_with_config(release, words, 0)
    }

    /// A router of its flavor becomes `ACTIVE` only by its report.
    pub fn assert_router_driver_works(&self) {
        let api = &self.cloud.api;
        let router = api.create("routers", json!({"flavor_id": self.flavor.id()}));
        api.await_status("routers", router.id(), "ACTIVE");
        api.delete("routers", router.id());
    }

    fn start_server(&self, server: usize, release: Release) {
        release.install(self.program);
        let server = &self.trio.servers[server];
        server.start();
        let version = output_of(Command::new(format!("/proc/{}/exe", server.pid())).arg("--version"));
        assert_eq!(version.trim(), format!("baryon {}", release.version()));
    }

    fn run_with_config(&self, release: Release, words: &str, server: usize) -> Result<String, String> {
        let server = &self.trio.servers[server];
        let mut command = Command::new("timeout");
        command.arg("60").arg(release.binary()).args(words.split(' '));
        command.arg("--config-file").arg(server.state_path().join("server.conf"));
        let output = command.env_remove("OS_CLOUD").envs(server.client_environment()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
    }
}

/// The old release's copy of a driver in `examples/`.
fn start_driver(cloud: &Cloud, name: &str, example: &str, argument: &str) -> Process {
    let source = fs::read(path_in("OLD_SOURCE").join("examples").join(example).join("driver.py")).unwrap();
    let script = cloud.controller.write(&format!("{name}.py"), source);
    let token = format!("BARYON_TOKEN={}", cloud.api.token("driver", name));
    let words = ["env", &token, "python3", script.to_str().unwrap(), &cloud.server.url(), argument];
    cloud.controller.spawn(name, words)
}

fn path_in(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run scripts/upgrade")).into()
}
