//! Makes a tap the host's end of a routed link.

use std::net::IpAddr;

use baryon_host_dataplane::HOST_MAC;
use baryon_host_kernel::{Address, Kernel, Link, Result, Setting, sysctl};
use baryon_model::Mac;
use baryon_protocol::host::{Plan, Port};
use ipnet::IpNet;

/// The alias of the taps that the agent answers for.
const ALIAS: &str = "baryon-routed";

#[derive(Debug, Clone, PartialEq)]
pub struct TapConfig {
    pub index: u32,
    mtu: u32,
    guest_mac: Mac,
    guest_ips: Vec<IpAddr>,
}

impl TapConfig {
    pub fn new(plan: &Plan, port: &Port, tap: &Link) -> Self {
        Self {
            index: tap.index,
            mtu: plan.networks.get(&port.network).map_or(tap.mtu, |network| network.mtu),
            guest_mac: port.mac,
            guest_ips: port.addresses.iter().map(|address| address.ip).collect(),
        }
    }

    pub fn matches(&self, tap: &Link) -> bool {
        self.settings(tap).next().is_none()
    }

    fn settings(&self, tap: &Link) -> impl Iterator<Item = Setting> {
        let settings = [
            (!is_routed(tap)).then(|| Setting::Alias(ALIAS.into())),
            tap.controller.map(|_| Setting::Controller(None)),
            (tap.mac != Some(HOST_MAC)).then_some(Setting::Mac(HOST_MAC)),
            (tap.mtu != self.mtu).then_some(Setting::Mtu(self.mtu)),
            (!tap.up).then_some(Setting::Up(true)),
        ];
        settings.into_iter().flatten()
    }
}

pub fn is_routed(link: &Link) -> bool {
    link.alias == ALIAS
}

/// Safe to repeat, and disturbs no traffic then.
pub fn prepare(kernel: &Kernel, tap: &Link, config: &TapConfig) -> Result<()> {
    let name = &tap.name;
    let set = |group: &str, key: &str, value| sysctl::set(&format!("net/{group}/{name}/{key}"), value);
    kernel.set_link(tap, config.settings(tap))?;
    set("ipv4/conf", "forwarding", "1")?;
    set("ipv4/conf", "proxy_arp", "1")?;
    set("ipv4/neigh", "proxy_delay", "0")?;
    // The firewall knows better which sources a port may use.
    set("ipv4/conf", "rp_filter", "0")?;
    if config.guest_ips.iter().any(IpAddr::is_ipv6) {
        // IPv6 has this one switch for all links.
        const FORWARDING: &str = "net/ipv6/conf/all/forwarding";
        if sysctl::get(FORWARDING).as_deref() != Some("1") {
            sysctl::set(FORWARDING, "1")?;
        }
        set("ipv6/conf", "accept_ra", "0")?;
        set("ipv6/conf", "disable_ipv6", "0")?;
        let net = IpNet::new_assert(HOST_MAC.link_local().into(), 64);
        kernel.add_address(Address { link: tap.index, net })?;
    } else {
        sysctl::disable_ipv6(name)?;
    }
    config.guest_ips.iter().try_for_each(|&ip| kernel.pin_neighbour(tap, ip, config.guest_mac))
}
