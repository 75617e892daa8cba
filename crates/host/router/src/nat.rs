//! Address translation at a router's gateway: SNAT, floating IPs and port forwarding. IPv6 is only routed.

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use baryon_host_kernel::conntrack;
use baryon_model::{IpNet, IpVersion};
use baryon_protocol::host::{FloatingIp, Forwarding};
use baryon_routing::{Gateway, PortMap, RouterView};
use itertools::Itertools;

use crate::config::{gateway_name, interface_name};

/// Displays as the nftables script that replaces the router's rules in one transaction.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Nat {
    /// The external interface. Without one, nothing is translated.
    interface: Option<String>,
    /// The gateway port's own addresses. Guests without a floating IP share the first.
    own: Vec<Ipv4Addr>,
    snat: bool,
    floating_ips: Vec<FloatingIp>,
    /// The interfaces in the gateway's address scope, and what is behind them. SNAT passes them over.
    scoped_interfaces: Vec<String>,
    scoped_prefixes: BTreeSet<IpNet>,
}

/// A tracked connection, as the side that opened it addressed it and as the router passed it on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Flow {
    pub protocol: u8,
    pub source: Ipv4Addr,
    pub destination: SocketAddrV4,
    pub new_source: Ipv4Addr,
    pub new_destination: SocketAddrV4,
}

impl Flow {
    pub fn of(tracked: &conntrack::Flow) -> Option<Self> {
        let ipv4 = |end| match end {
            SocketAddr::V4(end) => Some(end),
            SocketAddr::V6(_) => None,
        };
        Some(Self {
            protocol: tracked.protocol,
            source: *ipv4(tracked.original.source)?.ip(),
            destination: ipv4(tracked.original.destination)?,
            new_source: *ipv4(tracked.reply.destination)?.ip(),
            new_destination: ipv4(tracked.reply.source)?,
        })
    }
}

impl Nat {
    pub fn of(view: &RouterView, gateway: &Gateway, floating_ips: &[FloatingIp]) -> Self {
        let own = gateway.port.addresses.iter().filter_map(|address| match address.ip {
            IpAddr::V4(ip) => Some(ip),
            IpAddr::V6(_) => None,
        });
        let scoped = view.interfaces.iter().filter(|it| it.shares_scope_with(&gateway.port, IpVersion::V4));
        Self {
            interface: Some(gateway_name(gateway.port.id)),
            own: own.collect(),
            snat: gateway.snat,
            floating_ips: floating_ips.to_vec(),
            scoped_interfaces: scoped.map(|port| interface_name(port.id)).collect(),
            scoped_prefixes: view.in_scope_of(gateway),
        }
    }

    /// Whether a connection rests on a translation that is gone. The kernel translates by a connection's first
    /// packet, so it would carry such a one for as long as it is used.
    pub fn is_stale(&self, flow: &Flow) -> bool {
        if flow.new_destination != self.destination_of(flow.protocol, flow.destination) {
            return true;
        }
        // A guest that gains a floating IP keeps the connections that it opened through SNAT.
        let redirected = flow.new_destination != flow.destination;
        let shared = (self.snat || redirected) && self.own.contains(&flow.new_source);
        let own_floating_ip = self.pairs().any(|pair| pair == (flow.new_source, flow.source));
        flow.new_source != flow.source && !shared && !own_floating_ip
    }

    fn destination_of(&self, protocol: u8, asked: SocketAddrV4) -> SocketAddrV4 {
        let Some(floating) = self.floating_ips.iter().find(|floating| floating.ip == *asked.ip()) else {
            return asked;
        };
        if let Some(fixed) = floating.fixed_ip {
            return SocketAddrV4::new(fixed, asked.port());
        }
        let mut rules = floating.forwardings.iter().filter(|rule| rule.protocol == protocol);
        let forwarded = |rule: &Forwarding| {
            Some(SocketAddrV4::new(rule.internal_ip, port_map(rule).translate(asked.port())?))
        };
        rules.find_map(forwarded).unwrap_or(asked)
    }

    /// Each floating address with the fixed address that it stands for.
    fn pairs(&self) -> impl Iterator<Item = (Ipv4Addr, Ipv4Addr)> {
        self.floating_ips.iter().filter_map(|floating| Some((floating.ip, floating.fixed_ip?)))
    }

    fn write_sets(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let public = self.own.iter().copied().chain(self.floating_ips.iter().map(|floating| floating.ip));
        let inward = self.pairs().map(|(floating, fixed)| format!("{floating} : {fixed}"));
        // A map takes each key once, even if a plan should give a fixed address two floating ones.
        let outward = self.pairs().unique_by(|(_, fixed)| *fixed);
        let outward = outward.map(|(floating, fixed)| format!("{fixed} : {floating}"));
        writeln!(out, "  set public {{ type ipv4_addr;{} }}", elements(public))?;
        writeln!(out, "  map to_fixed {{ type ipv4_addr : ipv4_addr;{} }}", elements(inward))?;
        writeln!(out, "  map to_floating {{ type ipv4_addr : ipv4_addr;{} }}", elements(outward))
    }

    /// Behind SNAT, private addresses neither come in nor, in packets too odd to translate, go out.
    fn write_guards(&self, out: &mut fmt::Formatter<'_>, interface: &str) -> fmt::Result {
        writeln!(out, "  chain guard_inward {{ type filter hook prerouting priority raw;")?;
        self.scoped_prefixes.iter().try_for_each(|prefix| writeln!(out, "    ip daddr {prefix} accept"))?;
        writeln!(out, "    iifname \"{interface}\" ip daddr != @public drop")?;
        writeln!(out, "  }}")?;
        writeln!(out, "  chain guard_outward {{ type filter hook postrouting priority srcnat + 1;")?;
        self.scoped_prefixes.iter().try_for_each(|prefix| writeln!(out, "    ip saddr {prefix} accept"))?;
        writeln!(out, "    oifname \"{interface}\" ip saddr != @public drop")?;
        writeln!(out, "  }}")
    }

    /// A connection's segment may be here a moment before its translation is, and a reset would end it.
    fn write_input(out: &mut fmt::Formatter<'_>, interface: &str) -> fmt::Result {
        writeln!(out, "  chain no_resets {{ type filter hook input priority filter;")?;
        writeln!(
            out,
            "    iifname \"{interface}\" tcp flags & (syn | ack) != syn ct state new,invalid drop"
        )?;
        writeln!(out, "  }}")
    }

    fn write_inward(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "  chain inward {{ type nat hook prerouting priority dstnat;")?;
        writeln!(out, "    dnat to ip daddr map @to_fixed")?;
        for FloatingIp { ip, forwardings, .. } in &self.floating_ips {
            for rule in forwardings {
                let Forwarding { protocol, external_ports: ports, internal_ip, .. } = rule;
                let target = format!("{internal_ip}{}", port_translation(rule));
                writeln!(out, "    ip daddr {ip} meta l4proto {protocol} th dport {ports} dnat to {target}")?;
            }
        }
        writeln!(out, "  }}")
    }

    fn write_outward(&self, out: &mut fmt::Formatter<'_>, interface: &str) -> fmt::Result {
        let leaving = format!("oifname \"{interface}\"");
        // A guest that calls a floating IP of its own router must seem to be outside, or the answer would skip the
        // router and arrive from an address that it never called.
        let hairpin = format!("iifname != \"{interface}\" ct status dnat");
        writeln!(out, "  chain outward {{ type nat hook postrouting priority srcnat;")?;
        writeln!(out, "    {leaving} snat to ip saddr map @to_floating")?;
        writeln!(out, "    {hairpin} snat to ip saddr map @to_floating")?;
        if let Some(shared) = self.own.first() {
            writeln!(out, "    {hairpin} snat to {shared}")?;
            if self.snat {
                self.scoped_interfaces
                    .iter()
                    .try_for_each(|name| writeln!(out, "    iifname \"{name}\" accept"))?;
                writeln!(out, "    {leaving} ip saddr != @public snat to {shared} fully-random")?;
            }
        }
        writeln!(out, "  }}")
    }
}

impl fmt::Display for Nat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Adding first makes the deletion safe when there is no table yet.
        writeln!(out, "add table ip baryon\ndelete table ip baryon")?;
        let Some(interface) = &self.interface else { return Ok(()) };
        writeln!(out, "table ip baryon {{")?;
        self.write_sets(out)?;
        if self.snat {
            self.write_guards(out, interface)?;
        }
        Self::write_input(out, interface)?;
        self.write_inward(out)?;
        self.write_outward(out, interface)?;
        writeln!(out, "}}")
    }
}

fn port_map(rule: &Forwarding) -> PortMap {
    PortMap { external: rule.external_ports, internal: rule.internal_ports }
}

fn port_translation(rule: &Forwarding) -> String {
    if rule.internal_ports == rule.external_ports {
        return String::new();
    }
    if rule.internal_ports.count() == 1 {
        return format!(":{}", rule.internal_ports.first);
    }
    // Given a range, the kernel picks any port in it. Only a map keeps the order.
    let pairs = port_map(rule).pairs().map(|(from, to)| format!("{from} : {to}")).join(", ");
    format!(" : th dport map {{ {pairs} }}")
}

/// nftables has no way to write an empty list of elements.
fn elements(mut items: impl Iterator<Item = impl fmt::Display>) -> String {
    let items = items.join(", ");
    if items.is_empty() { items } else { format!(" elements = {{ {items} }};") }
}

#[cfg(test)]
mod tests {
    use baryon_model::PortRange;

    use super::*;

    const TCP: u8 = 6;

    fn nat(snat: bool) -> Nat {
        let forwarding = Forwarding {
            protocol: TCP,
            external_ports: PortRange { first: 2000, last: 2009 },
            internal_ip: [10, 0, 0, 6].into(),
            internal_ports: PortRange { first: 80, last: 89 },
        };
        let floating_ips = vec![
            FloatingIp {
                qos: Default::default(),
                ip: [203, 0, 113, 5].into(),
                fixed_ip: Some([10, 0, 0, 5].into()),
                forwardings: vec![],
            },
            FloatingIp {
                qos: Default::default(),
                ip: [203, 0, 113, 6].into(),
                fixed_ip: None,
                forwardings: vec![forwarding],
            },
        ];
        Nat {
            interface: Some("qg-1".into()),
            own: vec![[203, 0, 113, 2].into()],
            snat,
            floating_ips,
            ..Nat::default()
        }
    }

    fn flow(source: &str, destination: &str, new_source: &str, new_destination: &str) -> Flow {
        Flow {
            protocol: TCP,
            source: source.parse().unwrap(),
            destination: destination.parse().unwrap(),
            new_source: new_source.parse().unwrap(),
            new_destination: new_destination.parse().unwrap(),
        }
    }

    #[test]
    fn connections_that_the_rules_still_give_are_kept() {
        for flow in [
            flow("192.0.2.1", "203.0.113.5:22", "192.0.2.1", "10.0.0.5:22"),
            flow("192.0.2.1", "203.0.113.6:2003", "192.0.2.1", "10.0.0.6:83"),
            flow("10.0.0.5", "192.0.2.1:80", "203.0.113.5", "192.0.2.1:80"),
            flow("10.0.0.5", "192.0.2.1:80", "203.0.113.2", "192.0.2.1:80"),
            flow("10.0.0.7", "203.0.113.5:22", "203.0.113.2", "10.0.0.5:22"),
            flow("10.0.0.7", "10.0.1.7:22", "10.0.0.7", "10.0.1.7:22"),
        ] {
            assert!(!nat(true).is_stale(&flow), "{flow:?}");
        }
    }

    #[test]
    fn connections_through_a_translation_that_changed_are_ended() {
        for flow in [
            flow("192.0.2.1", "203.0.113.5:22", "192.0.2.1", "10.0.0.9:22"),
            flow("192.0.2.1", "203.0.113.5:22", "192.0.2.1", "203.0.113.5:22"),
            flow("192.0.2.1", "203.0.113.9:22", "192.0.2.1", "10.0.0.5:22"),
            flow("192.0.2.1", "203.0.113.6:2010", "192.0.2.1", "10.0.0.6:90"),
            flow("10.0.0.9", "192.0.2.1:80", "203.0.113.5", "192.0.2.1:80"),
            flow("10.0.0.7", "192.0.2.1:80", "203.0.113.2", "192.0.2.1:80"),
        ] {
            assert!(nat(false).is_stale(&flow), "{flow:?}");
        }
    }
}
