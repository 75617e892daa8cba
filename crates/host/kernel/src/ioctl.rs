//! Requests about a link that netlink does not take.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::AsRawFd;

use crate::error::{Context, Result};

/// `ethtool -K LINK tx off`.
pub fn disable_checksum_offload(link: &str) -> Result<()> {
    const ETHTOOL_STXCSUM: u32 = 0x17;
    let disable = || {
        let (mut request, mut setting) = (request_for(link), [ETHTOOL_STXCSUM, 0]);
        request.ifr_ifru.ifru_data = setting.as_mut_ptr().cast();
        let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        // SAFETY: the request, and the `struct ethtool_value` that it points to, outlive the call.
        checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request) })
    };
    disable().to(|| format!("turn off checksum offload on {link}"))
}

/// A request with the link's name, and nothing else yet.
pub(crate) fn request_for(link: &str) -> libc::ifreq {
    // SAFETY: an `ifreq` is plain data, for which zeros are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (place, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(link.bytes()) {
        *place = byte as libc::c_char;
    }
    request
}

/// The outcome of a system call that has just returned this status.
pub(crate) fn checked(status: i32) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
