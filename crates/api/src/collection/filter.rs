//! Which records a list's query asks for.

use std::collections::{BTreeMap, BTreeSet};

use baryon_model::{Timestamp, Uuid};
use baryon_rules::Editable;

use super::render::Column;
use crate::describe::{Datum, Resource, Shape, Wanted, conformed, time};
use crate::http::{Call, Fault, Result, View};

/// The keys of a query that are not filters.
const CONTROLS: [&str; 7] = ["fields", "limit", "marker", "page_reverse", "sort_dir", "sort_key", "verbose"];

/// A record must pass every test.
pub struct Filter<'q, R: 'static>(Vec<Test<'q, R>>);

enum Test<'q, R: 'static> {
    OneOf(Column<R>, Box<Wanted<'q>>),
    Tags { column: Column<R>, tags: BTreeSet<&'q str>, needs_all: bool, is_wanted: bool },
    ChangedSince(Timestamp),
}

impl<'q, R: Editable> Filter<'q, R> {
    pub fn parse(resource: &'static Resource<R>, call: &'q Call) -> Result<Self> {
        // Values of one key are alternatives. In `fixed_ips=subnet_id=x`, the member belongs to the key.
        let mut groups: BTreeMap<(&str, &str), Box<Wanted>> = BTreeMap::new();
        for (key, value) in call.query.pairs().filter(|(key, _)| !CONTROLS.contains(key)) {
            let has_members =
                resource.attribute(key).is_some_and(|it| matches!(it.shape.single(), Shape::Object(_)));
            let member = value.split_once('=').filter(|_| has_members).map_or("", |(member, _)| member);
            groups.entry((key, member)).or_default().add(value);
        }
        if let Some(parent) = resource.enclosing() {
            groups.entry((parent.attribute(), "in the path")).or_default().add(call.param("id"));
        }
        groups
            .into_iter()
            .map(|((key, _), values)| Test::parse(resource, call, key, values))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// The ids of at least the matching records, in order, if an index knows them and they are no more than `most`.
    pub fn candidates(&self, view: &View, most: usize) -> Option<Vec<Uuid>> {
        let mut lookups = Vec::from_iter(self.0.iter().filter_map(|test| match test {
            Test::OneOf(column, wanted) => Some((column.attribute.name, column.attribute.lookup?, wanted)),
            _ => None,
        }));
        // A project or a network may have far more records than any other key.
        lookups.sort_by_key(|(name, ..)| matches!(*name, "project_id" | "tenant_id" | "network_id"));
        let mut ids = lookups.into_iter().find_map(|(_, lookup, wanted)| {
            let mut ids = Vec::new();
            for text in wanted.texts() {
                ids.extend(lookup(view, text)?.take(most + 1 - ids.len()));
                if ids.len() > most {
                    return None;
                }
            }
            Some(ids)
        })?;
        ids.sort_unstable();
        ids.dedup();
        Some(ids)
    }

    pub fn passes(&self, view: &View, record: &R) -> bool {
        self.0.iter().all(|test| match test {
            Test::OneOf(column, wanted) => wanted.includes(&column.read_for_filter(view, record)),
            Test::Tags { column, tags, needs_all, is_wanted } => {
                let own = if let Datum::List(own) = column.read(view, record) { own } else { Vec::new() };
                let found =
                    own.iter().filter(|it| matches!(it, Datum::Text(tag) if tags.contains(&**tag))).count();
                *is_wanted == if *needs_all { found == tags.len() } else { found > 0 }
            }
            Test::ChangedSince(since) => record.meta().updated_at >= *since,
        })
    }
}

impl<'q, R: Editable> Test<'q, R> {
    fn parse(
        resource: &'static Resource<R>,
        view: &View,
        key: &str,
        mut wanted: Box<Wanted<'q>>,
    ) -> Result<Self> {
        let values = wanted.texts();
        let column = |name| {
            let column = Column::named(resource, view, name)
                .filter(|it| !matches!(it.attribute.shape.single(), Shape::Free));
            column.ok_or_else(|| Fault::bad_request(format!("['{key}'] is invalid attribute for filtering")))
        };
        match key {
            "tags" | "tags-any" | "not-tags" | "not-tags-any" => Ok(Self::Tags {
                column: column("tags")?,
                tags: values.iter().flat_map(|&list| list.split(',')).collect(),
                needs_all: !key.ends_with("-any"),
                is_wanted: !key.starts_with("not-"),
            }),
            "changed_since" => values
                .first()
                .and_then(|text| time(text))
                .map(Self::ChangedSince)
                .ok_or_else(|| Fault::bad_request("Write changed_since as YYYY-MM-DDTHH:MM:SSZ.")),
            _ => {
                let column = column(key)?;
                if let shape @ Shape::Bool = column.attribute.shape.single() {
                    for value in values {
                        conformed::<bool>(key, shape, (*value).into())?;
                    }
                }
                // As on Neutron's MySQL, but for a name, and for what an index knows a record by.
                if key != "name" && column.attribute.lookup.is_none() {
                    wanted.ignore_case();
                }
                Ok(Self::OneOf(column, wanted))
            }
        }
    }
}
