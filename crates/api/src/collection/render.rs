//! Writes records as JSON, with only the attributes that the caller may read and asks for.

use std::sync::Arc;

use baryon_policy::Rule;
use baryon_rules::{Editable, Error};
use serde_json::Value;

use crate::describe::{Attribute, Datum, Read, Resource, SHORT_WORK, Subject};
use crate::http::{Call, Reply, Result, View};

/// A longer list is sent in chunks. Each ends with the record that takes it past this.
const CHUNK_BYTES: usize = 256 << 10;

/// More than a usual record takes.
const RECORD_BYTES: usize = 2048;

/// Reads one attribute for one caller. What the policy hides is absent, for filters and sorting too.
pub struct Column<R: 'static> {
    resource: &'static Resource<R>,
    pub attribute: &'static Attribute<R>,
    access: Access,
}

enum Access {
    Always,
    Never,
    If(Rule),
}

impl<R: Editable> Column<R> {
    fn all(
        resource: &'static Resource<R>,
        view: &View,
        is_wanted: impl Fn(&Attribute<R>) -> bool,
    ) -> impl Iterator<Item = Self> {
        let rules = &resource.read_rules(view).attributes;
        let readable = resource
            .attributes
            .iter()
            .zip(rules)
            .filter(move |(it, _)| it.read.is_some() && it.since <= view.format && is_wanted(it));
        readable.map(move |(attribute, rule)| {
            let access = rule.map_or(Access::Always, |rule| {
                match view.api.policy().verdict(rule, &view.credentials) {
                    Some(true) => Access::Always,
                    Some(false) => Access::Never,
                    None => Access::If(rule),
                }
            });
            Self { resource, attribute, access }
        })
    }

    pub fn named(resource: &'static Resource<R>, view: &View, name: &str) -> Option<Self> {
        Self::all(resource, view, |attribute| attribute.name == name).next()
    }

    pub fn read<'a>(&self, view: &'a View, record: &'a R) -> Datum<'a> {
        self.guarded(self.attribute.read, view, record)
    }

    pub fn read_for_filter<'a>(&self, view: &'a View, record: &'a R) -> Datum<'a> {
        self.guarded(self.attribute.filter.or(self.attribute.read), view, record)
    }

    fn guarded<'a>(&self, read: Option<Read<R>>, view: &'a View, record: &'a R) -> Datum<'a> {
        let may_read = match self.access {
            Access::Always => true,
            Access::Never => false,
            Access::If(rule) => view.passes(rule, &Subject::record(self.resource, view, record)),
        };
        read.filter(|_| may_read).map_or(Datum::Absent, |read| read(view, record))
    }
}

/// The columns of a reply.
pub struct Columns<R: 'static>(Vec<Column<R>>);

impl<R: Editable> Columns<R> {
    /// With no `fields`, it has them all.
    pub fn new(resource: &'static Resource<R>, view: &View, fields: &[&str]) -> Self {
        let is_wanted = |it: &Attribute<R>| it.is_shown && (fields.is_empty() || fields.contains(&it.name));
        let mut columns = Vec::with_capacity(resource.attributes.len());
        columns
            .extend(Column::all(resource, view, is_wanted).filter(|it| !matches!(it.access, Access::Never)));
        Self(columns)
    }

    pub fn datum<'a>(&self, view: &'a View, record: &'a R) -> Datum<'a> {
        Datum::Object(
            self.0.iter().map(|column| (column.attribute.name, column.read(view, record))).collect(),
        )
    }

    fn write(&self, out: &mut Vec<u8>, view: &View, record: &R) {
        Datum::write_object(
            out,
            self.0.iter().map(|column| (column.attribute.name, column.read(view, record))),
        );
    }
}

impl<R: Editable> Resource<R> {
    pub fn reply(&'static self, call: &Call, record: &R) -> Reply {
        let mut body = Vec::with_capacity(RECORD_BYTES);
        append(&mut body, ["{\"", self.name, "\":"]);
        Columns::new(self, call, &call.query.fields()).write(&mut body, call, record);
        body.push(b'}');
        Reply::json(body)
    }

    /// Answers with a record as the call's command left it.
    pub async fn reply_after(&'static self, call: &Call, id: R::Id) -> Result<Reply> {
        let record = R::table(call).get(id).ok_or_else(|| Error::not_found(R::KIND, id))?;
        if self.weight(call, record) > SHORT_WORK {
            call.next_turn().await;
        }
        Ok(self.reply(call, record))
    }

    /// However many the records are, only a few chunks of them are ever in memory.
    pub fn reply_with_all(&'static self, call: Call, records: Vec<Arc<R>>, links: Vec<Value>) -> Reply {
        let columns = Columns::new(self, &call, &call.query.fields());
        let mut chunks =
            Chunks { name: self.plural, view: call.view, columns, records, links, next: Some(0) };
        let first = chunks.next().unwrap_or_default();
        if chunks.next.is_none() {
            Reply::json(first)
        } else {
            Reply::streamed(&chunks.view.clone(), first, chunks)
        }
    }
}

/// The body of a list, rendered as it is needed.
struct Chunks<R: 'static> {
    name: &'static str,
    view: View,
    columns: Columns<R>,
    records: Vec<Arc<R>>,
    links: Vec<Value>,
    next: Option<usize>,
}

impl<R: Editable> Iterator for Chunks<R> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let first = self.next.take()?;
        let mut out =
            Vec::with_capacity(CHUNK_BYTES.min(RECORD_BYTES * (self.records.len() - first)) + RECORD_BYTES);
        if first == 0 {
            append(&mut out, ["{\"", self.name, "\":["]);
        }
        for (place, record) in (first..).zip(&self.records[first..]) {
            if out.len() >= CHUNK_BYTES {
                self.next = Some(place);
                return Some(out);
            }
            out.extend((place > 0).then_some(b','));
            self.columns.write(&mut out, &self.view, record);
        }
        out.push(b']');
        if !self.links.is_empty() {
            let links = Value::from(std::mem::take(&mut self.links)).to_string();
            append(&mut out, [",\"", self.name, "_links\":", &links]);
        }
        out.push(b'}');
        Some(out)
    }
}

fn append<const N: usize>(out: &mut Vec<u8>, parts: [&str; N]) {
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
}
