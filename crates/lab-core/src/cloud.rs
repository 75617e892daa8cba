//! A server, its hosts, and the switches between them.
//!
//! ```text
//!                controller   host1, host2, ...   outside
//! management     mgmt0        mgmt0                          192.0.2.0/24
//! underlay                    underlay0                      198.18.0.0/24
//! physnet1                    eth1                eth1       203.0.113.0/24, 2001:db8:ffff::/64
//! ```

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use serde_json::{Value, json};

use crate::fabric::Fabric;
use crate::{Api, Backend, Guest, Host, LinuxBridge, Machine, Resource, Server};

pub const PHYSNET: &str = "physnet1";
pub const CONTROLLER_IP: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
pub const OUTSIDE_IP: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);
pub const OUTSIDE_IPV6: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 1);

pub struct CloudBuilder {
    binary: PathBuf,
    backend: Arc<dyn Backend>,
    hosts: u8,
    server_config: String,
    agent_config: String,
}

pub struct Cloud {
    /// The server's [`Server::api`].
    pub api: Api,
    pub hosts: Vec<Host>,
    pub server: Server,
    /// Where the server runs, at [`CONTROLLER_IP`]. Fakes of other services belong here too.
    pub controller: Machine,
    pub backend: Arc<dyn Backend>,
    binary: PathBuf,
    agent_config: String,
    outside: OnceLock<Machine>,
    fabric: Fabric,
    guests: AtomicUsize,
}

impl CloudBuilder {
    pub fn backend(mut self, backend: impl Backend + 'static) -> Self {
        self.backend = Arc::new(backend);
        self
    }

    pub fn hosts(mut self, count: u8) -> Self {
        self.hosts = count;
        self
    }

    /// Adds INI text for the server, which overrides the lab's own.
    pub fn server_config(mut self, ini: &str) -> Self {
        self.server_config += &format!("{ini}\n");
        self
    }

    /// Adds INI text for every agent, which overrides the lab's own.
    pub fn agent_config(mut self, ini: &str) -> Self {
        self.agent_config += &format!("{ini}\n");
        self
    }

    /// Returns once the server knows every host's agent.
    pub fn start(self) -> Cloud {
        let fabric = Fabric::new();
        let controller = fabric.machine("controller", &["mgmt0"]);
        controller.ip(&format!("address add {CONTROLLER_IP}/24 dev mgmt0"));
        let server = Server::builder(&self.binary)
            .on(&controller, CONTROLLER_IP)
            .config(&self.backend.prepare_controller(&controller))
            .config(&self.server_config)
            .start();
        let Self { binary, backend, agent_config, .. } = self;
        let (api, hosts, outside, guests) = (server.api.clone(), Vec::new(), OnceLock::new(), 0.into());
        let mut cloud =
            Cloud { api, hosts, server, controller, backend, binary, agent_config, fabric, outside, guests };
        cloud.add_hosts(self.hosts);
        cloud
    }
}

impl Cloud {
    /// Two Linux bridge hosts, unless told otherwise.
    pub fn builder(binary: impl AsRef<Path>) -> CloudBuilder {
        CloudBuilder {
            binary: path::absolute(binary).expect("the path of the baryon binary"),
            backend: Arc::new(LinuxBridge),
            hosts: 2,
            server_config: String::new(),
            agent_config: String::new(),
        }
    }

    /// Returns once the server knows their agents.
    pub fn add_hosts(&mut self, count: u8) {
        let (cloud, first) = (&*self, self.hosts.len() as u8 + 1);
        let hosts: Vec<Host> = thread::scope(|scope| {
            let start = |number| scope.spawn(move || cloud.start_host(number));
            let starting = Vec::from_iter((first..first + count).map(start));
            starting.into_iter().map(|host| host.join().expect("a host")).collect()
        });
        self.hosts.extend(hosts);
    }

    fn start_host(&self, number: u8) -> Host {
        let host = Host::new(&self.fabric, number, &self.binary);
        let name = host.name();
        host.add_agent_config(&format!(
            "[DEFAULT]\nhost = {name}\nstate_path = {}\n[baryon]\nserver_url = {}\ntoken = {}\nbackend = {}",
            host.directory().display(),
            self.server.url(),
            self.api.token("agent", name),
            self.backend.name(),
        ));
        host.add_agent_config(&self.backend.prepare_host(&host));
        host.add_agent_config(&self.agent_config);
        host.start_agent();
        let is_alive = || self.api.list(&format!("agents?host={name}")).iter().any(|it| it["alive"] == true);
        let what = format!("the agent of {name} is alive");
        host.agent().as_mut().expect("an agent").await_ready(&what, is_alive);
        host
    }

    /// A machine beyond the cloud, with `eth1` untagged on [`PHYSNET`] at [`OUTSIDE_IP`] and [`OUTSIDE_IPV6`].
    pub fn outside(&self) -> &Machine {
        self.outside.get_or_init(|| {
            let outside = self.fabric.machine("outside", &["eth1"]);
            outside.ip(&format!(
                "address add {OUTSIDE_IP}/24 dev eth1\naddress add {OUTSIDE_IPV6}/64 dev eth1 nodad"
            ));
            self.backend.prepare_outside(&outside, "eth1");
            outside
        })
    }

    /// Waits until every host has caught up with the back end's own database, if it has one.
    pub fn wait_for_flows(&self) {
        self.backend.wait_for_flows(&self.controller);
    }

    /// The machine that holds the switches: bridges named after the hosts' links, with ports like `host1-eth1`.
    pub fn switches(&self) -> &Machine {
        &self.fabric.0
    }

    /// A flat external network `public`, whose gateway is [the outside machine](Self::outside).
    pub fn public_network(&self) -> Resource {
        self.outside();
        let network = self.api.create(
            "networks",
            json!({"name": "public", "router:external": true,
                   "provider:network_type": "flat", "provider:physical_network": PHYSNET}),
        );
        self.api.subnet_with(&network, "203.0.113.0/24", json!({"enable_dhcp": false}));
        network
    }

    /// A new guest on `hosts[host]`, with a new port, once that is `ACTIVE` and the guest has its DHCP lease.
    #[track_caller]
    pub fn boot(&self, host: usize, network: &Resource) -> Guest {
        self.boot_with(host, network, json!({}))
    }

    /// As [`Self::boot`], with more attributes for the port.
    #[track_caller]
    pub fn boot_with(&self, host: usize, network: &Resource, port: Value) -> Guest {
        let guest = self.plug(host, &self.api.port_with(network, port));
        self.api.await_active(&guest.port);
        guest.lease();
        guest
    }

    /// Binds a port to `hosts[host]` as Nova would, and makes its guest. Waits for nothing, and sets no address.
    #[track_caller]
    pub fn plug(&self, host: usize, port: &Resource) -> Guest {
        self.plug_named(&self.next_guest_name(), host, port)
    }

    /// As [`Self::plug`], with a name that no other machine of the lab has.
    #[track_caller]
    pub fn plug_named(&self, name: &str, host: usize, port: &Resource) -> Guest {
        let mut binding = json!({"binding:host_id": self.hosts[host].name()});
        if port["device_owner"] == "" {
            binding["device_owner"] = "compute:nova".into();
        }
        if port["device_id"] == "" {
            binding["device_id"] = format!("{:032x}", fastrand::u128(..)).into();
        }
        self.make_guest(name, host, &self.api.update("ports", port.id(), binding))
    }

    /// Makes a guest for a port on `hosts[host]`, and tells the server nothing.
    #[track_caller]
    pub fn attach(&self, host: usize, port: &Resource) -> Guest {
        self.make_guest(&self.next_guest_name(), host, port)
    }

    /// As [`Self::attach`], while there is no server to ask.
    pub fn attach_with_mtu(&self, host: usize, port: &Resource, mtu: u64) -> Guest {
        let machine = self.controller.sibling(&self.next_guest_name());
        Guest::new(machine, &self.hosts[host], port.clone(), mtu, self.backend.clone())
    }

    /// A machine for a port that has no tap: its `eth0` is on the switch of [`PHYSNET`], untagged.
    #[track_caller]
    pub fn bare_metal(&self, port: &Resource) -> Guest {
        let machine = self.controller.sibling(&self.next_guest_name());
        let guest = Guest::new(machine, self.switches(), port.clone(), 1500, Arc::new(LinuxBridge));
        self.switches().ip(&format!("link set {} master eth1", port.tap_name()));
        self.backend.prepare_outside(&guest, "eth0");
        guest
    }

    fn next_guest_name(&self) -> String {
        format!("guest{}", self.guests.fetch_add(1, Ordering::Relaxed) + 1)
    }

    #[track_caller]
    fn make_guest(&self, name: &str, host: usize, port: &Resource) -> Guest {
        let mtu = self.api.show("networks", port.text("network_id"))["mtu"].as_u64().expect("an MTU");
        let machine = self.controller.sibling(name);
        Guest::new(machine, &self.hosts[host], port.clone(), mtu, self.backend.clone())
    }
}
