//! One attribute of a resource: its form, who may set it, and how it is read.

use baryon_model::{Access, Format, Record, Snapshot, Uuid};
use serde_json::Value;

use super::{Datum, Shape};
use crate::http::View;

pub type Read<R> = for<'a> fn(&'a View, &'a R) -> Datum<'a>;

/// The ids of at least those records that a filter with this value matches. `None` if it takes a scan.
pub type Lookup = for<'a> fn(&'a Snapshot, &str) -> Option<Ids<'a>>;

/// Read only as far as they are needed: a key may have a million records of other projects.
pub type Ids<'a> = Box<dyn Iterator<Item = Uuid> + 'a>;

pub struct Attribute<R> {
    pub name: &'static str,
    pub shape: Shape,
    /// Its form in an answer, where that is not `shape`.
    pub shown_as: Option<Shape>,
    pub read: Option<Read<R>>,
    /// What filters match, if that is not what is shown.
    pub filter: Option<Read<R>>,
    pub is_shown: bool,
    pub on_create: bool,
    pub on_update: bool,
    pub is_required: bool,
    pub is_off_by_default: bool,
    pub lookup: Option<Lookup>,
    /// Rewrites the further spellings that only this attribute has.
    pub normalize: fn(&mut Value),
    /// The error's type for a value of the wrong shape, where Neutron has one for this attribute.
    pub error_type: Option<&'static str>,
    /// It does not exist while the store has an older format.
    pub since: Format,
}

/// An attribute that clients read, filter and sort by.
pub fn attribute<R>(name: &'static str, shape: Shape, read: Read<R>) -> Attribute<R> {
    Attribute { read: Some(read), is_shown: true, on_create: false, ..input_only(name, shape) }
}

/// One that only steers a creation.
pub fn input_only<R>(name: &'static str, shape: Shape) -> Attribute<R> {
    Attribute {
        name,
        shape,
        shown_as: None,
        read: None,
        filter: None,
        is_shown: false,
        on_create: true,
        on_update: false,
        is_required: false,
        is_off_by_default: false,
        lookup: None,
        normalize: |_| {},
        error_type: None,
        since: Format::V1,
    }
}

impl<R> Attribute<R> {
    /// May be given at creation.
    pub fn initial(self) -> Self {
        Self { on_create: true, ..self }
    }

    /// Must be given at creation.
    pub fn required(self) -> Self {
        Self { is_required: true, ..self.initial() }
    }

    /// May be changed.
    pub fn changeable(self) -> Self {
        Self { on_update: true, ..self }
    }

    /// May be given at creation, and changed.
    pub fn writable(self) -> Self {
        self.initial().changeable()
    }

    /// At creation, `false` asks for nothing, so the policy is not asked either.
    pub fn off_by_default(self) -> Self {
        Self { is_off_by_default: true, ..self }
    }

    /// For filters and the policy alone.
    pub fn unshown(self) -> Self {
        Self { is_shown: false, ..self }
    }

    pub fn shown_as(self, shape: Shape) -> Self {
        Self { shown_as: Some(shape), ..self }
    }

    pub fn filtered_by(self, filter: Read<R>) -> Self {
        Self { filter: Some(filter), ..self }
    }

    pub fn normalized_by(self, normalize: fn(&mut Value)) -> Self {
        Self { normalize, ..self }
    }

    pub fn refused_as(self, name: &'static str) -> Self {
        Self { error_type: Some(name), ..self }
    }

    pub fn since(self, format: Format) -> Self {
        Self { since: format, ..self }
    }

    pub fn indexed(self, lookup: Lookup) -> Self {
        Self { lookup: Some(lookup), ..self }
    }
}

/// The attributes that come from a record's `Meta`.
impl<R: Record> Attribute<R> {
    pub fn id() -> Self {
        attribute("id", Shape::Id, |_, it: &R| Datum::Id(it.id().into()))
            .indexed(|_, id| Some(Box::new(id.parse::<Uuid>().into_iter())))
    }

    pub fn name() -> Self {
        attribute("name", Shape::TEXT, |_, it: &R| (&it.meta().name).into()).writable()
    }

    pub fn description() -> Self {
        attribute("description", Shape::TEXT, |_, it: &R| (&it.meta().description).into()).writable()
    }

    pub fn project() -> [Self; 2] {
        ["project_id", "tenant_id"].map(|name| {
            attribute(name, Shape::TEXT, |_, it: &R| (&it.meta().project).into()).initial().indexed(
                |cloud, project| {
                    Some(Box::new(R::table(cloud).by_project(project.into()).map(|it| it.id().into())))
                },
            )
        })
    }

    /// For a resource that [may lack one](super::Resource::may_lack_project).
    pub fn optional_project() -> [Self; 2] {
        let [project, tenant] =
            Self::project().map(|it| Self { shape: Shape::TEXT.nullable(), lookup: None, ..it });
        let read: Read<R> = |_, it| Some(&it.meta().project).filter(|project| !project.is_empty()).into();
        [Self { read: Some(read), ..project }, tenant.unshown()]
    }

    pub fn history() -> [Self; 3] {
        [
            attribute("created_at", Shape::Time, |_, it: &R| it.meta().created_at.into()),
            attribute("updated_at", Shape::Time, |_, it: &R| it.meta().updated_at.into()),
            attribute("revision_number", Shape::COUNT, |_, it: &R| it.meta().revision.into()),
        ]
    }

    pub fn tags() -> Self {
        attribute("tags", Shape::tags(), |_, it: &R| Datum::list(&it.meta().tags)).initial()
    }

    /// Whether RBAC shares the record with the caller's project.
    pub fn shared() -> Self {
        attribute("shared", Shape::Bool, |view, it: &R| {
            view.rbac_policies.grants(it.id(), Access::Shared, view.project()).into()
        })
    }

    /// What most resources have, around their own attributes.
    pub fn standard(own: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let before = [Self::id(), Self::description()].into_iter().chain(Self::project());
        before.chain(own).chain([Self::tags()]).chain(Self::history()).collect()
    }
}
