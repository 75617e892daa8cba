//! Bandwidth limits, packet-rate limits and DSCP marks on taps, in an nftables table of their own.
//!
//! Rules name a tap by its name, so they hold from its first frame. Ports without rules pay one look-up.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::Ipv4Addr;

use baryon_host_kernel::{Result, nft};
use baryon_model::{Direction, Limit, PacketLimit, PortId, Qos};
use baryon_protocol::host::Plan;

/// A guest that offloads segmentation sends 64 KiB at once, which must fit the bucket.
const MIN_BUCKET_BYTES: u64 = 2 << 16;

pub struct Shaper {
    table: &'static str,
    /// Absent if what the kernel has is unknown.
    installed: Option<BTreeMap<PortId, Shaping>>,
}

#[derive(PartialEq)]
struct Shaping {
    qos: Qos,
    /// Of a router's gateway. A limit of their own, which the router applies, takes the place of the port's rules.
    floating_ips: Vec<(Ipv4Addr, Qos)>,
}

impl Shaper {
    pub fn for_bridges() -> Self {
        Self { table: "bridge baryon-qos", installed: None }
    }

    pub fn for_routes() -> Self {
        Self { table: "inet baryon-qos", installed: None }
    }

    pub fn converge(&mut self, plan: &Plan) -> Result<()> {
        let on_taps = plan.ports.values().filter(|port| port.wiring.is_on_tap());
        let shaped = on_taps.filter(|port| !port.qos.is_empty());
        let mut wanted = BTreeMap::from_iter(
            shaped.map(|port| (port.id, Shaping { qos: port.qos, floating_ips: Vec::new() })),
        );
        for router in plan.routers.values() {
            if let Some(gateway) = router.gateway.as_ref().and_then(|gateway| wanted.get_mut(&gateway.port)) {
                let shaped = router.floating_ips.iter().filter(|floating| !floating.qos.is_empty());
                gateway.floating_ips.extend(shaped.map(|floating| (floating.ip, floating.qos)));
            }
        }
        if self.installed.as_ref() != Some(&wanted) {
            self.installed = None;
            nft::run(&script(self.table, &wanted))?;
            self.installed = Some(wanted);
        }
        Ok(())
    }

    /// Notices if the rules are gone, as after `nft flush ruleset`.
    pub fn check(&mut self) {
        let chain = format!("{} egress", self.table);
        self.installed.take_if(|ports| !ports.is_empty() && nft::count_rules(&chain) == 0);
    }
}

/// Replaces the table, whether or not it exists.
fn script(table: &str, ports: &BTreeMap<PortId, Shaping>) -> String {
    let mut script = format!("add table {table}\ndelete table {table}\n");
    if ports.is_empty() {
        return script;
    }
    let _ = writeln!(script, "table {table} {{");
    // A flood is cut before the firewall works on it, and what the firewall drops costs its target nothing.
    for (direction, hook, tap) in [
        (Direction::Egress, "prerouting priority -350", "iifname"),
        (Direction::Ingress, "postrouting priority 350", "oifname"),
    ] {
        let mut jumps = Vec::new();
        for (port, Shaping { qos, floating_ips }) in ports {
            let name = port.tap_name();
            let exempt = floating_ips.iter().filter(|(_, own)| own.limit(direction).is_some());
            let exempt =
                String::from_iter(exempt.map(|(ip, _)| format!("{} {ip} accept\n", own_address(direction))));
            let _ = writeln!(script, "chain {direction}_{name} {{\n{exempt}{}}}", rules(qos, direction));
            jumps.push(format!("\"{name}\" : goto {direction}_{name}"));
        }
        let jumps = jumps.join(", ");
        let _ =
            writeln!(script, "chain {direction} {{ type filter hook {hook}; {tap} vmap {{ {jumps} }}; }}");
    }
    script + "}\n"
}

/// The field of an IPv4 packet that has the address of whoever the rules are for.
pub fn own_address(direction: Direction) -> &'static str {
    if direction == Direction::Egress { "ip saddr" } else { "ip daddr" }
}

/// The lines of a chain, in the bridge or inet family.
pub fn rules(qos: &Qos, direction: Direction) -> String {
    let packets = qos.packet_limit(direction).map(|PacketLimit { kpps, burst_kpackets }| {
        let burst = if burst_kpackets == 0 { kpps } else { burst_kpackets }.saturating_mul(1000);
        format!("limit rate over {}/second burst {burst} packets drop\n", u64::from(kpps) * 1000)
    });
    let limit = qos.limit(direction).map(|Limit { kbps, burst_kbits }| {
        let (rate, burst) = (u64::from(kbps) * 125, u64::from(burst_kbits) * 125);
        // The bucket holds a second's worth by itself.
        let extra = burst.max(MIN_BUCKET_BYTES).saturating_sub(rate).min(u32::MAX.into());
        format!("limit rate over {rate} bytes/second burst {extra} bytes drop\n")
    });
    let dscp = qos.dscp.filter(|_| direction == Direction::Egress).map(|dscp| dscp.get());
    let mark = dscp.map(|dscp| format!("ip dscp set {dscp}\nip6 dscp set {dscp}\n"));
    [packets, limit, mark].into_iter().flatten().collect()
}
