//! The ways in which a format can differ from the one before.

use baryon_model::{Format, Kind};
use serde_json::Value;

pub struct Step {
    pub format: Format,
    pub new_kinds: &'static [Kind],
    pub new_fields: &'static [NewField],
    /// What a record has only if it uses a new feature, so that no record needs converting. Each path is within the
    /// record's JSON.
    pub optional: &'static [(Kind, &'static [&'static str])],
    /// Anything else that the format before cannot hold.
    pub novelty: fn(Kind, &Value) -> Option<&'static str>,
}

/// One that every record of its kind has.
pub struct NewField {
    pub kind: Kind,
    pub name: &'static str,
    /// Its value for a record that was written without it. That is the only one that earlier formats can hold.
    pub implied: fn(&Value) -> Value,
}

impl Step {
    /// The first part of the record that needs this format, apart from its new fields.
    pub fn needed_by(&self, kind: Kind, json: &Value) -> Option<&'static str> {
        let paths = self.optional.iter().filter(|(of, _)| *of == kind).flat_map(|(_, paths)| *paths);
        let used = paths.copied().find(|path| json.pointer(&format!("/{path}")).is_some());
        self.new_kinds.contains(&kind).then_some("record").or(used).or_else(|| (self.novelty)(kind, json))
    }
}
