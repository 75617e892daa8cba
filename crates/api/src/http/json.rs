//! Reads a request's JSON. A tree can take a hundred times the memory of its text, so the text is measured first.

use std::fmt;

use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{Fault, Result};

pub type Object = serde_json::Map<String, Value>;

const MAX_NESTING: usize = 32;

/// More than an agent's report can have in 4 MiB. A key counts too.
const MAX_VALUES: usize = 500_000;

/// In a tree, each takes over 600 bytes. This is ten for each record of the largest bulk create.
const MAX_OBJECTS: usize = 50_000;

/// Under this key, `serde_json` parses a string as more JSON, which would not have been measured.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

pub fn object(body: &[u8]) -> Result<Object> {
    if measure(body)?.objects > MAX_OBJECTS {
        return Err(Fault::bad_request(format!("The JSON has more than {MAX_OBJECTS} objects.")));
    }
    serde_json::from_slice(body).map_err(invalid)
}

/// Makes no tree on the way.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    measure(body)?;
    serde_json::from_slice(body).map_err(invalid)
}

pub fn typed<T: DeserializeOwned>(value: impl Into<Value>) -> Result<T> {
    T::deserialize(value.into()).map_err(invalid)
}

fn invalid(cause: serde_json::Error) -> Fault {
    Fault::bad_request(format!("Invalid input: {cause}."))
}

fn measure(body: &[u8]) -> Result<Size> {
    let (mut size, mut reader) = (Size::default(), serde_json::Deserializer::from_slice(body));
    let problem = match (&mut size).deserialize(&mut reader).and_then(|()| reader.end()) {
        _ if body.is_empty() => "The request needs a JSON body.".into(),
        _ if size.values > MAX_VALUES => format!("The JSON has more than {MAX_VALUES} keys and values."),
        Err(cause) => format!("The request's body is not valid JSON: {cause}."),
        Ok(()) if size.deepest > MAX_NESTING => {
            format!("The JSON is nested more than {MAX_NESTING} levels deep.")
        }
        Ok(()) if !body.trim_ascii_start().starts_with(b"{") => {
            "The request's body must be a JSON object.".into()
        }
        Ok(()) => return Ok(size),
    };
    Err(Fault::bad_request(problem))
}

/// Counts what the parser comes across. The parser has a limit of its own, which keeps the recursion shallow.
#[derive(Default)]
struct Size {
    values: usize,
    objects: usize,
    depth: usize,
    deepest: usize,
}

impl Size {
    fn descend<E>(&mut self, mut has_another: impl FnMut(&mut Self) -> Result<bool, E>) -> Result<(), E> {
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        while has_another(self)? {}
        self.depth -= 1;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Size {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.values += 1;
        if self.values > MAX_VALUES {
            Err(D::Error::custom("too many values"))
        } else {
            input.deserialize_any(self)
        }
    }
}

macro_rules! accept {
    ($($visit:ident($($value:ty)?)),+) => {$(
        fn $visit<E>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for &mut Size {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        if text == RESERVED_KEY { Err(E::custom(format_args!("{text} is reserved"))) } else { Ok(()) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.descend(|size| Ok(items.next_element_seed(size)?.is_some()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.objects += 1;
        self.descend(|size| match members.next_key_seed(&mut *size)? {
            Some(()) => members.next_value_seed(size).map(|()| true),
            None => Ok(false),
        })
    }
}

#[cfg(test)]
mod tests {
    use baryon_protocol::agent::Report;
    use serde_json::json;

    use super::*;

    fn list_of(item: &str, count: usize) -> Vec<u8> {
        format!(r#"{{"ports":[{}]}}"#, vec![item; count].join(",")).into()
    }

    #[test]
    fn a_body_whose_tree_would_be_huge_is_refused() {
        for (body, cause) in [
            (list_of(r#"{"":0}"#, MAX_OBJECTS), "50000 objects"),
            (list_of("0", MAX_VALUES), "500000 keys and values"),
            (json!({"a": {RESERVED_KEY: "[[[0]]]"}}).to_string().into(), "is reserved"),
        ] {
            assert!(format!("{:?}", object(&body).unwrap_err()).contains(cause), "{cause}");
        }
    }

    #[test]
    fn a_report_that_fills_the_largest_body_is_taken() {
        let port = json!({"id": uuid::Uuid::nil(), "generation": 1, "state": "wired"}).to_string();
        let count = (4 << 20) / (port.len() + 1);
        assert_eq!(parse::<Report>(&list_of(&port, count)).unwrap().ports.len(), count);
    }
}
