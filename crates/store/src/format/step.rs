//! The ways in which a format can differ from the one before.

use baryon_model::Kind;
use serde_json::Value;

pub struct NewField {
    pub kind: Kind,
    pub name: &'static str,
    /// Its value for a record that was written without it. That is the only one that earlier formats can hold.
    pub implied: fn(&Value) -> Value,
}
