//! Every business rule. A rule is a function of a [`Context`] and an input: it does no I/O, and the clock and
//! randomness are passed in. If it fails, the transaction undoes whatever it had done.
//!
//! Inputs are named as on the wire, and have been checked for form. Policy has been checked too: rules only
//! keep callers from referring to what their project cannot see.

pub mod address_scope;
pub mod agent;
pub mod binding;
pub mod budget;
pub mod capability;
pub mod chassis;
mod command;
mod context;
pub mod conversion;
pub mod credential;
pub mod dns;
mod error;
pub mod flavor;
pub mod floating_ip;
mod ipam;
mod managed;
pub mod network;
pub mod nova_event;
pub mod port;
pub mod port_forwarding;
pub mod provider;
pub mod qos;
pub mod quota;
pub mod rbac;
pub mod router;
pub mod security;
pub mod segment;
pub mod subnet;
pub mod takeover;
#[cfg(test)]
mod testing;
pub mod topology;
pub mod trunk;

pub use command::{Command, Editable, Engine, Output, Request};
pub use context::{Caller, Context};
pub use error::{Class, Error, Result};
pub use managed::{Edit, Managed, NoChanges, StandardAttributes, TagEdit};
use serde::{Deserialize, Deserializer};

/// Tells a `null`, which clears a value, from an absent member, which keeps it.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

/// Replaces a field if the input has a value for it.
fn set<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}
