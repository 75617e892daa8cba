//! The port's tap.

use baryon_host_kernel::{
    Error, Kernel, Link, LinkKind, Result, Setting, TapOptions, add_tap, sysctl, tap_mac,
};
use baryon_model::PortId;

use crate::binding::Vif;

pub fn make(kernel: &Kernel, vif: &Vif, options: TapOptions) -> Result<()> {
    let name = vif.port.tap_name();
    if let Some(tap) = find(kernel, &name)? {
        // Whether it is up is the agent's business by now.
        return kernel.set_link(&tap, [Setting::Mtu(vif.mtu)]);
    }
    add_tap(&name, options)?;
    sysctl::disable_ipv6(&name)?;
    // Left down: the agent raises it once it is behind its firewall.
    kernel.set_link(&kernel.existing_link(&name)?, [Setting::Mac(tap_mac(vif.mac)), Setting::Mtu(vif.mtu)])
}

pub fn remove(kernel: &Kernel, port: PortId) -> Result<()> {
    find(kernel, &port.tap_name())?.map_or(Ok(()), |tap| kernel.delete_link(&tap))
}

fn find(kernel: &Kernel, name: &str) -> Result<Option<Link>> {
    match kernel.link(name)? {
        Some(link) if link.kind != LinkKind::Tap => Err(Error::Refused(format!(
            "{name} exists and is not a tap: something else has plugged this port"
        ))),
        link => Ok(link),
    }
}
