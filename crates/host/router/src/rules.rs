//! A router's nftables rules: its [`Nat`], the walls between its address scopes, and its floating IPs' QoS.

use std::fmt;

use baryon_host_qos::{own_address, rules};
use baryon_model::{Direction, IpVersion};
use baryon_protocol::host::FloatingIp;
use baryon_routing::{Gateway, RouterView};
use itertools::Itertools;

use crate::config::{gateway_name, interface_name};
use crate::nat::Nat;

const TABLE: &str = "inet baryon";

/// Displays as the rules in force.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rules {
    pub nat: Nat,
    /// Those that see both IP versions. Most routers have none.
    chains: Vec<String>,
}

impl Rules {
    /// `gateway` is given even if it is administratively down, and so not in the view.
    pub fn of(view: &RouterView, gateway: Option<&Gateway>, floating_ips: &[FloatingIp]) -> Self {
        let shaping = gateway.into_iter().flat_map(|gateway| shaping(gateway, floating_ips));
        Self {
            nat: gateway.map(|gateway| Nat::of(view, gateway, floating_ips)).unwrap_or_default(),
            chains: scopes(view, gateway, floating_ips).into_iter().chain(shaping).collect(),
        }
    }

    /// Replaces any earlier rules in one transaction.
    pub fn script(&self) -> String {
        format!("add table {TABLE}\ndelete table {TABLE}\n{self}")
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.nat.fmt(out)?;
        if self.chains.is_empty() {
            return Ok(());
        }
        writeln!(out, "table {TABLE} {{\n{}\n}}", self.chains.join("\n"))
    }
}

/// Nothing passes from one scope to another untranslated. The ports that have no scope count as one.
fn scopes(view: &RouterView, gateway: Option<&Gateway>, floating_ips: &[FloatingIp]) -> Option<String> {
    let mut walls = Vec::new();
    for (version, family) in [(IpVersion::V4, "ipv4"), (IpVersion::V6, "ipv6")] {
        let interfaces = view.interfaces.iter().map(|port| (port.scope(version), interface_name(port.id)));
        let outside = gateway.map(|it| (it.port.scope(version), gateway_name(it.port.id)));
        let by_scope = interfaces.chain(outside).into_group_map();
        for names in by_scope.values().filter(|_| by_scope.len() > 1).sorted() {
            let names = names.iter().map(|name| format!("\"{name}\"")).join(", ");
            walls.push(format!("meta nfproto {family} iifname {{ {names} }} oifname != {{ {names} }} drop"));
        }
    }
    if walls.is_empty() {
        return None;
    }
    let mut lines = vec!["ct status snat,dnat accept".to_owned()];
    // A connection's first packet has its source translated only after this hook.
    if let Some(gateway) = gateway {
        let leaving = format!("meta nfproto ipv4 oifname \"{}\"", gateway_name(gateway.port.id));
        let fixed_ips = floating_ips.iter().filter_map(|floating| floating.fixed_ip).join(", ");
        if gateway.snat {
            lines.push(format!("{leaving} accept"));
        } else if !fixed_ips.is_empty() {
            lines.push(format!("{leaving} ip saddr {{ {fixed_ips} }} ct direction original accept"));
        }
    }
    lines.extend(walls);
    Some(format!("chain scopes {{ type filter hook forward priority filter;\n{}\n}}", lines.join("\n")))
}

/// Outside the translation, where a packet has the floating address.
fn shaping(gateway: &Gateway, floating_ips: &[FloatingIp]) -> Vec<String> {
    let mut chains = Vec::new();
    for (direction, hook, link) in [
        (Direction::Ingress, "prerouting priority raw", "iifname"),
        (Direction::Egress, "postrouting priority srcnat + 2", "oifname"),
    ] {
        let mut jumps = Vec::new();
        for FloatingIp { ip, qos, .. } in floating_ips {
            let (name, rules) = (format!("{direction}_{:08x}", ip.to_bits()), rules(qos, direction));
            if !rules.is_empty() {
                chains.push(format!("chain {name} {{\n{rules}}}"));
                jumps.push(format!("{ip} : goto {name}"));
            }
        }
        if !jumps.is_empty() {
            let own = format!("{link} \"{}\" {}", gateway_name(gateway.port.id), own_address(direction));
            let jumps = jumps.join(", ");
            chains
                .push(format!("chain {direction} {{ type filter hook {hook}; {own} vmap {{ {jumps} }}; }}"));
        }
    }
    chains
}
