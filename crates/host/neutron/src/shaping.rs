//! Neutron's bandwidth limits, which are `tc`'s. Left in place, they would outlast a change of their policy.

use baryon_host_kernel::Result;

use crate::program;

/// The priority of the filter that polices what a guest sends. libvirt's own limits have another.
const POLICING: &str = "49";

pub fn remove_from_tap(tap: &str) -> Result<()> {
    if tc(&["qdisc", "show", "dev", tap])?.contains("qdisc tbf ") {
        tc(&["qdisc", "delete", "dev", tap, "root"])?;
    }
    if tc(&["filter", "show", "dev", tap, "parent", "ffff:"])?.contains(&format!(" pref {POLICING} ")) {
        tc(&["filter", "delete", "dev", tap, "parent", "ffff:", "prio", POLICING])?;
    }
    Ok(())
}

pub(crate) fn remove_from_gateway(interface: &str) -> Result<()> {
    let shown = tc(&["qdisc", "show", "dev", interface])?;
    for (kind, place) in [("qdisc htb ", "root"), ("qdisc ingress ", "ingress")] {
        if shown.contains(kind) {
            tc(&["qdisc", "delete", "dev", interface, place])?;
        }
    }
    Ok(())
}

fn tc(arguments: &[&str]) -> Result<String> {
    program::run("tc", arguments, "")
}
