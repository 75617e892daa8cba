//! A floating IP is a NAT rule, or a load balancer for each protocol that it forwards.

use baryon_model::{FloatingIp, PortForwarding, Provider, Router, Target, Transport};
use baryon_ovsdb::Datum;
use baryon_routing::{Gateway, PortMap, RouterView};
use itertools::join;

use super::{Planned, Planner};
use crate::Name;
use crate::name::label;

impl Planner<'_> {
    pub(super) fn floating_ip(self, floating: &FloatingIp) -> Vec<Planned> {
        let router = floating.router.and_then(|id| self.router_with_rows(id));
        let gateway = router.and_then(|router| Gateway::on(self.cloud, router, floating.network));
        let Some((router, gateway)) = router.zip(gateway.filter(|it| !it.port.addresses.is_empty())) else {
            return Vec::new();
        };
        let gateway_port = Name::RouterPort(gateway.port.id);
        let nat = |target| self.nat(floating, router, target).referring("gateway_port", gateway_port.clone());
        if router.provider != Provider::Ovn {
            // It must be there before the router starts, or a connection would be bound to the SNAT address for good.
            return Vec::from_iter(floating.target.map(nat));
        }
        let resident = match floating.target.filter(|&target| self.is_distributed(router, target)) {
            Some(target) => target.port.to_string(),
            None => format!("cr-{}", gateway_port.text()),
        };
        let mut rows = self.floating_qos(floating, gateway.port.id, &resident);
        if let Some(target) = floating.target {
            rows.push(nat(target));
            rows.extend(way_out(floating, router, target, &gateway));
        } else {
            let protocols = [Transport::Tcp, Transport::Udp, Transport::Sctp].into_iter();
            rows.extend(protocols.filter_map(|protocol| self.forwardings(floating, router, protocol)));
        }
        rows
    }

    /// Whether the target's own chassis answers for the address. A port on no chassis needs the gateway's, and so does
    /// one behind a further router.
    fn is_distributed(self, router: &Router, target: Target) -> bool {
        let port = &self.cloud.ports[target.port];
        self.settings.distributed_floating_ips
            && port.binding.bottom().is_some()
            && port.shore() == baryon_model::Shore::Ovn
            && self.cloud.ports.by_router(router.id).any(|own| own.network == port.network)
    }

    fn nat(self, floating: &FloatingIp, router: &Router, target: Target) -> Planned {
        let mac = self.cloud.ports[floating.floating_port].mac.to_string();
        let distributed = self.is_distributed(router, target);
        Planned::new(Name::FloatingNat(floating.id))
            .with("type", "dnat_and_snat")
            .with("external_ip", floating.ip.to_string())
            .with("external_mac", Datum::set(distributed.then_some(&*mac)))
            .with("logical_ip", target.ip.to_string())
            .with("logical_port", target.port.to_string())
            .labelled([
                (label::FLOATING_IP, &*floating.id.to_string()),
                (label::ROUTER, &Name::Router(router.id).text()),
                ("neutron:fip_external_mac", &mac),
                ("neutron:fip_network_id", &floating.network.to_string()),
                ("neutron:fip_port_id", &target.port.to_string()),
            ])
            .within([Name::Router(router.id)])
    }

    fn forwardings(self, floating: &FloatingIp, router: &Router, protocol: Transport) -> Option<Planned> {
        let forwardings =
            self.cloud.port_forwardings.by_floating_ip(floating.id).filter(|it| it.protocol == protocol);
        let vips = Datum::map(forwardings.flat_map(|forwarding| vips(floating, forwarding)));
        (!vips.is_empty()).then(|| {
            // On the switches too, or a reply to a guest on the target's own network would skip the translation.
            let interfaces = RouterView::of(self.cloud, router).interfaces;
            let switches = interfaces.iter().map(|port| Name::Switch(port.network));
            Planned::new(Name::Forwardings(floating.id, protocol))
                .with("protocol", protocol.as_str())
                .with("vips", vips)
                .labelled([
                    (label::FLOATING_IP, &*floating.id.to_string()),
                    (label::ROUTER, &Name::Router(router.id).text()),
                    ("neutron:device_owner", "port_forwarding_plugin"),
                ])
                .within(switches.chain([Name::Router(router.id)]))
        })
    }
}

/// What the routes would send through another of the router's gateways would leave with the wrong address.
fn way_out(floating: &FloatingIp, router: &Router, target: Target, gateway: &Gateway) -> Option<Planned> {
    let others = router.gateways().filter(|other| other.port != gateway.port.id);
    let others = join(others.map(|other| format!("\"{}\"", Name::RouterPort(other.port).text())), ", ");
    let next_hop = gateway.ipv4_next_hop()?;
    (!others.is_empty()).then(|| {
        Planned::new(Name::FloatingPolicy(floating.id))
            .with("priority", 100)
            .with("match", format!("ip4.src == {} && outport == {{{others}}}", target.ip))
            .with("action", "reroute")
            .with("nexthops", next_hop.to_string())
            .labelled([(label::FLOATING_IP, &*floating.id.to_string())])
            .within([Name::Router(router.id)])
    })
}

/// OVN has no ranges, so each port gets an entry.
fn vips(floating: &FloatingIp, forwarding: &PortForwarding) -> impl Iterator<Item = (String, String)> {
    let ports = PortMap { external: forwarding.external_ports, internal: forwarding.internal_ports }.pairs();
    ports.map(|(from, to)| (format!("{}:{from}", floating.ip), format!("{}:{to}", forwarding.target.ip)))
}
