//! Answers to "the guest has no network", worked out from a snapshot. Nothing here does I/O.
//!
//! [`doctor`] says what is wrong with a port or with the cloud, and [`trace`] follows a packet.

pub mod conversion;
pub mod doctor;
#[cfg(test)]
mod testing;
pub mod trace;

use baryon_model::{Kind, Record, Uuid};

/// A record as a sentence names it: `port web`, or `port 1a2b3c4d` if it has no name.
fn label<R: Record>(record: &R) -> String {
    let noun = match R::KIND {
        Kind::FloatingIp => "floating IP",
        Kind::SecurityGroup => "group",
        kind => kind.as_str(),
    };
    match record.meta().name.as_str() {
        "" => format!("{noun} {:.8}", Into::<Uuid>::into(record.id()).to_string()),
        name => format!("{noun} {name}"),
    }
}
