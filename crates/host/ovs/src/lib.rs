//! This host's Open vSwitch, where OVN takes a device for the logical port that its `iface-id` names.

mod bridge;
mod session;
mod switch;
mod veth;

pub use bridge::{IFACE_ID, IntegrationBridge, OWNER, Plugged};
pub use session::Database;
pub use switch::{Bridge, Step, Switch};
pub use veth::{keep_host_out, prepare_veth};
