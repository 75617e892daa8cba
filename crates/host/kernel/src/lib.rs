//! Thin, blocking access to the kernel's networking. Nothing here knows of plans or ports.
//!
//! A [`Kernel`] stays with the namespace that it was opened in. The free functions of [`sysctl`] and [`nft`]
//! act on the calling thread's namespace: call them within [`Namespace::run`] for another.

mod address;
mod arp_proxy;
mod attribute;
pub mod conntrack;
mod error;
mod ioctl;
mod link;
mod monitor;
mod namespace;
mod neighbour;
mod netlink;
pub mod nft;
mod own_route;
mod packet;
mod route;
mod sniffed;
mod sniffer;
pub mod sysctl;
mod tap;
mod vf;
mod waker;

pub use address::Address;
pub use arp_proxy::ArpProxy;
pub use error::{Context, Error, Result};
pub use ioctl::disable_checksum_offload;
pub use link::{Link, LinkKind, Setting, Vlan};
pub use monitor::{LinkMonitor, Links};
pub use namespace::{Namespace, on_own_thread};
pub use netlink::Kernel;
pub use own_route::Hop;
pub use packet::{PacketSocket, link_address};
pub use route::Route;
pub use sniffed::Sniffed;
pub use sniffer::{Counters, Direction, Sniffer};
pub use tap::{TapOptions, Tun, add_tap, tap_mac};
pub use vf::{VfLink, VfSetting, is_vf_assigned, vf_number};
pub use waker::{Job, Waker};
