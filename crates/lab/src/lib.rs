//! A lab for tests and benchmarks: all of [`baryon_lab_core`], and what the product should not link.

mod fake_agent;
mod relay;
mod require;
pub mod rig;
mod sql;
mod stall;

pub use baryon_lab_core::*;
pub use fake_agent::FakeAgent;
pub use relay::{Cut, Relay};
pub use require::{require, require_namespaces};
pub use sql::{Product, SqlServer};
pub use stall::Stalled;
