//! The messages between the server and those who do its work: host agents and external drivers.
//!
//! A consumer dials the server, watches one stream that carries its whole plan and then the changes to it,
//! and reports back what it did. Everything is JSON, and readers ignore members that they do not know.

pub mod agent;
mod announcement;
pub mod driver;
pub mod host;
pub mod mechanism;
mod stream;
#[cfg(test)]
mod tests;
mod wire;

pub use announcement::Announcement;
pub use stream::{KEEPALIVE, Message, VERSION};
