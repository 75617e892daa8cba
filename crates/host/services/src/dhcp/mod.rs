//! DHCP. A port's addresses are fixed in the plan, so there is no lease to remember: each answer is a function of
//! the port and the question.
//!
//! Options are kept as bytes, since users may set any of them, with any content.

mod extras;
mod lease;
mod names;
pub mod v4;
pub mod v6;
mod values;

pub use extras::Extras;
pub use lease::{LeaseTime, serves};
