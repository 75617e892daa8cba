//! Tun and tap devices, in the calling thread's namespace.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use baryon_model::Mac;

use crate::error::{Context, Result};
use crate::ioctl::{checked, request_for};

#[derive(Debug, Clone, Copy, Default)]
pub struct TapOptions {
    /// The user who may open it without privileges.
    pub owner: Option<u32>,
    /// A hypervisor must open it in the same mode.
    pub multi_queue: bool,
}

/// Makes a tap that stays for a hypervisor to open. It is down, and has no carrier.
pub fn add_tap(name: &str, options: TapOptions) -> Result<()> {
    let make = || {
        let queues = if options.multi_queue { libc::IFF_MULTI_QUEUE } else { 0 };
        let tap = Tun::open(name, libc::IFF_TAP | libc::IFF_VNET_HDR | queues)?;
        // With no owner, anybody who can open /dev/net/tun could take the guest's place.
        tap.set(libc::TUNSETOWNER, options.owner.unwrap_or(0))?;
        tap.set(libc::TUNSETPERSIST, 1)
    };
    make().to(|| format!("make the tap {name}"))
}

/// For the host's end of a link whose other end has `peer`. A bridge takes the lowest MAC among its ports, and the
/// host may be known by the one that it has.
pub fn tap_mac(mut peer: Mac) -> Mac {
    peer.0[0] = if peer.0[0] == 0xfe { 0xfa } else { 0xfe };
    peer
}

/// The end of a device at which this process reads and writes, without blocking.
pub struct Tun(File);

impl Tun {
    /// One that carries IP packets, and goes when it is closed.
    pub fn for_packets(name: &str) -> Result<Self> {
        Self::open(name, libc::IFF_TUN).to(|| format!("make the device {name} through /dev/net/tun"))
    }

    /// One that carries Ethernet frames. It may exist already, if it was told to [persist](Self::persist).
    pub fn for_frames(name: &str) -> Result<Self> {
        Self::open(name, libc::IFF_TAP).to(|| format!("make the device {name} through /dev/net/tun"))
    }

    /// Keeps the device when it is closed, so that it stays on its switch while the agent restarts.
    pub fn persist(&self) -> Result<()> {
        self.set(libc::TUNSETPERSIST, 1).to(|| "keep a tap device")
    }

    fn open(name: &str, flags: i32) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/net/tun")?;
        let mut request = request_for(name);
        request.ifr_ifru.ifru_flags = (flags | libc::IFF_NO_PI) as libc::c_short;
        // SAFETY: this call takes an `ifreq`, which outlives it.
        checked(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, &raw mut request) })?;
        Ok(Self(file))
    }

    fn set(&self, setting: libc::Ioctl, number: u32) -> io::Result<()> {
        // SAFETY: both settings that this file makes take a number.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), setting, libc::c_ulong::from(number)) })
    }
}

impl From<Tun> for OwnedFd {
    fn from(Tun(file): Tun) -> Self {
        file.into()
    }
}
