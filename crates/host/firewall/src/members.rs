//! The addresses of a remote security group or address group.

use baryon_model::{IpVersion, Uuid};
use ipnet::IpNet;

use crate::ruleset::{Family, Ruleset};

/// Single addresses are hashed, so that one member costs the same in any size of group. Prefixes need a tree.
pub fn set_names(id: Uuid, version: IpVersion) -> [String; 2] {
    ["hosts", "prefixes"].map(|kind| format!("{kind}{}_{id}", u8::from(version)))
}

pub fn address_type(version: IpVersion) -> &'static str {
    match version {
        IpVersion::V4 => "ipv4_addr",
        IpVersion::V6 => "ipv6_addr",
    }
}

pub fn render(id: Uuid, version: IpVersion, members: &[IpNet], family: Family, out: &mut Ruleset) {
    let [hosts, prefixes] = set_names(id, version);
    out.set(family, &hosts, &format!("type {}", address_type(version)));
    out.set(family, &prefixes, &format!("type {}; flags interval", address_type(version)));
    let (single, wide): (Vec<IpNet>, Vec<IpNet>) =
        members.iter().partition(|member| member.prefix_len() == version.bits());
    single.iter().for_each(|member| out.element(family, &hosts, member.addr()));
    IpNet::aggregate(&wide).iter().for_each(|prefix| out.element(family, &prefixes, prefix));
}
