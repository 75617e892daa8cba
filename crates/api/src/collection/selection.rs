//! Filters and `fields` for lists of what is no record.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::describe::{Datum, Wanted};
use crate::http::{Object, Query};

pub struct Selection<'q> {
    filters: BTreeMap<&'q str, Wanted<'q>>,
    fields: BTreeSet<&'q str>,
}

impl<'q> Selection<'q> {
    pub fn of(query: &'q Query) -> Self {
        let mut filters = BTreeMap::<_, Wanted>::new();
        query.pairs().for_each(|(key, value)| filters.entry(key).or_default().add(value));
        Self { filters, fields: query.fields().into_iter().collect() }
    }

    pub fn allows(&self, key: &str, value: &Datum) -> bool {
        self.filters.get(key).is_none_or(|wanted| wanted.includes(value))
    }

    pub fn shows(&self, key: &str) -> bool {
        self.fields.is_empty() || self.fields.contains(key)
    }
}

pub fn filter_objects(query: &Query, items: impl IntoIterator<Item = Value>) -> Vec<Object> {
    let selection = Selection::of(query);
    let is_allowed = |(key, value): (&String, &Value)| match value {
        Value::String(text) => selection.allows(key, &text.as_str().into()),
        Value::Bool(value) => selection.allows(key, &Datum::Bool(*value)),
        Value::Number(number) => selection.allows(key, &number.to_string().into()),
        _ => true,
    };
    let objects = items
        .into_iter()
        .filter_map(|item| if let Value::Object(object) = item { Some(object) } else { None });
    objects
        .filter(|object| object.iter().all(is_allowed))
        .map(|object| object.into_iter().filter(|(key, _)| selection.shows(key)).collect())
        .collect()
}
