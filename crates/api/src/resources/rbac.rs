//! RBAC policies.

use std::sync::LazyLock;

use baryon_model::{Access, Kind, RbacPolicy};
use baryon_rules::rbac::sharing;

use super::look_up;
use crate::describe::{Attribute, Datum, Resource, Shape, attribute};
use crate::http::Routes;

static POLICY: LazyLock<Resource<RbacPolicy>> = LazyLock::new(|| Resource {
    attributes: attributes(),
    ..Resource::new("rbac_policy", "rbac_policies", "/rbac-policies")
});

pub fn register(routes: &mut Routes) {
    routes.collection(&POLICY);
}

fn attributes() -> Vec<Attribute<RbacPolicy>> {
    let shareable = Vec::from_iter(Kind::ALL.iter().filter(|&&kind| sharing(kind).is_some()));
    let own = [
        Attribute::id(),
        attribute("object_type", Shape::word(&shareable), |_, it: &RbacPolicy| {
            it.object_kind.as_str().into()
        })
        .required()
        .normalized_by(lower_case)
        .refused_as("InvalidInput"),
        attribute("object_id", Shape::Id, |_, it: &RbacPolicy| Datum::Id(it.object))
            .required()
            .indexed(|cloud, id| look_up(&cloud.rbac_policies.index.by_object, id)),
        attribute("action", Shape::word(Access::ALL), |_, it: &RbacPolicy| it.access.as_str().into())
            .required()
            .refused_as("InvalidActionForType"),
        attribute("target_tenant", Shape::Name, |_, it: &RbacPolicy| (&it.target).into())
            .required()
            .changeable()
            .refused_as("InvalidInput"),
    ];
    own.into_iter().chain(Attribute::project()).collect()
}

fn lower_case(value: &mut serde_json::Value) {
    if let serde_json::Value::String(text) = value {
        text.make_ascii_lowercase();
    }
}
