//! Tap devices that stay when their maker has gone, for a hypervisor to open.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use crate::{Context, Result};

#[derive(Debug, Clone, Copy, Default)]
pub struct TapOptions {
    /// The user who may open it without privileges.
    pub owner: Option<u32>,
    /// A hypervisor must open it in the same mode.
    pub multi_queue: bool,
}

/// Makes the tap, down and with no carrier.
pub fn add_tap(name: &str, options: TapOptions) -> Result<()> {
    let make = || {
        let tun = File::options().read(true).write(true).open("/dev/net/tun")?;
        // SAFETY: an `ifreq` is plain data, for which zeros are valid.
        let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
        for (slot, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.bytes()) {
            *slot = byte as libc::c_char;
        }
        let queues = if options.multi_queue { libc::IFF_MULTI_QUEUE } else { 0 };
        request.ifr_ifru.ifru_flags =
            (libc::IFF_TAP | libc::IFF_NO_PI | libc::IFF_VNET_HDR | queues) as libc::c_short;
        let check = |status| if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
        // SAFETY: the first call takes an `ifreq` that outlives it, and the others take a number.
        unsafe {
            check(libc::ioctl(tun.as_raw_fd(), libc::TUNSETIFF, &raw mut request))?;
            // With no owner, anybody who can open /dev/net/tun could take the guest's place.
            check(libc::ioctl(
                tun.as_raw_fd(),
                libc::TUNSETOWNER,
                libc::c_ulong::from(options.owner.unwrap_or(0)),
            ))?;
            check(libc::ioctl(tun.as_raw_fd(), libc::TUNSETPERSIST, 1 as libc::c_ulong))
        }
    };
    make().to(|| format!("make the tap {name}"))
}
