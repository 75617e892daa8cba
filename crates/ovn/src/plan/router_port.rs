//! An OVN router's interface or gateway: a router port, its peer on the switch, and where a gateway runs.

use baryon_model::{Agent, Chassis, Ipv6Mode, Port, Role, Router, Uuid};
use baryon_ovsdb::Datum;

use super::{Planned, Planner, joined};
use crate::Name;
use crate::name::label;

/// Every chassis watches each of a gateway's chassis with BFD, so more would only add load.
const MAX_GATEWAY_CHASSIS: i64 = 5;

impl Planner<'_> {
    pub(super) fn router_port(self, router: &Router, port: &Port) -> Vec<Planned> {
        let peer = self.switch_port(port).with("type", "router").with("addresses", "router");
        if port.fixed_ips.is_empty() {
            return vec![peer];
        }
        let (name, is_gateway) = (Name::RouterPort(port.id), matches!(port.role, Role::RouterGateway(_)));
        let text = name.text();
        let mut peer_options = vec![("router-port", &*text)];
        let row = Planned::new(name)
            .with("enabled", port.admin_up)
            .with("mac", port.mac.to_string())
            .with("networks", Datum::set(self.cidrs(port).map(|cidr| cidr.to_string())))
            .labelled([
                (label::NETWORK, &*Name::Switch(port.network).text()),
                (label::ROUTER, &Name::Router(router.id).text()),
                ("neutron:is_ext_gw", if is_gateway { "True" } else { "False" }),
                ("neutron:subnet_ids", &joined(port.fixed_ips.iter().map(|fixed| fixed.subnet), " ")),
            ])
            .within([Name::Router(router.id)]);
        let mut rows = Vec::new();
        if is_gateway {
            // The active chassis announces the router's and the floating addresses.
            peer_options.extend([("nat-addresses", "router"), ("exclude-lb-vips-from-garp", "true")]);
            rows.push(row.with("options", self.gateway_options(router)));
            rows.extend(self.gateway_chassis(router, port));
        } else {
            let row = row.with("options", self.interface_options(router, port));
            rows.push(row.with("ipv6_ra_configs", self.advertisements(port)));
        }
        rows.push(peer.with("options", Datum::map(peer_options)));
        rows
    }

    /// A packet too big for one of the router's networks is answered with ICMP instead of being lost.
    fn gateway_options(self, router: &Router) -> Datum {
        let mtus = self.cloud.ports.by_router(router.id).map(|port| self.cloud.networks[port.network].mtu);
        Datum::map(mtus.min().map(|mtu| ("gateway_mtu", mtu.to_string())))
    }

    /// On a physical network the interface stays with the gateway. Otherwise traffic would reach that through
    /// a tunnel, which the network's MTU leaves no room for.
    fn interface_options(self, router: &Router, port: &Port) -> Datum {
        let physical = self.cloud.networks[port.network].segments.iter().any(|it| it.physnet().is_some());
        let central = physical && self.gateway(router).is_some() && !self.settings.distributed_floating_ips;
        Datum::map(central.then_some(("reside-on-redirect-chassis", "true")))
    }

    fn advertisements(self, port: &Port) -> Datum {
        let subnets = port.fixed_ips.iter().map(|fixed| &self.cloud.subnets[fixed.subnet]);
        let mut config = Vec::new();
        if let Some((mode, subnet)) = subnets.filter_map(|subnet| Some((subnet.ra_mode?, subnet))).next() {
            let mode = match mode {
                Ipv6Mode::Slaac => "slaac",
                Ipv6Mode::Stateless => "dhcpv6_stateless",
                Ipv6Mode::Stateful => "dhcpv6_stateful",
            };
            let mtu = self.cloud.networks[port.network].mtu;
            config.extend([
                ("address_mode", mode.into()),
                ("send_periodic", "true".into()),
                ("mtu", mtu.to_string()),
            ]);
            config.extend(
                subnet.dns_servers.iter().find(|ip| ip.is_ipv6()).map(|ip| ("rdnss", ip.to_string())),
            );
        }
        Datum::map(config)
    }

    /// OVN runs the gateway on the live chassis of the highest priority, so dead ones may stay on the list.
    fn gateway_chassis(self, router: &Router, port: &Port) -> Vec<Planned> {
        let segments = &self.cloud.networks[port.network].segments;
        let suits = |chassis: &Chassis| {
            segments.iter().any(|segment| chassis.reaches(segment))
                && (router.zone_hints.is_empty()
                    || chassis.zones.iter().any(|zone| router.zone_hints.contains(zone)))
        };
        let agents = self.cloud.agents.gateway_chassis(()).filter(|agent| agent.admin_up);
        let mut candidates: Vec<(&Agent, &Chassis)> =
            agents.filter_map(|agent| Some((&**agent, agent.chassis().filter(|it| suits(it))?))).collect();
        // The hash spreads routers evenly. A chassis that came after the gateway goes last, and so moves nothing.
        candidates.sort_by_cached_key(|(agent, chassis)| {
            (
                agent.meta.created_at.max(port.meta.created_at),
                Uuid::new_v5(&router.id.0, chassis.name.as_bytes()),
            )
        });
        let row = |(priority, (_, chassis)): (i64, (_, &Chassis))| {
            Planned::new(Name::GatewayChassis(port.id, chassis.name.clone()))
                .with("chassis_name", chassis.name.as_str())
                .with("priority", priority)
                .within([Name::RouterPort(port.id)])
        };
        (1..=MAX_GATEWAY_CHASSIS).rev().zip(candidates).map(row).collect()
    }
}
