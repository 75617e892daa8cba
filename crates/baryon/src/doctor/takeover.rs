//! What would go wrong on a host of Neutron's Linux bridge agent when Baryon's takes it over.

use baryon_explain::doctor::Finding;
use baryon_host_kernel::{Kernel, Result};
use baryon_host_neutron::firewall::{Rules, missing_programs};

pub fn check() -> Vec<Finding> {
    let missing = |program| {
        let text = format!("{program} is missing, so Neutron's rules would stay.");
        Finding::error("takeover", text, format!("Install {program}."))
    };
    let mut findings = Vec::from_iter(missing_programs().into_iter().map(missing));
    let removable = Rules::read().and_then(|rules| rules.check_forwarding());
    let advice = "Neutron's rules stay until that is mended.";
    findings.push(Finding::of("takeover", removable.map(|()| "Neutron's rules can go."), advice));
    findings.extend(moved_addresses().unwrap_or_default());
    findings
}

/// Neutron's agent moves an interface's addresses to its bridge at every boot, and Baryon's does not.
fn moved_addresses() -> Result<Vec<Finding>> {
    let kernel = Kernel::open()?;
    let links = kernel.links()?;
    let addresses = kernel.addresses()?.into_iter().filter(|it| !it.is_link_local());
    let findings = addresses.filter_map(|address| {
        let bridge = links.iter().find(|link| link.index == address.link && link.name.starts_with("brq"))?;
        Some(Finding::warning(
            "takeover",
            format!("{} has the host's address {}. After a reboot its network would stay down.", bridge.name, address.net),
            "Before the next reboot, put the interface and the address into a bridge of your own, and name that in bridge_mappings.",
        ))
    });
    Ok(findings.collect())
}
