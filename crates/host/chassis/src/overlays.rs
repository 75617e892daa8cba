//! The host's ends of the Linux bridges' tunnels, for the networks that it is the gateway of.
//!
//! ```text
//! vxlan-<vni> ── access port ── [ br-overlay ] ── OVN's own patch, one VLAN a network ── [ br-int ]
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use baryon_config::AgentSettings;
use baryon_host_kernel::{Error, Kernel, Link, LinkKind, Result, Setting};
use baryon_host_ovs::{Database, OWNER, Step, Switch, keep_host_out};
use baryon_model::OVERLAY_PHYSNET;
use baryon_ovsdb::{Datum, Row};
use baryon_protocol::host::{Overlay, Plan};

/// Marks the devices, and their ports.
const US: &str = "baryon-overlay";
/// Repeats a port's tag where [`Switch`] shows it.
const TAG: &str = "baryon-tag";

/// By the names of the devices, each with its peers.
type Tunnels = BTreeMap<String, (Overlay, BTreeSet<IpAddr>)>;

pub struct Overlays {
    database: Database,
    local_ip: IpAddr,
    port: u16,
    ttl: u8,
    /// Absent if what the host has is unknown.
    built: Option<Tunnels>,
}

impl Overlays {
    /// Absent without a `local_ip`.
    pub fn open(AgentSettings { ovs, vxlan, .. }: &AgentSettings) -> Result<Option<Self>> {
        let Some(local_ip) = vxlan.endpoint() else { return Ok(None) };
        let (port, ttl) = (vxlan.udp_dstport.get(), vxlan.ttl.unwrap_or(0));
        Ok(Some(Self { database: Database::new(&ovs.ovsdb_connection)?, local_ip, port, ttl, built: None }))
    }

    pub fn mark_for_resync(&mut self) {
        self.built = None;
    }

    pub fn converge(&mut self, kernel: &Kernel, plan: &Plan) -> Result<()> {
        let tunnel = |overlay: &Overlay| {
            let ends = plan.peers.get(&overlay.id).into_iter().flat_map(|peers| &peers.tunnel_ips).copied();
            let peers =
                ends.filter(|&peer| peer != self.local_ip && peer.is_ipv4() == self.local_ip.is_ipv4());
            (format!("vxlan-{}", overlay.vni), (overlay.clone(), peers.collect()))
        };
        let wanted: Tunnels = plan.overlays.values().map(tunnel).collect();
        if self.built.replace(wanted.clone()).as_ref() == Some(&wanted) {
            return Ok(());
        }
        let (links, peers, mut outcome) = (kernel.links()?, kernel.flood_peers()?, Ok(()));
        let mut made = BTreeSet::new();
        for (name, (overlay, wanted)) in &wanted {
            let kind = LinkKind::Vxlan {
                vni: overlay.vni.get(),
                local: Some(self.local_ip),
                port: self.port,
                proxy: false,
            };
            let kept = links.iter().find(|link| link.name == *name && link.kind == kind && link.alias == US);
            made.extend(kept.is_none().then_some(name));
            let link = kept.cloned().map_or_else(|| self.make(kernel, name, overlay), Ok);
            outcome = outcome
                .and(link.and_then(|link| set_up(kernel, &link, overlay, wanted, peers.get(&link.index))));
        }
        outcome = outcome.and(self.plug(&wanted, &made));
        let mut strays = links.iter().filter(|link| link.alias == US && !wanted.contains_key(&link.name));
        outcome.and(strays.try_for_each(|link| kernel.delete_link(link)))
    }

    /// In place of what this host may have left from its time with Linux bridges.
    fn make(&self, kernel: &Kernel, name: &str, overlay: &Overlay) -> Result<Link> {
        let old = kernel.link(name)?.filter(|link| matches!(link.kind, LinkKind::Vxlan { .. }));
        old.map_or(Ok(()), |link| kernel.delete_link(&link))?;
        let link = kernel.add_vxlan(name, overlay.vni.get(), self.local_ip, self.port, self.ttl)?;
        keep_host_out(name)?;
        kernel.set_link(&link, [Setting::Alias(US.into())]).map(|()| link)
    }

    /// A port goes before another takes its tag. `made` are new devices, which Open vSwitch has to be given anew.
    fn plug(&self, wanted: &Tunnels, made: &BTreeSet<&String>) -> Result<()> {
        let removals = |switch: &Switch| {
            let ours =
                switch.ports().filter(|(.., port)| port.interface["external_ids"].get(OWNER) == Some(US));
            let strays = ours.filter(|(_, name, port)| {
                let tag = wanted.get(*name).map(|(overlay, _)| overlay.tag.to_string());
                tag.as_deref() != port.interface["external_ids"].get(TAG) || made.iter().any(|it| it == name)
            });
            Vec::from_iter(
                strays.map(|(bridge, name, _)| Step::RemovePort { bridge: bridge.into(), name: name.into() }),
            )
        };
        let mut switch = self.database.read()?;
        if !removals(&switch).is_empty() {
            switch = self.database.change(|switch| Ok(removals(switch)))?;
        }
        let missing =
            Vec::from_iter(wanted.iter().filter(|(name, _)| switch.ports().all(|(_, it, _)| it != *name)));
        if missing.is_empty() {
            return Ok(());
        }
        let unmapped =
            || Error::Refused(format!("ovn-bridge-mappings names no bridge for {OVERLAY_PHYSNET}"));
        let bridge = self.database.bridge_of(OVERLAY_PHYSNET)?.ok_or_else(unmapped)?;
        let addition = |(name, (overlay, _)): &(&String, &(Overlay, _))| Step::AddPort {
            bridge: bridge.clone(),
            name: name.to_string(),
            port: Row::new().with("tag", i64::from(overlay.tag.get())),
            interface: Row::new()
                .with("external_ids", Datum::map([(OWNER, US), (TAG, &overlay.tag.to_string())])),
        };
        // Each VLAN has two ports, so there is nothing to learn, and a router that changes sides says nothing.
        let floods = || {
            missing
                .iter()
                .map(|(_, (overlay, _))| Step::FloodVlan { bridge: bridge.clone(), tag: overlay.tag.get() })
        };
        self.database.change(|_| Ok(floods().chain(missing.iter().map(addition)).collect())).map(drop)
    }
}

fn set_up(
    kernel: &Kernel,
    link: &Link,
    overlay: &Overlay,
    wanted: &BTreeSet<IpAddr>,
    actual: Option<&BTreeSet<IpAddr>>,
) -> Result<()> {
    let actual = actual.cloned().unwrap_or_default();
    wanted.difference(&actual).try_for_each(|&peer| kernel.add_flood_peer(link, peer))?;
    actual.difference(wanted).try_for_each(|&peer| kernel.delete_flood_peer(link, peer))?;
    let settings = [
        (link.mtu != overlay.mtu).then_some(Setting::Mtu(overlay.mtu)),
        (!link.up).then_some(Setting::Up(true)),
    ];
    kernel.set_link(link, settings.into_iter().flatten())
}
