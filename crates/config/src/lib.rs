//! Operators' INI files, read as oslo.config reads them, into typed settings.
//!
//! Each key is declared once, as a field in a `keys!` block under [`server`] or [`agent`]. Its type,
//! default, the warning for unknown keys and the reference in `docs/configuration.md` all follow from that.

pub mod agent;
mod error;
mod ini;
mod key;
mod machine;
mod reader;
mod reference;
pub mod server;
mod sources;
mod substitute;
mod value;

pub use agent::*;
pub use error::{Error, Place, Result, Warning};
pub use reference::reference;
pub use server::*;
pub use sources::Sources;
pub use value::{Mapping, Secret};
