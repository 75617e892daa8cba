//! Holds an agent's config against the host that it is for.

use std::net::IpAddr;

use baryon_config::{AgentSettings, Backend, Ml2};
use baryon_explain::doctor::Finding;
use baryon_host_agent::Features;
use baryon_host_kernel::{Kernel, Link};
use baryon_host_ovs::Database;
use baryon_model::{IpVersion, Text};
use baryon_openstack::Cloud;
use baryon_ovsdb::Monitor;
use baryon_rules::segment::{VXLAN_OVERHEAD, ip_header_size};
use serde::Deserialize;

use crate::client::read;

#[derive(Deserialize)]
struct Network {
    id: Text,
    mtu: u32,
    #[serde(rename = "provider:network_type")]
    kind: Option<Text>,
    #[serde(rename = "provider:physical_network")]
    physnet: Option<Text>,
}

/// Without a cloud to ask for its networks, MTUs are only shown. `ml2` is the server's, or else the default.
pub async fn check(settings: &AgentSettings, ml2: &Ml2, cloud: Option<&Cloud>) -> Vec<Finding> {
    let greeted = baryon_host_agent::try_token(settings).await;
    let advice = "Check [baryon] server_url, token and ca_file, and [DEFAULT] host.";
    let mut findings =
        vec![Finding::of("token", greeted.map(|url| format!("{url} takes the agent's token.")), advice)];
    findings.extend(kernel(settings));
    if settings.agent.take_over && settings.agent.backend == Backend::LinuxBridge {
        findings.extend(super::takeover::check());
    }
    let networks = networks(cloud).await.unwrap_or_default();
    let local_ip = settings.vxlan.local_ip.filter(|_| settings.vxlan.enable_vxlan);
    let mut tunnel = local_ip.map(|ip| (ip, "vxlan", VXLAN_OVERHEAD));
    if settings.agent.backend == Backend::Ovn {
        let (finding, ip) = switch(settings);
        findings.push(finding);
        tunnel = ip.map(|ip| (ip, "geneve", ml2.geneve_header_size));
    }
    findings.extend(tunnel.map(|(ip, kind, header)| underlay(ip, kind, header, &networks)));
    let bridge = &settings.linux_bridge;
    for (physnet, device) in bridge.physical_interface_mappings.iter().chain(&bridge.bridge_mappings) {
        let carried = networks.iter().filter(|network| network.physnet.as_ref() == Some(physnet));
        findings.push(match Kernel::open().and_then(|kernel| kernel.existing_link(device)) {
            Ok(link) => carries(&link, physnet, carried, 0),
            Err(error) => {
                Finding::error("links", error, format!("Correct the mapping of {physnet} in [linux_bridge]."))
            }
        });
    }
    findings
}

async fn networks(cloud: Option<&Cloud>) -> Option<Vec<Network>> {
    let path =
        "/v2.0/networks?fields=id&fields=mtu&fields=provider:network_type&fields=provider:physical_network";
    read(&cloud?.get(path).await.ok()?["networks"]).ok()
}

fn kernel(settings: &AgentSettings) -> Vec<Finding> {
    let features = match Features::probe() {
        Ok(features) => features,
        Err(error) => {
            let text = format!("It was not checked: {error}.");
            return vec![Finding::warning("kernel", text, "Run this as root.")];
        }
    };
    let bridges = settings.agent.backend == Backend::LinuxBridge;
    let has = |what: &str, outcome: baryon_host_kernel::Result<()>, advice| {
        let lack = |cause| format!("It lacks {what}: {cause}.");
        Finding::of("kernel", outcome.map(|()| format!("It has {what}.")).map_err(lack), advice)
    };
    let mut findings =
        vec![has("nftables", features.nftables, "Install nftables, and load the module nf_tables.")];
    if bridges {
        findings.push(has("bridges", features.bridges, "Load the module bridge."));
        let advice = "Load the modules nf_conntrack_bridge and nft_meta_bridge, or br_netfilter.";
        findings.push(has("what security groups need", features.tracking, advice));
    }
    if bridges && settings.vxlan.local_ip.is_some() {
        findings.push(has("VXLAN", features.vxlan, "Load the module vxlan."));
    }
    if bridges && !settings.linux_bridge.physical_interface_mappings.is_empty() {
        let advice = "For VLAN networks, load the module 8021q.";
        findings.push(match features.vlan {
            Ok(()) => Finding::ok("kernel", "It has VLANs."),
            Err(cause) => Finding::warning("kernel", format!("It lacks VLANs: {cause}."), advice),
        });
    }
    findings
}

/// Also returns the address of the host's tunnels.
fn switch(settings: &AgentSettings) -> (Finding, Option<IpAddr>) {
    let labels = Database::new(&settings.ovs.ovsdb_connection).and_then(|database| {
        database.session(async |client| {
            client.monitor([Monitor::new("Open_vSwitch", ["external_ids"])]).await?;
            let label =
                |key| client.replica().global("Open_vSwitch", "external_ids").get(key).map(String::from);
            Ok((label("hostname"), label("ovn-encap-ip")))
        })
    });
    let host = &settings.agent.host;
    match labels {
        Err(error) => {
            (Finding::error("ovs", error, "Start Open vSwitch, or correct [ovs] ovsdb_connection."), None)
        }
        Ok((name, ip)) => {
            let outcome = match name {
                Some(name) if name != *host => {
                    Err(format!("Open vSwitch calls this host {name}, and the agent {host}."))
                }
                _ => Ok("Open vSwitch answers."),
            };
            let advice = "Give both the name that Nova has: ovs-vsctl set open . external_ids:hostname=NAME";
            (Finding::of("ovs", outcome, advice), ip.and_then(|ip| ip.parse().ok()))
        }
    }
}

/// `header` is what the tunnel adds to a packet, besides its IP header.
fn underlay(ip: IpAddr, kind: &str, header: u32, networks: &[Network]) -> Finding {
    let link = Kernel::open().and_then(|kernel| {
        let index = kernel.addresses()?.iter().find(|it| it.net.addr() == ip).map(|it| it.link);
        Ok(kernel.links()?.into_iter().find(|link| Some(link.index) == index))
    });
    let carried = networks.iter().filter(|network| network.kind.as_deref() == Some(kind));
    match link {
        Ok(Some(link)) => carries(&link, "the tunnels", carried, header + ip_header_size(IpVersion::of(ip))),
        Ok(None) => Finding::error(
            "links",
            format!("No link of this host has the tunnels' address {ip}."),
            "Add the address, or correct [vxlan] local_ip or ovn-encap-ip.",
        ),
        Err(error) => Finding::warning("links", error, "Run this as root."),
    }
}

fn carries<'a>(
    link: &Link,
    what: &str,
    networks: impl Iterator<Item = &'a Network>,
    overhead: u32,
) -> Finding {
    let Link { name, mtu, .. } = link;
    if !link.up {
        let text = format!("{name}, for {what}, is down.");
        return Finding::error("links", text, format!("ip link set {name} up"));
    }
    match networks.max_by_key(|network| network.mtu).map(|network| (&network.id, network.mtu + overhead)) {
        Some((network, needed)) if needed > *mtu => Finding::error(
            "mtu",
            format!("{name} has MTU {mtu}, and network {network} needs {needed}. Large packets are lost."),
            format!("Raise it to {needed} on every host and switch, or lower the network's MTU."),
        ),
        _ => Finding::ok("mtu", format!("{name} carries {what}, with MTU {mtu}.")),
    }
}
