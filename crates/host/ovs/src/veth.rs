//! What a veth pair needs before Open vSwitch's userspace datapath can carry it.

use baryon_host_kernel::{Namespace, Result, disable_checksum_offload, sysctl};

/// Readies a pair whose `outer` end goes on the bridge. It does no harm on the kernel's datapath.
pub fn prepare_veth(outer: &str, namespace: &Namespace, inner: &str) -> Result<()> {
    keep_host_out(outer)?;
    // That datapath does not finish offloaded checksums: ping would work, and TCP hang.
    namespace.run(|| disable_checksum_offload(inner))
}

/// The userspace datapath only listens on a device, so the host's own stack gets each frame too.
pub fn keep_host_out(link: &str) -> Result<()> {
    const NEVER_ANSWER: &str = "8";
    sysctl::set(&format!("net/ipv4/conf/{link}/arp_ignore"), NEVER_ANSWER)?;
    sysctl::set(&format!("net/ipv4/conf/{link}/rp_filter"), "1")?;
    sysctl::set(&format!("net/ipv4/conf/{link}/forwarding"), "0")?;
    sysctl::disable_ipv6(link)
}
