//! Operators' INI files, read as oslo.config reads them, into typed settings.
//!
//! Each key is declared once, as a field in a `keys!` block under [`server`] or [`agent`]. Its type,
//! default, the warning for unknown keys and the reference in `docs/configuration.md` all follow from that.

pub mod agent;
mod check;
mod error;
mod ini;
mod key;
mod logging;
mod machine;
mod neutron;
mod reader;
mod reference;
pub mod server;
mod sources;
mod stray;
mod substitute;
mod value;

pub use agent::*;
pub use check::{Finding, Program, Verdict, check};
pub use error::{Error, Place, Result, Warning};
pub use logging::Logging;
pub use reference::reference;
pub use server::*;
pub use sources::Sources;
pub use value::{Mapping, Secret};
