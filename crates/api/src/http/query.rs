//! A query string. Keys may repeat.

use baryon_model::Text;

use super::{Fault, Result};

/// The longest URL has room for some 1,600 ids.
const MAX_VALUES: usize = 2000;

pub struct Query(Vec<(Text, Text)>);

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        let pairs = form_urlencoded::parse(text.as_bytes()).take(MAX_VALUES + 1);
        let query = Self(pairs.map(|(key, value)| (key.into(), value.into())).collect());
        if query.0.len() > MAX_VALUES {
            return Err(Fault::bad_request(format!("A query can have {MAX_VALUES} values.")));
        }
        Ok(query)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.pairs().filter(move |(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn last<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.all(key).last()
    }

    /// The attributes that the client asks for. None means all.
    pub fn fields(&self) -> Vec<&str> {
        self.all("fields").filter(|name| !name.is_empty()).collect()
    }
}
