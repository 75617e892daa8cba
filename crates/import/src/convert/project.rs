//! What projects are allowed: quotas and RBAC policies.

use std::collections::BTreeMap;

use baryon_model::{Kind, Quota, RbacPolicy};
use baryon_rules::quota::{LIMITED, default_limit};

use crate::draft::{Draft, derived_id};
use crate::raw::{Raw, Result};

/// Neutron fills in its defaults. A limit is the project's own unless it is the default of both.
pub fn quota(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    let (meta, mut limits) = (raw.take_meta(draft.began)?, BTreeMap::new());
    for kind in LIMITED {
        let usual = draft.round.default_quota.0.get(kind.as_str()).and_then(|limit| limit.as_i64());
        let is_own = |&limit: &i64| Some(limit) != usual || limit != default_limit(draft.settings, kind);
        limits.extend(raw.take::<Option<i64>>(kind.as_str())?.filter(is_own).map(|limit| (kind, limit)));
    }
    raw.0.retain(|name, limit| draft.round.default_quota.0.get(name) != Some(limit));
    draft.put(Quota { id: derived_id(Kind::Quota, &meta.project), meta, limits });
    Ok(())
}

pub fn rbac_policy(draft: &mut Draft, raw: &mut Raw) -> Result<()> {
    draft.put(RbacPolicy {
        id: raw.take("id")?,
        meta: raw.take_meta(draft.began)?,
        object_kind: raw.take("object_type")?,
        object: raw.take("object_id")?,
        access: raw.take("action")?,
        target: raw.take("target_tenant")?,
    });
    Ok(())
}
