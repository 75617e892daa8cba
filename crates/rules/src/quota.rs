//! How much a project may create. Commands run one at a time, so a count is all that a quota needs.

use std::collections::BTreeMap;

use baryon_config::ServerSettings;
use baryon_model::{Format, Kind, Meta, Quota, Snapshot};

use crate::error::refuse;
use crate::{Context, Result};

pub const LIMITED: [Kind; 11] = [
    Kind::Network,
    Kind::Subnet,
    Kind::SubnetPool,
    Kind::Port,
    Kind::Router,
    Kind::FloatingIp,
    Kind::RbacPolicy,
    Kind::SecurityGroup,
    Kind::SecurityRule,
    Kind::AddressGroup,
    Kind::Trunk,
];

/// The project's limit, or -1 for none.
pub fn limit(snapshot: &Snapshot, settings: &ServerSettings, kind: Kind, project: &str) -> i64 {
    let own = snapshot.quotas.by_project(project.into()).find_map(|quota| quota.limits.get(&kind).copied());
    own.unwrap_or_else(|| default_limit(settings, kind))
}

pub fn default_limit(settings: &ServerSettings, kind: Kind) -> i64 {
    settings.quotas.limit(kind.as_str()).max(-1)
}

/// What a member can make of a kind that has no quota, so that none is without a limit.
pub fn ceiling(kind: Kind) -> u64 {
    match kind {
        // Small, and many to one parent.
        Kind::PortForwarding | Kind::QosRule => 5000,
        _ => 1000,
    }
}

/// Fails if the project would be past its limit with `more` records than it has now.
pub(crate) fn ensure_room(cx: &Context, kind: Kind, project: &str, more: u64) -> Result<()> {
    let limit = match LIMITED.contains(&kind) {
        true => limit(cx, cx.settings, kind, project),
        false if cx.caller.privileged => return Ok(()),
        false => ceiling(kind).cast_signed(),
    };
    if is_past(cx.count(kind, project) + more, limit) {
        refuse!(Conflict "OverQuota", "Quota exceeded for resources: ['{kind}']. The project's limit is {limit}.");
    }
    Ok(())
}

fn is_past(used: u64, limit: i64) -> bool {
    u64::try_from(limit).is_ok_and(|limit| used > limit)
}

/// A limit below what is already in use takes `force`.
pub(crate) fn set(cx: &mut Context, project: &str, limits: BTreeMap<Kind, i64>, force: bool) -> Result<()> {
    for (&kind, &limit) in &limits {
        let used = cx.count(kind, project);
        if !force && is_past(used, limit) {
            refuse!(Invalid "HTTPBadRequest", "The limit of {limit} for {kind} is below the {used} in use: set force to do it anyway.");
        }
    }
    let existing = cx.quotas.by_project(project.into()).next().map(|quota| Quota::clone(quota));
    let mut quota = existing.unwrap_or_else(|| Quota {
        id: cx.new_id::<Quota>(),
        meta: Meta::of(project),
        limits: BTreeMap::new(),
    });
    // A client may send back all that it was shown, while the store has no place for a limit of trunks.
    let echo = (cx.format < Format::V2).then(|| (Kind::Trunk, default_limit(cx.settings, Kind::Trunk)));
    quota.limits.extend(limits.into_iter().filter(|&limit| Some(limit) != echo));
    cx.put(quota);
    Ok(())
}

pub(crate) fn reset(cx: &mut Context, project: &str) -> Result<()> {
    let Some(id) = cx.quotas.by_project(project.into()).next().map(|quota| quota.id) else {
        refuse!(NotFound "TenantQuotaNotFound", "Project {project} has no quota of its own.");
    };
    cx.remove::<Quota>(id);
    Ok(())
}
