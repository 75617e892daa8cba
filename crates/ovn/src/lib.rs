//! The OVN back end.
//!
//! Each [`Key`] stands for a few northbound rows. [`plan`] says what they should be, and [`affected`] which keys
//! a change touches. [`Northbound`] compares those keys with its replica of the database and writes the
//! difference. Start-up, a change, an outage and damage differ only in which keys it looks at.
//!
//! [`Southbound`] is the way back: it finds where the records disagree with what the chassis report.

mod affected;
mod key;
mod name;
mod northbound;
mod plan;
mod southbound;
mod table;

pub use affected::affected;
pub use key::Key;
pub use name::Name;
pub use northbound::{Claim, Error, Northbound};
pub use plan::{Planned, Settings, plan};
pub use southbound::{ChassisFinding, PortFinding, Southbound};
pub use table::Table;
