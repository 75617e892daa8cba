//! Reads a request's JSON.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Fault, Result};

pub type Object = serde_json::Map<String, Value>;

const MAX_NESTING: usize = 32;

pub fn object(body: &[u8]) -> Result<Object> {
    if body.is_empty() {
        return Err(Fault::bad_request("The request needs a JSON body."));
    }
    match serde_json::from_slice(body) {
        Ok(value) if depth(&value) > MAX_NESTING => {
            Err(Fault::bad_request(format!("The JSON is nested more than {MAX_NESTING} levels deep.")))
        }
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(Fault::bad_request("The request's body must be a JSON object.")),
        Err(cause) => Err(Fault::bad_request(format!("The request's body is not valid JSON: {cause}."))),
    }
}

pub fn typed<T: DeserializeOwned>(value: impl Into<Value>) -> Result<T> {
    T::deserialize(value.into()).map_err(|cause| Fault::bad_request(format!("Invalid input: {cause}.")))
}

/// The parser has a limit of its own, which keeps this recursion shallow.
fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
