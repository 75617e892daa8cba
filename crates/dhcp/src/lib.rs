//! What a guest is told by DHCP. Pure.
//!
//! A subnet's [`Scope`] and a port's `extra_dhcp_opts` make a [`Lease`]. The server fills the scope in from its
//! snapshot, and the agent from its plan. Back ends only render the lease: the agent as packets, and [`ovn`] as the
//! options of a row.

mod extra;
mod lease;
mod options;
pub mod ovn;
mod scope;
#[cfg(test)]
mod testing;
mod value;

pub use extra::{ignored, is_disabled};
pub use lease::{Lease, hostname};
pub use options::{v4, v6};
pub use scope::{Scope, Settings};
pub use value::{Value, encode_name, octets};
