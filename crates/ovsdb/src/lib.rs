//! A client of the OVSDB protocol: RFC 7047, and Open vSwitch's additions to it.
//!
//! A [`Client`] is one connection to one database, on its leader if it is clustered. It keeps a [`Replica`]
//! of what it monitors, and runs transactions. It never reconnects by itself: whoever reconnects has to
//! look at everything again, so that is the owner's loop. Needs ovsdb-server 2.13 or later.

mod client;
mod datum;
mod error;
mod operation;
mod remote;
mod replica;
mod row;
mod rpc;
mod schema;
mod tls;

pub use client::{Client, Monitor};
pub use datum::{Atom, Datum};
pub use error::{Error, Result};
pub use operation::{Condition, Mutation, Operation, Outcome, Rows};
pub use remote::{Endpoint, Remote};
pub use replica::{Change, Edit, Replica};
pub use row::Row;
pub use schema::Schema;
pub use tls::Tls;
