//! The OVN back end.
//!
//! Each [`Key`] stands for a few northbound rows. [`plan`] says what they should be, and [`affected`] which keys
//! a change touches. [`Northbound`] compares those keys with its replica of the database and writes the
//! difference. Start-up, a change, an outage and damage differ only in which keys it looks at.
//!
//! The southbound database is the way back: it shows where the records disagree with what the chassis report.
//! [`run()`] keeps both going.

mod affected;
mod endpoint;
mod error;
mod key;
mod name;
mod northbound;
mod plan;
mod run;
mod southbound;
mod survey;
mod table;

pub use affected::affected;
pub use endpoint::{northbound_endpoint, southbound_endpoint};
pub use error::Error;
pub use key::Key;
pub use name::Name;
pub use northbound::preview::{Preview, RowChange, check_adoption, preview};
pub use northbound::{Claim, Northbound};
pub use plan::{Planned, Settings, plan};
pub use run::run;
pub use survey::{Survey, is_maintained_by_neutron, survey};
pub use table::Table;
