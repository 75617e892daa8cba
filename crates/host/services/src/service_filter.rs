//! Keeps out of the bridge what guests send to the services.
//!
//! No bridge ever learns the service MAC, so it would flood those frames to every guest on every host. This filter
//! comes before the firewall, and after the socket on the tap has taken its copy.
//!
//! A service port's own tap gets only the frames of its external ports, so that no guest's broadcasts crowd those out.

use std::collections::BTreeSet;

use baryon_host_kernel::{Result, nft};
use baryon_model::{IpVersion, METADATA_IPV4, METADATA_IPV6, Mac, PortId};
use baryon_protocol::host::{Network, Plan, Port, Wiring};

use crate::client::service_macs;
use crate::dhcp;

const TABLE: &str = "bridge baryon-services";
const CHAIN: &str = "fence";

#[derive(Default)]
pub struct ServiceFilter {
    /// Absent if what the kernel has is unknown.
    installed: Option<BTreeSet<Element>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Element {
    port: PortId,
    set: &'static str,
    mac: Option<Mac>,
}

impl ServiceFilter {
    pub fn converge<'a>(
        &mut self,
        plan: &Plan,
        guests: impl Iterator<Item = (&'a Port, &'a Network)>,
    ) -> Result<()> {
        let of_guests = guests.flat_map(|(port, network)| elements(port, network));
        let wanted: BTreeSet<Element> = of_guests.chain(external_elements(plan)).collect();
        let script = match self.installed.take() {
            Some(installed) => changes(&installed, &wanted),
            // A host that has never had a bridged guest, such as one on OVN, may lack the bridge family.
            None if wanted.is_empty() => return Ok(()),
            None => table() + &changes(&BTreeSet::new(), &wanted),
        };
        if !script.is_empty() {
            nft::run(&script).or_else(|_| nft::run(&(table() + &changes(&BTreeSet::new(), &wanted))))?;
        }
        self.installed = Some(wanted);
        Ok(())
    }

    /// Notices if the rules are gone, as after `nft flush ruleset`. Reading them is cheaper than writing all anew.
    pub fn check(&mut self) {
        self.installed.take_if(|_| nft::count_rules(&format!("{TABLE} {CHAIN}")) != rules().len());
    }
}

fn elements(port: &Port, network: &Network) -> impl Iterator<Item = Element> {
    let dhcp = |set, version| dhcp::serves(port, network, version).then_some((set, Some(port.mac)));
    let always = service_macs(network).map(|mac| ("service", Some(mac))).chain([("guests", None)]);
    let sets = always.chain(dhcp("dhcp4", IpVersion::V4)).chain(dhcp("dhcp6", IpVersion::V6));
    sets.map(|(set, mac)| Element { port: port.id, set, mac })
}

fn external_elements(plan: &Plan) -> impl Iterator<Item = Element> {
    let machines = plan.external_ports.values().filter(|port| port.wiring == Wiring::External);
    let served =
        machines.filter_map(|it| Some((plan.networks.get(&it.network)?.service_port.as_ref()?.id, it.mac)));
    served.flat_map(|(port, mac)| {
        [("service_taps", None), ("external", Some(mac))].map(|(set, mac)| Element { port, set, mac })
    })
}

/// Replaces the table, whether or not it exists.
fn table() -> String {
    format!(
        "table {TABLE}
        delete table {TABLE}
        table {TABLE} {{
            set guests {{ type ifname; }}
            set service {{ type ifname . ether_addr; }}
            set dhcp4 {{ type ifname . ether_addr; }}
            set dhcp6 {{ type ifname . ether_addr; }}
            set service_taps {{ type ifname; }}
            set external {{ type ifname . ether_addr; }}
            chain admit {{
                type filter hook forward priority -400;
                oifname @service_taps oifname . ether saddr != @external drop;
            }}
            chain {CHAIN} {{ type filter hook prerouting priority -400; {}; }}
        }}\n",
        rules().join("; ")
    )
}

fn rules() -> [String; 5] {
    [
        "iifname . ether daddr @service drop".into(),
        format!("ether type ip ip daddr {METADATA_IPV4} iifname @guests drop"),
        format!("ether type ip udp dport {} iifname . ether saddr @dhcp4 drop", dhcp::v4::SERVER_PORT),
        format!("ether type ip6 ip6 daddr {METADATA_IPV6} iifname @guests drop"),
        format!("ether type ip6 udp dport {} iifname . ether saddr @dhcp6 drop", dhcp::v6::SERVER_PORT),
    ]
}

fn changes(installed: &BTreeSet<Element>, wanted: &BTreeSet<Element>) -> String {
    let deletions = installed.difference(wanted).map(|element| ("delete", element));
    let additions = wanted.difference(installed).map(|element| ("add", element));
    let line = |(verb, Element { port, set, mac }): (&str, &Element)| {
        let mac = mac.map(|mac| format!(" . {mac}")).unwrap_or_default();
        format!("{verb} element {TABLE} {set} {{ \"{}\"{mac} }}\n", port.tap_name())
    };
    deletions.chain(additions).map(line).collect()
}
