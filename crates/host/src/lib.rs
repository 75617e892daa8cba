//! What runs on each host: the agent that builds the host's plan, and the plugging of a guest's tap.

pub mod agent;
mod bridge;
mod error;
mod features;
mod firewall;
mod handover;
pub mod kernel;
pub mod ovs;
mod qos;
mod routed;
pub mod router;
pub mod services;
mod sriov;
#[cfg(test)]
mod testing;
pub mod vif;

pub use error::{Context, Error, Result};
pub use features::Features;
