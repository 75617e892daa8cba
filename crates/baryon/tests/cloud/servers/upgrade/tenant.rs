//! A network with a guest on each host and an HA router, and the traffic that an upgrade must not disturb.

use baryon_lab::{Cloud, Download, Guest, OUTSIDE_IP, Probes, Resource, WAIT_TIMEOUT};
use serde_json::{Value, json};

use crate::routers::Site;

pub struct Tenant<'a> {
    /// Through the tunnel, and through a floating IP.
    probes: [Probes; 2],
    /// Through SNAT. It lasts only as long as the router's connection state.
    download: Download,
    pub site: Site<'a>,
    /// Where its router is active, and its new guests boot.
    pub host: usize,
    guests: [Guest; 2],
}

impl<'a> Tenant<'a> {
    pub fn start(cloud: &'a Cloud, public: &Resource, host: usize) -> Self {
        let site = Site::with(cloud, public, json!({}));
        if site.await_roles(1).name() != cloud.hosts[host].name() {
            fail_over(&site, cloud.hosts[1 - host].name());
        }
        let guests = [site.boot(host), site.boot(1 - host)];
        let [near, far] = &guests;
        let (_, floating_ip) = site.floating_ip(Some(far));
        let probes = [Probes::start(far, near, near.ip()), Probes::start(cloud.outside(), far, floating_ip)];
        let download = Download::start(near, cloud.outside(), OUTSIDE_IP.into());
        Self { probes, download, site, host, guests }
    }

    /// It is wired, gets a lease, reaches the other host, and is reached through a new floating IP.
    pub fn assert_new_guest_works(&self) {
        let (cloud, guest) = (self.site.cloud, self.site.boot(self.host));
        guest.await_ping(self.guests[1].ip());
        let (floating, ip) = self.site.floating_ip(Some(&guest));
        cloud.outside().await_ping(ip);
        cloud.api.delete("floatingips", floating.id());
        guest.unplug();
        cloud.api.delete("ports", guest.port.id());
    }

    /// The index and name of each link on its network's bridge and in its router. A link that is made anew has
    /// another index.
    pub fn links_on(&self, host: usize) -> Vec<String> {
        let (bridge, router) = (format!("brq{}", &self.site.network.id()[..11]), self.site.namespace());
        let script =
            format!("ip -o link show {bridge}; ip -o link show master {bridge}; ip -n {router} -o link");
        let links = self.site.cloud.hosts[host].sh(&script);
        links.lines().map(|line| line.split('<').next().unwrap().into()).collect()
    }

    /// Checks that the traffic never noticed, and returns the number of probes.
    pub fn finish(self) -> usize {
        assert_eq!(self.site.await_roles(1).name(), self.site.cloud.hosts[self.host].name());
        assert!(self.download.goes_on(WAIT_TIMEOUT), "a connection through SNAT broke");
        let tallies = self.probes.map(Probes::finish);
        assert!(tallies.iter().all(|tally| (tally.lost, tally.duplicates) == (0, 0)), "{tallies:?}");
        tallies.iter().map(|tally| tally.sent).sum()
    }
}

/// Makes the router's active host its standby.
fn fail_over(site: &Site, active: &str) {
    let api = &site.cloud.api;
    let agent = api.list(&format!("agents?host={active}&agent_type=L3 agent")).remove(0);
    let routers = format!("agents/{}/l3-routers", agent.id());
    api.call("DELETE", &format!("{routers}/{}", site.router.id()), Value::Null).expect(204);
    baryon_lab::eventually("the other host is active", || site.await_roles(0).name() != active);
    api.post(&routers, json!({"router_id": site.router.id()})).expect(201);
    site.await_roles(1);
}
