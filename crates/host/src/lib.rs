//! What runs on each host: the agent that builds the host's plan, and the plugging of a guest's tap.

mod error;
pub mod kernel;
pub mod ovs;
pub mod router;
pub mod services;

pub use error::{Context, Error, Result};
