//! QoS policies, and their use by ports and networks.

pub mod rule;

use std::sync::Arc;

use baryon_model::{Access, Capabilities, Meta, Network, Port, QosPolicy, QosPolicyId, QosRule};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::refuse;
use crate::{Context, Managed, Result, capability, rbac, set};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub shared: Option<bool>,
    pub is_default: Option<bool>,
}

impl Managed for QosPolicy {
    type New = Changes;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, changes: Changes) -> Result<QosPolicyId> {
        let id = cx.new_id::<Self>();
        let policy = Self { id, meta, is_default: false };
        cx.put(policy.clone());
        Self::update(cx, policy, changes).map(|()| id)
    }

    fn update(cx: &mut Context, mut policy: Self, changes: Changes) -> Result<()> {
        rbac::set_open(cx, &policy, Access::Shared, changes.shared)?;
        set(&mut policy.is_default, changes.is_default);
        let project = &policy.meta.project;
        if policy.is_default && cx.qos_policies.default_of(project.clone()).any(|other| other.id != policy.id)
        {
            refuse!(Conflict "QoSPolicyDefaultAlreadyExists", "Project {project} has a default QoS policy already.");
        }
        cx.put(policy);
        Ok(())
    }

    fn delete(cx: &mut Context, &Self { id, .. }: &Self) -> Result<()> {
        if cx.networks.index.by_qos_policy.contains(id)
            || cx.ports.index.by_qos_policy.contains(id)
            || cx.floating_ips.index.by_qos_policy.contains(id)
        {
            refuse!(Conflict "QosPolicyInUse", "QoS policy {id} is used by networks, ports, gateways or floating IPs.");
        }
        ids(cx.qos_rules.by_policy(id)).into_iter().for_each(|rule| cx.remove::<QosRule>(rule));
        rbac::forget(cx, id.0);
        cx.remove::<Self>(id);
        Ok(())
    }
}

/// The policy that a request names in place of `current`. One that an operator attached holds against projects
/// that cannot see it.
pub(crate) fn chosen(
    cx: &Context,
    current: Option<QosPolicyId>,
    wanted: Option<QosPolicyId>,
) -> Result<Option<QosPolicyId>> {
    if wanted == current {
        return Ok(current);
    }
    if let Some(id) = current.filter(|&id| cx.find::<QosPolicy>(id).is_err()) {
        refuse!(Forbidden "PolicyRemoveAuthorizationError", "QoS policy {id} is another project's, and only that can detach it.");
    }
    wanted.map(|id| cx.find::<QosPolicy>(id).map(|policy| policy.id)).transpose()
}

pub(crate) fn attach_to_network(
    cx: &Context,
    network: &mut Network,
    wanted: Option<QosPolicyId>,
) -> Result<()> {
    let new = chosen(cx, network.qos_policy, wanted)?;
    let old = std::mem::replace(&mut network.qos_policy, new);
    if old == new {
        return Ok(());
    }
    let [before, after] = [old, new].map(|policy| rules_of(cx, policy));
    cx.ports_following(network.id).try_for_each(|port| ensure_can_follow(cx, port, &before, &after))
}

pub(crate) fn ensure_port_can_follow(cx: &Context, old: &Port, new: &Port) -> Result<()> {
    let [before, after] = [old, new].map(|port| Vec::from_iter(cx.qos_rules_of(port).cloned()));
    // A request that binds the port brings its own reservation, made for the new rules.
    if old.generation == new.generation { ensure_can_follow(cx, new, &before, &after) } else { Ok(()) }
}

fn rules_of(cx: &Context, policy: Option<QosPolicyId>) -> Vec<Arc<QosRule>> {
    policy.into_iter().flat_map(|policy| cx.qos_rules.by_policy(policy)).cloned().collect()
}

/// Whether a port can go from one set of rules to another where it is.
fn ensure_can_follow(
    cx: &Context,
    port: &Port,
    before: &[Arc<QosRule>],
    after: &[Arc<QosRule>],
) -> Result<()> {
    let needs = |rules: &[Arc<QosRule>]| Capabilities::from_iter(rules.iter().map(|rule| rule.demand.need()));
    for &gained in needs(after).difference(&needs(before)) {
        capability::ensure_bindings_have(cx, port, gained)?;
    }
    let is_reserved = port.bindings().any(|binding| !binding.profile.allocation().is_empty());
    if is_reserved && !rule::minimums(before).eq(rule::minimums(after)) {
        refuse!(
            Conflict "QosPlacementAllocationUpdateConflict",
            "The minimum bandwidth or packet rate of port {} is reserved in Placement. Detach the port to change it.", port.id
        );
    }
    Ok(())
}
