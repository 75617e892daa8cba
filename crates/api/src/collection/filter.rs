//! Which records a list's query asks for.

use std::collections::BTreeMap;

use baryon_model::{Timestamp, Uuid};
use baryon_rules::Editable;
use serde_json::Value;

use super::render::Column;
use crate::describe::{Datum, Resource, Shape, conformed, time};
use crate::http::{Call, Fault, Query, Result, View};

/// The keys of a query that are not filters.
const CONTROLS: [&str; 7] = ["fields", "limit", "marker", "page_reverse", "sort_dir", "sort_key", "verbose"];

/// A record must pass every test.
pub struct Filter<'q, R: 'static>(Vec<Test<'q, R>>);

enum Test<'q, R: 'static> {
    OneOf(Column<R>, Vec<&'q str>),
    Tags { column: Column<R>, tags: Vec<&'q str>, needs_all: bool, is_wanted: bool },
    ChangedSince(Timestamp),
}

impl<'q, R: Editable> Filter<'q, R> {
    pub fn parse(resource: &'static Resource<R>, call: &'q Call) -> Result<Self> {
        // Values of one key are alternatives. In `fixed_ips=subnet_id=x`, the member belongs to the key.
        let mut groups: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
        for (key, value) in call.query.pairs().filter(|(key, _)| !CONTROLS.contains(key)) {
            let has_members =
                resource.attribute(key).is_some_and(|it| matches!(it.shape.single(), Shape::Object(_)));
            let member = value.split_once('=').filter(|_| has_members).map_or("", |(member, _)| member);
            groups.entry((key, member)).or_default().push(value);
        }
        for values in groups.values_mut() {
            values.sort_unstable();
            values.dedup();
        }
        if let Some(parent) = resource.enclosing() {
            groups.insert((parent.attribute(), "in the path"), vec![call.param("id")]);
        }
        groups
            .into_iter()
            .map(|((key, _), values)| Test::parse(resource, call, key, values))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// The ids of at least the matching records, if an index knows them.
    pub fn candidates(&self, view: &View) -> Option<Vec<Uuid>> {
        let mut lookups = Vec::from_iter(self.0.iter().filter_map(|test| match test {
            Test::OneOf(column, values) => Some((column.attribute.name, column.attribute.lookup?, values)),
            _ => None,
        }));
        // A project or a network may have far more records than any other key.
        lookups.sort_by_key(|(name, ..)| matches!(*name, "project_id" | "tenant_id" | "network_id"));
        lookups.into_iter().find_map(|(_, lookup, values)| {
            values.iter().map(|value| lookup(view, value)).collect::<Option<Vec<_>>>().map(|ids| ids.concat())
        })
    }

    pub fn passes(&self, view: &View, record: &R) -> bool {
        self.0.iter().all(|test| match test {
            Test::OneOf(column, values) => {
                let datum = column.read_for_filter(view, record);
                values.iter().any(|value| datum.matches(value))
            }
            Test::Tags { column, tags, needs_all, is_wanted } => {
                let datum = column.read(view, record);
                let has = |tag: &&str| datum.matches(tag);
                *is_wanted == if *needs_all { tags.iter().all(has) } else { tags.iter().any(has) }
            }
            Test::ChangedSince(since) => record.meta().updated_at >= *since,
        })
    }
}

impl<'q, R: Editable> Test<'q, R> {
    fn parse(resource: &'static Resource<R>, view: &View, key: &str, values: Vec<&'q str>) -> Result<Self> {
        let column = |name| {
            let column = Column::named(resource, view, name)
                .filter(|it| !matches!(it.attribute.shape.single(), Shape::Free));
            column.ok_or_else(|| Fault::bad_request(format!("['{key}'] is invalid attribute for filtering")))
        };
        match key {
            "tags" | "tags-any" | "not-tags" | "not-tags-any" => Ok(Self::Tags {
                column: column("tags")?,
                tags: values.iter().flat_map(|list| list.split(',')).collect(),
                needs_all: !key.ends_with("-any"),
                is_wanted: !key.starts_with("not-"),
            }),
            "changed_since" => time(values[0])
                .map(Self::ChangedSince)
                .ok_or_else(|| Fault::bad_request("Write changed_since as YYYY-MM-DDTHH:MM:SSZ.")),
            _ => {
                let column = column(key)?;
                if let shape @ Shape::Bool = column.attribute.shape.single() {
                    for value in &values {
                        conformed::<bool>(key, shape, (*value).into())?;
                    }
                }
                Ok(Self::OneOf(column, values))
            }
        }
    }
}

/// Applies a query's filters and `fields` to a short list of objects that are no records.
pub fn filter_objects(query: &Query, items: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let is_named = |key: &str, value: &Value| {
        let datum = match value {
            Value::String(text) => text.as_str().into(),
            Value::Bool(value) => Datum::Bool(*value),
            Value::Number(number) => number.to_string().into(),
            _ => return true,
        };
        query.last(key).is_none() || query.all(key).any(|text| datum.matches(text))
    };
    let fields = query.fields();
    let objects = items
        .into_iter()
        .filter_map(|item| if let Value::Object(object) = item { Some(object) } else { None });
    objects
        .filter(|object| object.iter().all(|(key, value)| is_named(key, value)))
        .map(|object| {
            object
                .into_iter()
                .filter(|(key, _)| fields.is_empty() || fields.contains(&key.as_str()))
                .collect()
        })
        .collect()
}
