//! A port is a logical switch port, of a type that follows from its role.

use std::collections::BTreeMap;

use baryon_model::driver::OVN;
use baryon_model::{IpVersion, LiveMigration, Mac, Port, Provider, Role, Shore, Subport};
use baryon_ovsdb::Datum;
use baryon_routing::RouterPort;
use itertools::join;

use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

impl Planner<'_> {
    pub(super) fn port(self, port: &Port) -> Vec<Planned> {
        match port.role {
            Role::Guest if !is_health_monitor(port) => self.guest_port(port),
            // A localport is on every chassis at once, and its frames never leave one.
            Role::Guest | Role::Service => {
                vec![self.switch_port(port).with("type", "localport").with("addresses", addresses(port))]
            }
            Role::RouterInterface(router) | Role::RouterGateway(router) => {
                let router = &self.cloud.routers[router];
                match router.provider {
                    Provider::Ovn => self.router_port(router, port),
                    // Whichever candidate runs the router claims its ports, with no word from the server.
                    Provider::Linux => {
                        let own = self.beside_bridges(open(self.switch_port(port), port), port);
                        [vec![own], self.coming_gateway(router, port)].concat()
                    }
                    Provider::External(_) => {
                        vec![open(self.switch_port(port), port).with("options", requested_chassis(port))]
                    }
                }
            }
            Role::FloatingIp(_) => Vec::new(),
        }
    }

    /// What ports of every type have.
    pub(super) fn switch_port(self, port: &Port) -> Planned {
        let switch = Name::Switch(port.network);
        // Octavia's provider watches this, to balance the floating IP of a load balancer's port too.
        let mut floating_ips = self.cloud.floating_ips.by_port(port.id);
        let floating_ip = floating_ips.find(|it| it.router.and_then(|id| self.ovn_router(id)).is_some());
        let floating_ip = floating_ip.map(|it| it.ip.to_string());
        Planned::new(Name::SwitchPort(port.id))
            .with("enabled", self.cloud.is_enabled(port))
            .labelled(
                [
                    (label::NETWORK, &*switch.text()),
                    (label::GENERATION, &port.generation.to_string()),
                    ("neutron:cidrs", &join(RouterPort::of(self.cloud, port).cidrs(), " ")),
                    ("neutron:device_id", &port.device_id),
                    ("neutron:device_owner", &port.device_owner),
                    ("neutron:port_name", &port.meta.name),
                    ("neutron:project_id", &port.meta.project),
                    ("neutron:security_group_ids", &join(&port.groups, " ")),
                    ("neutron:vnic_type", port.binding.vnic_type.as_str()),
                ]
                .into_iter()
                .chain(floating_ip.as_deref().map(|ip| (label::PORTS_FLOATING_IP, ip))),
            )
            .within([switch])
    }

    fn guest_port(self, port: &Port) -> Vec<Planned> {
        let row = self.switch_port(port);
        let row = if port.port_security { secured(row, port) } else { open(row, port) };
        let mut row =
            match self.virtual_options(port).filter(|_| !port.is_external() && port.subport.is_none()) {
                Some(_) if self.has_bridged_parent(port) => row.with("addresses", Datum::EMPTY),
                Some(options) => {
                    row.with("type", "virtual").with("addresses", addresses(port)).with("options", options)
                }
                None if is_balancer_vip(port) => row.with("addresses", Datum::EMPTY),
                None => self.beside_bridges(row.with("options", requested_chassis(port)), port),
            };
        if let Some(Subport { parent, tag }) = port.subport {
            let tag = Datum::set([i64::from(tag.get())]);
            row =
                row.with("parent_name", parent.to_string()).with("tag_request", tag.clone()).with("tag", tag);
        }
        let mut rows = Vec::from_iter(self.dns(port));
        for version in [IpVersion::V4, IpVersion::V6] {
            rows.extend(self.port_dhcp(port, version, &mut row));
        }
        if port.is_external() {
            rows.extend(self.external_port(port, &mut row));
        }
        rows.push(row);
        rows
    }

    /// OVN would never learn that such a one holds the address. With no entry for it, a router asks.
    fn has_bridged_parent(self, port: &Port) -> bool {
        let mut parents = port.ips().flat_map(|ip| self.cloud.ports.by_allowed_ip((port.network, ip)));
        self.settings.convert_to_ovn && parents.any(|parent| parent.shore() != Shore::Ovn)
    }

    /// The options of a virtual port: one on no host, whose address other ports may use. OVN sends that
    /// address's traffic to whichever of them last announced it.
    fn virtual_options(self, port: &Port) -> Option<Datum> {
        port.ips().filter(|_| port.binding.host.is_empty()).find_map(|ip| {
            let parents = self.cloud.ports.by_allowed_ip((port.network, ip)).map(|parent| parent.id);
            let parents = join(parents.filter(|&parent| parent != port.id), ",");
            (!parents.is_empty())
                .then(|| Datum::map([("virtual-ip", ip.to_string()), ("virtual-parents", parents)]))
        })
    }
}

/// The source of the health checks of Octavia's OVN provider, which each member's own chassis sends.
fn is_health_monitor(port: &Port) -> bool {
    port.device_owner == "ovn-lb-hm:distributed"
        && port.device_id.starts_with("ovn-lb-hm")
        && port.binding.host.is_empty()
}

/// A port that only reserves an address for that provider. The router must be alone in answering ARP for it.
fn is_balancer_vip(port: &Port) -> bool {
    port.meta.name.starts_with("ovn-lb-vip-")
        && matches!(&*port.device_owner, "" | "ovn-lb:vip")
        && port.binding.host.is_empty()
}

/// The options that say which chassis may claim the port. While its guest migrates, two do.
fn requested_chassis(port: &Port) -> Datum {
    let on = |host: &str| port.binding_on(host).filter(|binding| binding.is_carried_by(OVN));
    let migration = port.migration.as_deref().filter(|it| on(&it.from).and(on(&it.to)).is_some());
    let requested = match migration {
        // Both get every frame, so no controller has to act when the guest resumes.
        Some(LiveMigration { from, to, handover, .. })
            if handover.is_some() || port.destination().is_some() =>
        {
            Some(format!("{from},{to}"))
        }
        // Were the source to let go at the moment when the destination claims, it could undo that claim.
        _ => on(&port.binding.host).map(|binding| join(port.vacated.iter().chain([&binding.host]), ",")),
    };
    // Without a handover nothing else keeps stale frames out of the new tap. A vhost-user port has no queue,
    // and the hypervisor announces no subport.
    let waits_for_rarp = port.subport.is_none()
        && migration.is_some_and(|it| it.handover.is_none())
        && port.destination().is_some_and(|binding| binding.vif_type() != "vhostuser");
    let strategy = waits_for_rarp.then(|| ("activation-strategy", "rarp".into()));
    Datum::map(requested.map(|hosts| ("requested-chassis", hosts)).into_iter().chain(strategy))
}

pub(super) fn addresses(port: &Port) -> String {
    port.ips().fold(port.mac.to_string(), |text, ip| format!("{text} {ip}"))
}

/// Without port security a port may use any address, so it also gets the frames for unknown ones.
fn open(row: Planned, port: &Port) -> Planned {
    row.with("addresses", Datum::set([addresses(port), "unknown".into()]))
}

fn secured(row: Planned, port: &Port) -> Planned {
    let mut sources: BTreeMap<Mac, Vec<String>> = BTreeMap::new();
    let own = sources.entry(port.mac).or_default();
    own.extend(port.ips().map(|ip| ip.to_string()));
    if own.is_empty() {
        // OVN takes a MAC with no address as leave to use any.
        own.push(port.mac.link_local().to_string());
    }
    let mut vrrp = Vec::new();
    for pair in port.allowed_addresses.iter().map(|allowed| allowed.pair()) {
        let single = pair.prefix.prefix_len() == pair.prefix.max_prefix_len();
        let source = if single { pair.prefix.addr().to_string() } else { pair.prefix.trunc().to_string() };
        // ARP and ND may then name the virtual MAC in a frame from the port's own. An older OVN skips the entry.
        let family = if pair.prefix.addr().is_ipv4() { 1 } else { 2 };
        if pair.mac != port.mac && matches!(pair.mac.0, [0, 0, 0x5e, 0, it, 1..=255] if it == family) {
            vrrp.push(format!("VRRPv3 {} {} {source}", port.mac, pair.mac));
        }
        sources.entry(pair.mac).or_default().push(source);
    }
    let other_macs = sources.keys().filter(|&&mac| mac != port.mac).map(Mac::to_string);
    let allowed = sources.iter().map(|(mac, ips)| format!("{mac} {}", ips.join(" ")));
    row.with("addresses", Datum::set(other_macs.chain([addresses(port)])))
        .with("port_security", Datum::set(allowed.chain(vrrp)))
        .within(port.groups.iter().copied().map(Name::PortGroup).chain([Name::DropGroup]))
}
