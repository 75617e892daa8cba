//! What a veth pair needs before Open vSwitch's userspace datapath can carry it.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsRawFd;

use crate::kernel::{Namespace, sysctl};
use crate::{Context, Result};

/// Readies a pair whose `outer` end goes on the bridge. It does no harm on the kernel's datapath.
pub fn prepare_veth(outer: &str, namespace: &Namespace, inner: &str) -> Result<()> {
    keep_host_out(outer)?;
    // That datapath does not finish offloaded checksums: ping would work, and TCP hang.
    namespace.run(|| disable_checksum_offload(inner).to(|| format!("turn off checksum offload on {inner}")))
}

/// The userspace datapath only listens on a device, so the host's own stack gets each frame too.
pub fn keep_host_out(link: &str) -> Result<()> {
    const NEVER_ANSWER: &str = "8";
    sysctl::set(&format!("net/ipv4/conf/{link}/arp_ignore"), NEVER_ANSWER)?;
    sysctl::set(&format!("net/ipv4/conf/{link}/rp_filter"), "1")?;
    sysctl::set(&format!("net/ipv4/conf/{link}/forwarding"), "0")?;
    sysctl::disable_ipv6(link)
}

/// `ethtool -K LINK tx off`.
fn disable_checksum_offload(link: &str) -> io::Result<()> {
    const ETHTOOL_STXCSUM: u32 = 0x17;
    let mut setting = [ETHTOOL_STXCSUM, 0];
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data: setting.as_mut_ptr().cast() },
    };
    for (place, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(link.bytes()) {
        *place = byte as libc::c_char;
    }
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    // SAFETY: the request, and the `struct ethtool_value` that it points to, outlive the call.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
