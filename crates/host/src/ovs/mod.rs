//! This host's Open vSwitch, where OVN takes a device for the logical port that its `iface-id` names.

mod bridge;
mod veth;

pub use bridge::{IntegrationBridge, Plugged};
pub use veth::prepare_veth;
