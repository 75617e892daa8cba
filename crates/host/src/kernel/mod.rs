//! Thin, blocking access to the kernel's networking. Nothing here knows of plans or ports.
//!
//! A [`Kernel`] stays with the namespace that it was opened in. The free functions of [`sysctl`], [`nft`] and
//! [`conntrack`] act on the calling thread's namespace: call them within [`Namespace::run`] for another.

mod address;
mod attribute;
pub(crate) mod conntrack;
mod fdb;
mod ioctl;
mod link;
mod monitor;
mod namespace;
mod netlink;
pub(crate) mod nft;
mod own_route;
mod packet;
mod route;
mod sniffer;
pub(crate) mod sysctl;
mod tap;
mod vf;

pub use address::Address;
pub(crate) use ioctl::disable_checksum_offload;
pub use link::{Link, LinkKind, Setting};
pub use monitor::{LinkMonitor, Links};
pub use namespace::Namespace;
pub(crate) use namespace::on_own_thread;
pub use own_route::Hop;
pub(crate) use packet::{PacketSocket, link_address};
pub use route::Route;
pub use sniffer::{Counters, Flow, Sniffer};
pub use tap::{TapOptions, Tun, add_tap};
pub use vf::{VfSetting, vf_number};

use crate::{Context, Result};

/// The links, addresses, routes and forwarding entries of one network namespace.
pub struct Kernel {
    socket: netlink::Socket,
}

impl Kernel {
    /// Opens the calling thread's namespace.
    pub fn open() -> Result<Self> {
        let socket = netlink::Socket::open(libc::NETLINK_ROUTE).to(|| "open a netlink socket")?;
        Ok(Self { socket })
    }
}
