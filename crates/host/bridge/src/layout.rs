//! The bridges, uplinks and taps that a plan calls for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_config::AgentSettings;
use baryon_host_firewall::Switch;
use baryon_host_kernel::Links;
use baryon_model::{NetworkId, PortId, Segment};
use baryon_protocol::agent::LinuxBridge;
use baryon_protocol::host::{Plan, Trunked, Wiring};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

/// How this host reaches networks.
#[derive(Debug, Clone)]
pub struct Fabric {
    pub mappings: LinuxBridge,
    pub vxlan_port: u16,
    pub vxlan_ttl: u8,
    pub arp_responder: bool,
}

impl Fabric {
    pub fn new(AgentSettings { linux_bridge, bridge_providers, vxlan, .. }: &AgentSettings) -> Self {
        Self {
            mappings: LinuxBridge {
                interface_mappings: linux_bridge.physical_interface_mappings.clone(),
                bridge_mappings: linux_bridge.bridge_mappings.clone(),
                local_ip: vxlan.endpoint(),
                bandwidth: bridge_providers.bandwidth(),
                vif_type: linux_bridge.host_vif_type,
            },
            vxlan_port: vxlan.udp_dstport.get(),
            vxlan_ttl: vxlan.ttl.unwrap_or(0),
            arp_responder: vxlan.arp_responder,
        }
    }
}

/// Covers every port of the plan, whether its tap exists yet or not.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    pub bridges: BTreeMap<String, Bridge>,
    /// The ports that this host cannot carry, and why.
    pub refused: BTreeMap<PortId, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Bridge {
    pub name: String,
    pub network: NetworkId,
    pub mtu: u32,
    pub uplink: Option<Uplink>,
    pub manager: Manager,
    pub taps: BTreeMap<String, Tap>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Manager {
    /// The agent makes and removes the bridge, and keeps the host out of it.
    Agent,
    /// The host itself may be on this network, so the agent only adds taps beside the bridge's `members`.
    Operator { members: BTreeSet<String> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Uplink {
    pub name: String,
    pub kind: UplinkKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum UplinkKind {
    Interface,
    Vlan { parent: String, tag: u16, qinq: bool },
    Vxlan { vni: u32, local: IpAddr, port: u16, ttl: u8, peers: BTreeSet<IpAddr> },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tap {
    pub port: PortId,
    pub enabled: bool,
    pub filtered: bool,
    pub joins_itself: bool,
    /// A subport's tap is a VLAN device on its parent's.
    pub trunked: Option<Trunked>,
}

impl Layout {
    pub fn new(plan: &Plan, fabric: &Fabric, links: &Links) -> Self {
        let mut layout = Self::default();
        let (mut homes, mut claimed) = (BTreeMap::new(), BTreeMap::new());
        let mut taps = BTreeSet::new();
        for port in plan.ports.values() {
            let Wiring::LinuxBridge { segment } = &port.wiring else { continue };
            let home = homes.entry((port.network, segment)).or_insert_with(|| {
                layout.add(Bridge::new(plan, port.network, segment, fabric, links)?, &mut claimed)
            });
            let name = port.id.tap_name();
            let reason = match home.as_ref().map(|home| layout.bridges.get_mut(home)) {
                Ok(Some(bridge)) if taps.insert(name.clone()) => {
                    let (enabled, filtered) = (port.enabled, port.filter.is_some());
                    let (joins_itself, trunked) = (port.joins_itself, port.trunked);
                    let tap = Tap { port: port.id, enabled, filtered, joins_itself, trunked };
                    bridge.taps.insert(name, tap);
                    continue;
                }
                Ok(_) => format!("another port's tap is named {name} too: replace this port"),
                Err(reason) => String::clone(reason),
            };
            layout.refused.insert(port.id, reason);
        }
        layout
    }

    /// Returns the bridge's name. A network that is here by two segments gets one uplink, since two would loop.
    fn add(&mut self, bridge: Bridge, claimed: &mut BTreeMap<String, NetworkId>) -> Result<String, String> {
        for device in bridge.devices() {
            let network = *claimed.entry(device.into()).or_insert(bridge.network);
            if network != bridge.network {
                return Err(format!("{device} already carries the network {network}"));
            }
        }
        Ok(self.bridges.entry(bridge.name.clone()).or_insert(bridge).name.clone())
    }

    /// The bridges, as the firewall sees them.
    pub fn switches<'a>(&'a self, plan: &'a Plan) -> Vec<Switch<'a>> {
        let switch = |bridge: &'a Bridge| Switch {
            name: &bridge.name,
            sealed: bridge.manager == Manager::Agent,
            uplinks: match &bridge.manager {
                Manager::Agent => bridge.uplink.iter().map(|uplink| uplink.name.as_str()).collect(),
                Manager::Operator { members } => members.iter().map(String::as_str).collect(),
            },
            tunnelled: matches!(bridge.uplink, Some(Uplink { kind: UplinkKind::Vxlan { .. }, .. })),
            ports: bridge.taps.values().map(|tap| &plan.ports[&tap.port]).collect(),
        };
        self.bridges.values().map(switch).collect()
    }
}

impl Bridge {
    fn new(
        plan: &Plan,
        id: NetworkId,
        segment: &Segment,
        fabric: &Fabric,
        links: &Links,
    ) -> Result<Self, String> {
        let network = plan.networks.get(&id).ok_or_else(|| format!("the plan lacks the network {id}"))?;
        let mapped = match segment {
            Segment::Flat { physnet } => fabric.mappings.bridge_mappings.get(physnet),
            _ => None,
        };
        let (name, uplink) = match mapped {
            Some(bridge) => (bridge.to_string(), None),
            None => (id.bridge_name(), Uplink::new(plan, id, segment, fabric)?),
        };
        // Neutron's agent moved a physical interface's addresses onto the bridge. The host may live on them.
        let addressed = |bridge| links.host_address(bridge).is_some();
        let existing = links.get(&name);
        let manager = if mapped.is_some() || segment.physnet().is_some() && existing.is_some_and(addressed) {
            let members =
                links.iter().filter(|link| existing.is_some_and(|it| link.controller == Some(it.index)));
            let members = members.filter(|link| !is_tap_name(&link.name)).map(|link| link.name.clone());
            Manager::Operator { members: members.collect() }
        } else {
            Manager::Agent
        };
        Ok(Self { name, network: id, mtu: network.mtu, uplink, manager, taps: BTreeMap::new() })
    }

    fn devices(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.uplink.as_ref().map(|uplink| uplink.name.as_str()))
    }
}

impl Uplink {
    fn new(
        plan: &Plan,
        network: NetworkId,
        segment: &Segment,
        fabric: &Fabric,
    ) -> Result<Option<Self>, String> {
        let LinuxBridge { interface_mappings, bridge_mappings, local_ip, .. } = &fabric.mappings;
        let interface = |physnet| {
            let device = interface_mappings.get(physnet).or_else(|| bridge_mappings.get(physnet));
            device.map(ToString::to_string).ok_or_else(|| {
                format!("this host is not on {physnet}: add it to [linux_bridge] physical_interface_mappings")
            })
        };
        Ok(Some(match segment {
            Segment::Local => return Ok(None),
            Segment::Flat { physnet } => Self { name: interface(physnet)?, kind: UplinkKind::Interface },
            Segment::Vlan { physnet, tag } => {
                let (parent, tag) = (interface(physnet)?, tag.get());
                let qinq = plan.networks[&network].qinq;
                Self { name: vlan_name(&parent, tag), kind: UplinkKind::Vlan { parent, tag, qinq } }
            }
            Segment::Vxlan { vni } => {
                let local = local_ip.ok_or("this host has no tunnel endpoint: set [vxlan] local_ip")?;
                let ends = plan.peers.get(&network).into_iter().flat_map(|peers| &peers.tunnel_ips).copied();
                let peers = ends.filter(|&peer| peer != local && peer.is_ipv4() == local.is_ipv4()).collect();
                let (vni, port, ttl) = (vni.get(), fabric.vxlan_port, fabric.vxlan_ttl);
                Self {
                    name: format!("vxlan-{vni}"),
                    kind: UplinkKind::Vxlan { vni, local, port, ttl, peers },
                }
            }
            Segment::Geneve { .. } => return Err("Linux bridges cannot carry a Geneve network".into()),
        }))
    }
}

/// `<parent>.<tag>`. If that is too long, the parent is cut and hashed as Neutron did it, so that a host can
/// change agents and keep its devices.
fn vlan_name(parent: &str, tag: u16) -> String {
    let plain = format!("{parent}.{tag}");
    if plain.len() < libc::IFNAMSIZ {
        return plain;
    }
    let start: String = parent.chars().take(4).collect();
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, parent.as_bytes());
    format!("{start}{}.{tag}", hex::encode(&hash.as_ref()[..3]))
}

/// Whether Nova could have given a port's tap this name.
pub fn is_tap_name(name: &str) -> bool {
    name.strip_prefix("tap").is_some_and(|id| {
        id.len() == 11
            && id.bytes().enumerate().all(|(at, c)| if at == 8 { c == b'-' } else { c.is_ascii_hexdigit() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_vlan_names_are_shortened_as_neutron_did() {
        assert_eq!(vlan_name("eth1", 100), "eth1.100");
        assert_eq!(vlan_name("enp129s0f1np1", 7), "enp129s0f1np1.7");
        assert_eq!(vlan_name("enp129s0f1np1", 100), "enp19cb088.100");
    }
}
