//! What a cloud's network is made of: values, the records built from them, and the [`Snapshot`] that holds
//! every record with its indexes. A snapshot changes only through a [`Txn`].

mod check;
mod index;
pub mod record;
mod snapshot;
mod table;
mod txn;
pub mod value;
mod work;

pub use check::{Damage, check};
pub use index::{Index, Runs};
pub use record::*;
pub use snapshot::{AnyRecord, Change, Kind, Snapshot};
pub use table::{Indexed, Record, Table};
pub use txn::{Apply, Author, Delta, Txn};
pub use value::*;
pub use work::{Work, lookups};
