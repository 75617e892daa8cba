//! Where this kernel can track the connections of bridged packets.

use baryon_host_kernel::{Result, nft, sysctl};

use crate::ruleset::Family;

/// The inet family cannot see a bridge's ports, so they are told by a mark: this, plus a policy's number.
pub const MARK: u32 = 0xba00_0000;

pub fn mark_of(policy: u16) -> String {
    format!("{:#x}", MARK | u32::from(policy))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tracking {
    /// In the bridge family itself.
    Bridge,
    /// In the inet family, to which `br_netfilter` shows the packets.
    Netfilter,
    /// Nothing is bridged, so the inet family sees every packet by itself.
    Routed,
    Unavailable,
}

impl Tracking {
    pub const ADVICE: &str = "this kernel cannot track connections on a bridge, so it cannot enforce port security: \
                              load the modules nf_conntrack_bridge and nft_meta_bridge, or br_netfilter";

    pub fn probe() -> Self {
        let accepts = |family: Family, rule: &str| {
            let table = format!("{family} baryon-probe");
            let add = format!("add table {table}\nadd chain {table} c\nadd rule {table} c {rule}");
            nft::run(&format!("{add}\ndelete table {table}")).is_ok()
        };
        if accepts(Family::Bridge, "meta ibrname \"br\" ct state new ct zone set 1") {
            Self::Bridge
        } else if sysctl::get("net/bridge/bridge-nf-call-iptables").is_some()
            && accepts(Family::Inet, "ct state new ct zone set 1")
        {
            Self::Netfilter
        } else {
            Self::Unavailable
        }
    }

    /// `br_netfilter` passes over tagged frames unless it is told not to. They are then dropped as unjudged.
    pub fn look_inside_tags(self) -> Result<()> {
        if self == Self::Netfilter {
            sysctl::set("net/bridge/bridge-nf-filter-vlan-tagged", "1")
        } else {
            Ok(())
        }
    }

    /// The family in which security groups are applied.
    pub fn family(self) -> Family {
        if matches!(self, Self::Netfilter | Self::Routed) { Family::Inet } else { Family::Bridge }
    }
}
