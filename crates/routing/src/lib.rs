//! What a router does, whichever provider runs it. Pure.
//!
//! The server makes a [`RouterView`] from its snapshot, and the agent from its plan. OVN's rows, a namespace's
//! routes and a trace all render that.

mod chassis;
mod port_map;
mod status;
mod table;
mod view;

pub use chassis::{Candidate, can_carry, chassis_of, gateway_chassis, lacks_live_chassis};
pub use port_map::PortMap;
pub use status::{floating_ip_status, port_status};
pub use table::{NextHop, Origin, RoutingTable};
pub use view::{Address, Gateway, RouterPort, RouterView};
