//! Whether a new security group that does not say is stateful. A project's default group always is.

use baryon_model::{DefaultStatefulness, DefaultStatefulnessId, Meta, Snapshot};

use super::group::Changes;
use crate::error::refuse;
use crate::{Context, Managed, Result, set};

impl Managed for DefaultStatefulness {
    type New = Changes;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: Changes) -> Result<DefaultStatefulnessId> {
        if let Some(other) = cx.default_statefulness.by_project(meta.project.clone()).next() {
            refuse!(Conflict "SecurityGroupDefaultStatefulnessAlreadyExists", "There is such a setting already: {}.", other.id);
        }
        let id = cx.new_id::<Self>();
        Self::update(cx, Self { id, meta, stateful: true }, new).map(|()| id)
    }

    fn update(cx: &mut Context, mut setting: Self, changes: Changes) -> Result<()> {
        set(&mut setting.stateful, changes.stateful);
        cx.put(setting);
        Ok(())
    }
}

pub(super) fn of(cloud: &Snapshot, project: &str) -> bool {
    let mut settings =
        [project, ""].into_iter().flat_map(|project| cloud.default_statefulness.by_project(project.into()));
    settings.next().is_none_or(|setting| setting.stateful)
}
