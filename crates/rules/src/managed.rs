//! What is the same for every kind of record that users create, update and delete.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use baryon_model::{FreeForm, Meta, ProjectId, Record, Snapshot, Text, Uuid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{invalid, refuse};
use crate::{Context, Output, Result, budget, quota, rbac, set};

const MAX_TAGS: usize = 50;

/// `New` and `Changes` refuse unknown fields, so that an attribute that no rule takes cannot go unnoticed.
pub trait Managed: Record {
    type New: Debug + Serialize + DeserializeOwned + Send;
    type Changes: Debug + Serialize + DeserializeOwned + Send;

    /// Whether the records are the cloud's own and no project's, so that the policy alone decides who sees them.
    const IS_GLOBAL: bool = false;

    fn create(cx: &mut Context, meta: Meta, new: Self::New) -> Result<Self::Id>;

    /// Brings along the records that depend on new ones. It follows all the items of a request, so that each of those
    /// is written once.
    fn after_create(_: &mut Context, _: &[Self::Id]) -> Result<()> {
        Ok(())
    }

    /// `record` already has its new name and description.
    fn update(cx: &mut Context, record: Self, _: Self::Changes) -> Result<()> {
        cx.put(record);
        Ok(())
    }

    fn delete(cx: &mut Context, record: &Self) -> Result<()> {
        cx.remove::<Self>(record.id());
        Ok(())
    }

    /// Whether a project that does not own the record may see it and refer to it. By default RBAC decides.
    fn is_open_to(&self, snapshot: &Snapshot, project: &str) -> bool {
        let accesses = rbac::sharing(Self::KIND).map_or(&[][..], |sharing| sharing.accesses);
        Self::IS_GLOBAL
            || accesses.iter().any(|&access| snapshot.rbac_policies.grants(self.id(), access, project))
    }

    /// The ids of at least those records that are open to the project, found without a scan.
    fn open_to(snapshot: &Snapshot, project: &str) -> Vec<Uuid> {
        if Self::IS_GLOBAL {
            return Self::table(snapshot).iter().map(|record| record.id().into()).collect();
        }
        snapshot.rbac_policies.granted_to(Self::KIND, project).collect()
    }
}

/// For a record of which only the [`StandardAttributes`] can change.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoChanges {}

/// The part of an input that goes into [`Meta`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandardAttributes {
    pub project_id: Option<ProjectId>,
    pub name: Option<Text>,
    pub description: Option<Text>,
    pub tags: Option<BTreeSet<Text>>,
}

impl StandardAttributes {
    /// Moves them out of an input. The rest is the record's `New` or `Changes`.
    pub fn split_off(input: &mut FreeForm) -> FreeForm {
        ["project_id", "name", "description", "tags"]
            .iter()
            .filter_map(|key| input.remove_entry(*key))
            .collect()
    }

    fn apply_to(self, meta: &mut Meta) -> Result<()> {
        set(&mut meta.project, self.project_id);
        set(&mut meta.name, self.name);
        set(&mut meta.description, self.description);
        self.tags.map_or(Ok(()), |tags| TagEdit::Replace(tags).apply(&mut meta.tags))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum TagEdit {
    Replace(BTreeSet<Text>),
    Add(BTreeSet<Text>),
    Remove(Text),
}

impl TagEdit {
    fn apply(self, tags: &mut BTreeSet<Text>) -> Result<()> {
        match self {
            Self::Replace(new) => *tags = new,
            Self::Add(new) => tags.extend(new),
            Self::Remove(tag) if tags.remove(&tag) => {}
            Self::Remove(tag) => refuse!(NotFound "TagNotFound", "Tag {tag} could not be found."),
        }
        if tags.len() > MAX_TAGS {
            invalid!("a resource can have at most {MAX_TAGS} tags");
        }
        Ok(())
    }
}

/// `if_revision` holds the revision numbers of an `If-Match`, if there was one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub enum Edit<R: Managed> {
    /// All or nothing.
    Create(Vec<(StandardAttributes, R::New)>),
    Update {
        id: R::Id,
        if_revision: Option<Vec<u64>>,
        standard: StandardAttributes,
        changes: R::Changes,
    },
    Tag {
        id: R::Id,
        if_revision: Option<Vec<u64>>,
        edit: TagEdit,
    },
    Delete {
        id: R::Id,
        if_revision: Option<Vec<u64>>,
    },
}

impl<R: Managed> Edit<R> {
    pub(crate) fn run(self, cx: &mut Context) -> Result<Output> {
        match self {
            Self::Create(items) => return Self::create(cx, items).map(Output::Created),
            Self::Update { id, if_revision, standard, changes } => {
                let mut record = R::clone(&*Self::current(cx, id, if_revision)?);
                standard.apply_to(record.meta_mut())?;
                R::update(cx, record, changes)?;
            }
            Self::Tag { id, if_revision, edit } => {
                let mut record = R::clone(&*Self::current(cx, id, if_revision)?);
                edit.apply(&mut record.meta_mut().tags)?;
                cx.put(record);
            }
            Self::Delete { id, if_revision } => {
                let record = Self::current(cx, id, if_revision)?;
                R::delete(cx, &record)?;
            }
        }
        Ok(Output::Nothing)
    }

    fn create(cx: &mut Context, items: Vec<(StandardAttributes, R::New)>) -> Result<Vec<Uuid>> {
        let mut wanted = BTreeMap::<&str, u64>::new();
        for (standard, _) in &items {
            *wanted.entry(standard.project_id.as_ref().unwrap_or(&cx.caller.project)).or_default() += 1;
        }
        wanted.into_iter().try_for_each(|(project, more)| quota::ensure_room(cx, R::KIND, project, more))?;
        let mut ids = Vec::new();
        for (standard, new) in items {
            budget::check_between_items(cx)?;
            let mut meta = Meta::of(&cx.caller.project);
            standard.apply_to(&mut meta)?;
            let id = R::create(cx, meta, new)?;
            // A rule may give the record to its parent's project, or make others of its kind with it.
            quota::ensure_room(cx, R::KIND, &R::table(cx)[id].meta().project, 0)?;
            ids.push(id);
        }
        R::after_create(cx, &ids)?;
        Ok(ids.into_iter().map(Into::into).collect())
    }

    fn current(cx: &Context, id: R::Id, if_revision: Option<Vec<u64>>) -> Result<Arc<R>> {
        let record = cx.find::<R>(id)?;
        let revision = record.meta().revision;
        match if_revision {
            Some(expected) if !expected.contains(&revision) => refuse!(
                Stale "RevisionNumberConstraintFailed",
                "The revision number is {revision}, and the request asked for one of {expected:?}."
            ),
            _ => Ok(record),
        }
    }
}
