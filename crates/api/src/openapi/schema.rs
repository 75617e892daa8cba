//! Shapes as JSON Schema.

use serde_json::{Value, json};

use crate::describe::Shape;

/// An answer has no limits to keep to, and may lack any member, because of `fields` or the policy.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Request,
    Answer,
}

impl Shape {
    /// The one spelling of each value. Input is more lenient than this: `"true"` does for `true`.
    pub(super) fn schema(&self, side: Side) -> Value {
        let text = |format: &str| json!({"type": "string", "format": format});
        match (self, side) {
            (Self::Bool, _) => json!({"type": "boolean"}),
            (Self::Int(min, i64::MAX), Side::Request) => json!({"type": "integer", "minimum": min}),
            (Self::Int(min, max), Side::Request) => {
                json!({"type": "integer", "minimum": min, "maximum": max})
            }
            (Self::Int(..), Side::Answer) => json!({"type": "integer"}),
            (Self::Text(max), Side::Request) => json!({"type": "string", "maxLength": max}),
            (Self::Name, Side::Request) => json!({"type": "string", "minLength": 1, "maxLength": 255}),
            (Self::TextOrNumber, Side::Request) => json!({"type": ["string", "integer"]}),
            (Self::Text(_) | Self::Name | Self::TextOrNumber | Self::Dns { .. }, _) => {
                json!({"type": "string"})
            }
            (Self::Id | Self::Reference(_), _) => text("uuid"),
            (Self::Ip | Self::IpAsWritten, _) => text("ip"),
            (Self::Prefix, _) | (Self::IpOrPrefix, Side::Answer) => text("cidr"),
            (Self::IpOrPrefix, Side::Request) => text("ip-or-cidr"),
            (Self::Mac, _) => text("mac"),
            (Self::Time, _) => text("date-time"),
            (Self::Word(words), _) => json!({"type": "string", "enum": words}),
            (Self::Free, _) => json!({"type": "object"}),
            (Self::List(item), _) => array(item.schema(side)),
            (Self::Set(item), _) => json!({"type": "array", "items": item.schema(side), "uniqueItems": true}),
            (Self::Object(members), _) => {
                object(side, members.iter().map(|it| (it.name, it.shape.schema(side), it.is_required)))
            }
            (Self::Clearable(shape), Side::Answer) => shape.schema(side),
            (Self::Nullable(shape), _) | (Self::Clearable(shape), Side::Request) => {
                json!({"anyOf": [shape.schema(side), {"type": "null"}]})
            }
        }
    }
}

/// Each member is a name, a schema, and whether a request must have it.
pub fn object<'a>(side: Side, members: impl IntoIterator<Item = (&'a str, Value, bool)>) -> Value {
    let (mut schema, mut required) = (json!({"type": "object", "properties": {}}), Vec::new());
    for (name, member, is_required) in members {
        schema["properties"][name] = member;
        required.extend(is_required.then_some(name));
    }
    if side == Side::Request {
        schema["required"] = required.into();
        schema["additionalProperties"] = false.into();
    }
    schema
}

/// An object that always has this one key.
pub fn envelope(key: &str, inside: Value) -> Value {
    json!({"type": "object", "properties": {key: inside}, "required": [key]})
}

pub fn array(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

pub fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// A record's schema, with a member that one route adds.
pub fn with_member(mut record: Value, name: &str, shape: &Shape) -> Value {
    record["properties"][name] = shape.schema(Side::Answer);
    record
}
