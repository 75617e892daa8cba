//! Writes records as JSON, with only the attributes that the caller may read and asks for.

use std::sync::Arc;

use baryon_policy::Rule;
use baryon_rules::{Editable, Error, Output};
use baryon_store::Done;

use crate::describe::{Attribute, Datum, Read, Resource, Subject};
use crate::http::{Call, Reply, Result, View};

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
    fn all(resource: &'static Resource<R>, view: &View) -> impl Iterator<Item = Self> {
        let rules = &resource.read_rules(view).attributes;
        let readable = resource
            .attributes
            .iter()
            .zip(rules)
            .filter(|(it, _)| it.read.is_some() && it.since <= view.format);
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
        Self::all(resource, view).find(|column| column.attribute.name == name)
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
        columns.extend(Column::all(resource, view).filter(|column| is_wanted(column.attribute)));
        Self(columns)
    }

    pub fn datum<'a>(&self, view: &'a View, record: &'a R) -> Datum<'a> {
        Datum::Object(
            self.0.iter().map(|column| (column.attribute.name, column.read(view, record))).collect(),
        )
    }

    pub fn write(&self, out: &mut Vec<u8>, view: &View, record: &R) {
        self.datum(view, record).write(out);
    }
}

impl<R: Editable> Resource<R> {
    pub fn reply(&'static self, call: &Call, record: &R) -> Reply {
        let mut body = Vec::with_capacity(2048);
        let columns = Columns::new(self, call, &call.query.fields());
        Datum::from([(self.name, columns.datum(call, record))]).write(&mut body);
        Reply::json(body)
    }

    pub fn reply_with_all<'a>(
        &'static self,
        call: &'a Call,
        records: impl Iterator<Item = &'a Arc<R>>,
    ) -> Reply {
        let columns = Columns::new(self, call, &call.query.fields());
        Reply::ok(&Datum::from([(
            self.plural,
            Datum::list(records.map(|record| columns.datum(call, record))),
        )]))
    }

    /// Answers with a record as a command left it.
    pub fn reply_after(&'static self, call: &Call, done: &Done<Output>, id: R::Id) -> Result<Reply> {
        Ok(self.reply(call, done.record::<R>(id).ok_or_else(|| Error::not_found(R::KIND, id))?))
    }
}
