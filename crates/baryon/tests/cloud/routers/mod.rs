//! Routers, judged by the packets that cross them.

mod connections;
mod failover;
mod nat;
mod probe;
mod qos;
mod routing;
mod scopes;
mod site;
mod status;

pub use site::{INTERNET, Site};
