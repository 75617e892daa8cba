//! Thin, blocking access to the kernel's networking. Nothing here knows of plans or ports.
//!
//! A [`Kernel`] stays with the namespace that it was opened in. The free functions of [`sysctl`], [`nft`] and
//! [`conntrack`] act on the calling thread's namespace: call them within [`Namespace::run`] for another.

mod address;
pub mod conntrack;
mod fdb;
mod link;
mod monitor;
mod namespace;
mod netlink;
pub mod nft;
mod own_route;
mod packet;
mod route;
mod sniffer;
pub mod sysctl;
mod tap;
mod vf;

pub use address::Address;
pub use link::{Link, LinkKind, Setting};
pub use monitor::{LinkMonitor, Links};
pub use namespace::Namespace;
pub use own_route::Hop;
pub use packet::PacketSocket;
pub use route::Route;
pub use sniffer::{Counters, Flow, Sniffer};
pub use tap::{TapOptions, add_tap};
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
