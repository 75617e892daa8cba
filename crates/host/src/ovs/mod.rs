//! This host's Open vSwitch, where OVN takes a device for the logical port that its `iface-id` names.

mod bridge;
mod session;
mod switch;
mod veth;

pub use bridge::{IntegrationBridge, Plugged};
pub use session::Database;
pub(crate) use switch::{Bridge, Step, Switch};
pub use veth::{keep_host_out, prepare_veth};

/// Marks what Baryon plugged, with the part of it that did.
pub(crate) const OWNER: &str = "baryon-owner";
pub(crate) const IFACE_ID: &str = "iface-id";
