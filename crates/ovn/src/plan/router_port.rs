//! An OVN router's interface or gateway: a router port, its peer on the switch, and where a gateway runs.

use baryon_dhcp::Scope;
use baryon_model::{Ipv6Mode, Port, Role, Router};
use baryon_ovsdb::Datum;
use baryon_routing::{Candidate, Gateway, RouterPort, gateway_chassis};
use itertools::join;

use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

impl Planner<'_> {
    pub(super) fn router_port(self, router: &Router, port: &Port) -> Vec<Planned> {
        let peer = self.switch_port(port).with("type", "router").with("addresses", "router");
        if port.fixed_ips.is_empty() {
            return vec![peer];
        }
        let (name, is_gateway) = (Name::RouterPort(port.id), matches!(port.role, Role::RouterGateway(_)));
        let text = name.text();
        let mut peer_options = vec![("router-port", &*text)];
        let networks = Datum::set(RouterPort::of(self.cloud, port).cidrs().map(|cidr| cidr.to_string()));
        let row = Planned::new(name)
            .with("enabled", port.admin_up)
            .with("mac", port.mac.to_string())
            .with("networks", networks)
            .labelled([
                (label::NETWORK, &*Name::Switch(port.network).text()),
                (label::ROUTER, &Name::Router(router.id).text()),
                (label::IS_GATEWAY, if is_gateway { "True" } else { "False" }),
                ("neutron:subnet_ids", &join(port.fixed_ips.iter().map(|fixed| fixed.subnet), " ")),
            ])
            .within([Name::Router(router.id)]);
        let mut rows = Vec::new();
        if is_gateway {
            // The active chassis announces the router's and the floating addresses.
            peer_options.extend([("nat-addresses", "router"), ("exclude-lb-vips-from-garp", "true")]);
            rows.push(row.with("options", self.gateway_options(router)));
            rows.extend(self.gateway_chassis(router, port));
            rows.extend(self.gateway_snat(router, port.id));
            rows.extend(self.snat_guard(router, port));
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
        let redirect = self.is_bridged(router).then(|| ("redirect-type", "bridged".into()));
        Datum::map(mtus.min().map(|mtu| ("gateway_mtu", mtu.to_string())).into_iter().chain(redirect))
    }

    /// On a physical network the interface stays with the gateway. Otherwise traffic would reach that through
    /// a tunnel, which the network's MTU leaves no room for.
    fn interface_options(self, router: &Router, port: &Port) -> Datum {
        let has_gateway = Gateway::all_of(self.cloud, router).any(|it| !it.port.addresses.is_empty());
        let central = self.is_physical(port) && has_gateway && !self.is_bridged(router);
        Datum::map(central.then_some(("reside-on-redirect-chassis", "true")))
    }

    /// Whether each chassis routes for its own guests, and reaches the gateway over the physical network.
    fn is_bridged(self, router: &Router) -> bool {
        self.settings.distributed_floating_ips
            && self.cloud.ports.by_router(router.id).all(|it| self.is_physical(it))
    }

    fn is_physical(self, port: &Port) -> bool {
        self.cloud.networks[port.network].segments.iter().any(|it| it.physnet().is_some())
    }

    fn advertisements(self, port: &Port) -> Datum {
        let mut subnets = port.fixed_ips.iter().map(|fixed| &self.cloud.subnets[fixed.subnet]);
        let Some((mode, subnet)) = subnets.find_map(|it| Some((it.ra_mode?, it))) else {
            return Datum::EMPTY;
        };
        // Only one router gets to answer a solicitation, and it must be the subnet's gateway.
        let mut gateways = subnet.gateway.into_iter().flat_map(|ip| self.cloud.ports.by_ip(ip));
        if gateways.any(|it| it.network == port.network && it.router().is_some() && it.id != port.id) {
            return Datum::EMPTY;
        }
        let mode = match mode {
            Ipv6Mode::Slaac => "slaac",
            Ipv6Mode::Stateless => "dhcpv6_stateless",
            Ipv6Mode::Stateful => "dhcpv6_stateful",
        };
        let scope = Scope::of(self.cloud, subnet, &self.settings.dhcp);
        let mut config = vec![
            ("address_mode", mode.into()),
            ("send_periodic", "true".into()),
            ("mtu", scope.mtu.to_string()),
        ];
        let metadata =
            self.settings.dhcp.metadata.then(|| format!("MEDIUM-{}/128", baryon_model::METADATA_IPV6));
        config.extend(metadata.map(|route| ("route_info", route)));
        // OVN takes one server, and pastes the domain into a flow between quotes.
        config.extend(scope.name_servers().first().map(|ip| ("rdnss", ip.to_string())));
        let is_plain = scope.domain.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
        config.extend((is_plain && !scope.domain.is_empty()).then_some(("dnssl", scope.domain)));
        Datum::map(config)
    }

    fn gateway_chassis(self, router: &Router, port: &Port) -> impl Iterator<Item = Planned> {
        gateway_chassis(self.cloud, router, port).into_iter().map(
            |Candidate { chassis, priority, .. }| {
                Planned::new(Name::GatewayChassis(port.id, chassis.name.clone()))
                    .with("chassis_name", chassis.name.as_str())
                    .with("priority", i64::from(priority))
                    .within([Name::RouterPort(port.id)])
            },
        )
    }
}
