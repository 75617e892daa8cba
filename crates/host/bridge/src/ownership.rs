//! The uplinks that change hands in a takeover, and on the way back.

use baryon_host_kernel::{Kernel, LinkKind, Result, Setting};

use crate::arp::ArpResponder;
use crate::diff::{ALIAS, is_ours};

/// Neutron's VLAN devices must go with their bridges. Unmarked, they would pass for the operator's, and stay.
pub fn adopt_vlans() -> Result<()> {
    let kernel = Kernel::open()?;
    let links = kernel.links()?;
    let is_neutrons = |index| links.iter().any(|it| it.index == index && it.name.starts_with("brq"));
    let vlans = links.iter().filter(|it| matches!(it.kind, LinkKind::Vlan(_)));
    vlans
        .filter(|it| it.controller.is_some_and(is_neutrons))
        .try_for_each(|link| kernel.set_link(link, [Setting::Alias(ALIAS.into())]))
}

/// So that a later takeover clears what l2population has written into them meanwhile.
pub fn disown_tunnels() -> Result<()> {
    let kernel = Kernel::open()?;
    let links = kernel.links()?;
    let mut arp = ArpResponder::open()?;
    for tunnel in links.iter().filter(|it| matches!(it.kind, LinkKind::Vxlan { .. }) && is_ours(it)) {
        links
            .iter()
            .filter(|it| Some(it.index) == tunnel.controller)
            .for_each(|bridge| arp.clear(bridge, tunnel));
        kernel.set_link(tunnel, [Setting::Alias("neutron".into())])?;
    }
    Ok(())
}
