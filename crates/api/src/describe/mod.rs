//! The vocabulary in which a resource is described.

mod attribute;
mod datum;
mod input;
mod json;
mod policy;
mod shape;
mod wanted;

use std::sync::Arc;

pub use attribute::{Attribute, Ids, Read, attribute, input_only};
use baryon_model::{Format, Kind, Uuid};
use baryon_rules::{Command, Editable, Error, Managed};
pub use datum::Datum;
pub use input::{Operation, conformed, wrapped};
use itertools::Either;
pub use policy::{Owned, ReadRules, Subject};
pub use shape::{Shape, optional, required, time};
pub use wanted::Wanted;

use crate::http::{Call, Fault, Object, Result, View};

/// Work on records of this [weight](Resource::weight) in all is too short to be worth a turn.
pub const SHORT_WORK: usize = 64;

pub struct Resource<R> {
    /// The key of one in a body: `security_group`.
    pub name: &'static str,
    /// The key of a list in a body: `security_groups`.
    pub plural: &'static str,
    /// The collection, after `/v2.0`. One that is inside its parent names that `{id}`.
    pub path: &'static str,
    /// What follows `get_` or `create_` in the policy's rules.
    pub policy_name: &'static str,
    pub parent: Option<Parent>,
    pub operations: &'static [Operation],
    pub attributes: Vec<Attribute<R>>,
    /// It does not exist while the store has an older format.
    pub since: Format,
    /// Whether an operator may make one that is no project's.
    pub may_lack_project: bool,
    /// Whether a record is one of this resource, where several resources share a kind of record.
    pub includes: fn(&R) -> bool,
    /// Checks and completes a valid input to create one, before the rules get it.
    pub prepare: fn(&View, &mut Object) -> Result<()>,
    /// What an update with no attributes sets to null, if anything.
    pub cleared_by_nothing: Option<&'static str>,
    /// Whether a list starts from its beginning if the caller cannot see its marker, where others are 404.
    pub ignores_unknown_marker: bool,
    /// Whether the reply to a write must wait, because another party has yet to complete the record.
    pub is_pending: fn(&R) -> bool,
    /// What must be done before a list is answered, if anything.
    pub before_list: fn(&Call) -> Option<Command>,
    /// How many items a record's lists have, without its tags. By default too many to be shown outside a turn.
    pub items: fn(&View, &R) -> usize,
}

/// The record that a resource lives in. The policy may ask who owns it.
pub struct Parent {
    attribute: &'static str,
    kind: Kind,
    is_visible: fn(&View, Uuid) -> bool,
}

impl Parent {
    pub fn new<P: Managed>(attribute: &'static str) -> Option<Self> {
        let is_visible =
            |view: &View, id: Uuid| P::table(view).get(id.into()).is_some_and(|it| view.sees(&**it));
        Some(Self { attribute, kind: P::KIND, is_visible })
    }

    pub fn attribute(&self) -> &'static str {
        self.attribute
    }

    pub fn ensure_visible(&self, view: &View, id: &str) -> Result<()> {
        match id.parse() {
            Ok(id) if (self.is_visible)(view, id) => Ok(()),
            _ => Err(Error::not_found(self.kind, id).into()),
        }
    }
}

impl<R: Editable> Resource<R> {
    /// One with every operation and no attributes yet.
    pub fn new(name: &'static str, plural: &'static str, path: &'static str) -> Self {
        Self {
            name,
            plural,
            path,
            policy_name: name,
            parent: None,
            operations: &[Operation::Create, Operation::Update, Operation::Delete],
            attributes: Vec::new(),
            since: Format::V1,
            may_lack_project: false,
            includes: |_| true,
            prepare: |_, _| Ok(()),
            cleared_by_nothing: None,
            ignores_unknown_marker: false,
            is_pending: |_| false,
            before_list: |_| None,
            items: |_, _| SHORT_WORK,
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute<R>> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    /// Refuses a request that names an attribute which the store's format cannot hold.
    pub fn ensure_format_has<'a>(&self, view: &View, mut names: impl Iterator<Item = &'a str>) -> Result<()> {
        if view.format == Format::NEWEST {
            return Ok(());
        }
        if self.since > view.format {
            return Err(Fault::not_found(needs_upgrade(self.plural, self.since)));
        }
        let newer = names.find_map(|name| self.attribute(name).filter(|it| it.since > view.format));
        newer.map_or(Ok(()), |it| Err(Fault::bad_request(needs_upgrade(it.name, it.since))))
    }

    /// The work of showing a record, in items of a list.
    pub fn weight(&self, view: &View, record: &R) -> usize {
        const PLAIN_ATTRIBUTES: usize = 4;
        PLAIN_ATTRIBUTES + record.meta().tags.len() + (self.items)(view, record)
    }

    /// The ids of at least the records that the caller may read, in order, unless that may be any.
    pub fn within_reach(&self, view: &View) -> Option<Vec<Uuid>> {
        if view.api.policy().verdict(self.read_rules(view).record, &view.credentials) == Some(false) {
            return Some(Vec::new());
        }
        (!view.caller.privileged).then(|| {
            let mut ids = R::open_to(view, view.project());
            ids.extend(R::table(view).by_project(view.project().into()).map(|record| record.id().into()));
            ids.sort_unstable();
            ids.dedup();
            ids
        })
    }

    /// At least the records that the caller may read.
    pub fn candidates<'a>(&self, view: &'a View) -> impl Iterator<Item = &'a Arc<R>> + use<'a, R> {
        match self.within_reach(view) {
            Some(ids) => Either::Left(R::table(view).all_of(ids)),
            None => Either::Right(R::table(view).iter()),
        }
    }

    /// The parent, if the path names it.
    pub fn enclosing(&self) -> Option<&Parent> {
        self.parent.as_ref().filter(|_| self.path.contains("{id}"))
    }

    /// The record that the request's path names.
    pub fn named_by(&self, call: &Call) -> Result<Arc<R>> {
        let Some(parent) = self.enclosing() else { return self.find(call, call.param("id")) };
        let (parent_id, id) = (call.param("id"), call.param("child"));
        parent.ensure_visible(call, parent_id)?;
        let record = self.find(call, id)?;
        let is_inside = Subject::record(self, call, &record).parent() == parent_id.parse().ok();
        if is_inside { Ok(record) } else { Err(Error::not_found(R::KIND, id).into()) }
    }

    /// What the caller may not read does not exist.
    pub fn find(&self, view: &View, id: &str) -> Result<Arc<R>> {
        let record = id.parse::<Uuid>().ok().and_then(|id| R::table(view).get(id.into()));
        match record.filter(|record| self.is_readable(view, record)) {
            Some(record) => Ok(record.clone()),
            None => Err(Error::not_found(R::KIND, id).into()),
        }
    }

    /// The record that the request's path names, if the caller may do this to it.
    pub fn acted_on(&self, call: &Call, rule: &str) -> Result<Arc<R>> {
        let record = self.named_by(call)?;
        call.authorize(rule, &Subject::record(self, call, &record))?;
        Ok(record)
    }
}

pub fn needs_upgrade(feature: &str, since: Format) -> String {
    format!("'{feature}' needs the stored format {since}. An operator raises it with `baryon db upgrade`.")
}
