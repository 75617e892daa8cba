//! The usual tenant: a private network behind a router with a gateway.

use std::net::IpAddr;

use baryon_lab::{Cloud, Guest, Host, Resource, eventually, wait_for};
use serde_json::{Value, json};

/// An address of the outside machine that only a default route leads to.
pub const INTERNET: &str = "198.51.100.1";

pub struct Site<'a> {
    pub cloud: &'a Cloud,
    pub public: Resource,
    pub network: Resource,
    pub router: Resource,
    /// Lets everything in, so that only the router decides what arrives.
    open: Resource,
}

impl<'a> Site<'a> {
    /// Makes the external network too. The private subnet is 10.0.0.0/24.
    pub fn new(cloud: &'a Cloud) -> Self {
        Self::with(cloud, &cloud.public_network(), json!({}))
    }

    pub fn with(cloud: &'a Cloud, public: &Resource, mut router: Value) -> Self {
        let api = &cloud.api;
        cloud.outside().ip(&format!("address replace {INTERNET}/32 dev lo"));
        let network = api.network("private");
        let subnet = api.subnet(&network, "10.0.0.0/24");
        router["external_gateway_info"] = json!({"network_id": public.id()});
        let router = api.create("routers", router);
        api.add_interface(&router, &subnet);
        let open = api.group("open");
        for ethertype in ["IPv4", "IPv6"] {
            api.rule(&open, json!({"ethertype": ethertype}));
        }
        Self { cloud, public: public.clone(), network, router, open }
    }

    pub fn boot(&self, host: usize) -> Guest {
        self.boot_on(host, &self.network)
    }

    pub fn boot_on(&self, host: usize, network: &Resource) -> Guest {
        self.cloud.boot_with(host, network, json!({"security_groups": [self.open.id()]}))
    }

    /// A new floating IP for a guest or for nobody, and its address.
    pub fn floating_ip(&self, guest: Option<&Guest>) -> (Resource, IpAddr) {
        let port = guest.map(|guest| guest.port.id());
        let floating = self
            .cloud
            .api
            .create("floatingips", json!({"floating_network_id": self.public.id(), "port_id": port}));
        let ip = floating.text("floating_ip_address").parse().unwrap();
        (floating, ip)
    }

    pub fn update_router(&self, attributes: Value) {
        self.cloud.api.update("routers", self.router.id(), attributes);
    }

    /// One of the router's ports on that network.
    pub fn router_port(&self, network: &Resource) -> Resource {
        self.cloud
            .api
            .list(&format!("ports?device_id={}&network_id={}", self.router.id(), network.id()))
            .remove(0)
    }

    pub fn gateway_ip(&self) -> IpAddr {
        self.router_port(&self.public).ip()
    }

    /// The names of the hosts that the server lists for the router with this `ha_state`.
    pub fn hosts_that_are(&self, state: &str) -> Vec<String> {
        let agents = self.cloud.api.list(&format!("routers/{}/l3-agents", self.router.id()));
        agents
            .iter()
            .filter(|agent| agent["ha_state"] == state)
            .map(|agent| agent.text("host").into())
            .collect()
    }

    /// Waits until the router has one active host and this many standbys, and returns the active one.
    pub fn await_roles(&self, standbys: usize) -> &'a Host {
        let name = wait_for(&format!("the router has an active host and {standbys} standbys"), || {
            let [active] = <[String; 1]>::try_from(self.hosts_that_are("active")).ok()?;
            let host = self.cloud.hosts.iter().filter(|host| host.name() != active);
            let ready = self.hosts_that_are("standby");
            let built =
                host.filter(|host| ready.iter().any(|name| name == host.name()) && self.is_built_on(host));
            (built.count() == standbys).then_some(active)
        });
        self.cloud.hosts.iter().find(|host| host.name() == name).unwrap()
    }

    /// The host that OVN prefers for the gateway. Absent on another back end.
    pub fn gateway_chassis(&self) -> Option<usize> {
        let (controller, hosts) = (&self.cloud.controller, &self.cloud.hosts);
        controller.succeeds("test -S /run/ovn/ovnnb_db.sock").then(|| {
            let port = self.router_port(&self.public);
            let ranking =
                || controller.sh(&format!("ovn-nbctl lrp-get-gateway-chassis lrp-{} || true", port.id()));
            eventually("all chassis are listed", || ranking().lines().count() == hosts.len());
            let ranking = ranking();
            (0..hosts.len()).min_by_key(|&host| ranking.find(hosts[host].name())).unwrap()
        })
    }

    pub fn namespace(&self) -> String {
        format!("qrouter-{}", self.router.id())
    }

    pub fn is_built_on(&self, host: &Host) -> bool {
        host.succeeds(&format!("ip -n {} address | grep -q 10.0.0.1/24", self.namespace()))
    }

    /// Asks the kernel, so it works with no agent and no server.
    pub fn runs_on(&self, host: &Host) -> bool {
        host.succeeds(&format!("ip -n {} link show up | grep -q qr-", self.namespace()))
    }
}
