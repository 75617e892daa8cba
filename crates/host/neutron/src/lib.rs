//! What Neutron's agents leave at work when they stop, and how to remove just that.
//!
//! Nothing here decides when: the callers first put Baryon's own in its place.

mod ebtables;
pub mod firewall;
mod iptables;
pub mod namespaces;
pub mod processes;
mod program;
pub mod shaping;
