//! Sharing a record with other projects. A grant cannot be taken back from a project that relies on it.

mod sharing;

use baryon_model::{Access, Kind, Meta, Network, ProjectId, RbacPolicy, RbacPolicyId, Record, Role, Uuid};
use serde::{Deserialize, Serialize};

pub use self::sharing::sharing;
use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::{Context, Error, Managed, Result, set};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub object_type: Kind,
    pub object_id: Uuid,
    pub action: Access,
    pub target_tenant: ProjectId,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub target_tenant: Option<ProjectId>,
}

impl Managed for RbacPolicy {
    type New = New;
    type Changes = Changes;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<RbacPolicyId> {
        let New { object_type: object_kind, object_id: object, action: access, target_tenant: target } = new;
        let Some(sharing) = sharing(object_kind) else { invalid!("a {object_kind} cannot be shared") };
        if !(sharing.is_owned)(cx, object)? {
            invalid!("only the owner of {object_kind} {object} can share it");
        }
        if !sharing.accesses.contains(&access) {
            refuse!(Invalid "InvalidActionForType", "{access} cannot be granted on a {object_kind}.");
        }
        let policy = Self { id: cx.new_id::<Self>(), meta, object_kind, object, access, target };
        ensure_unique(cx, &policy)?;
        let id = policy.id;
        cx.put(policy);
        (sharing.touch)(cx, object);
        Ok(id)
    }

    fn update(cx: &mut Context, mut policy: Self, changes: Changes) -> Result<()> {
        let old = policy.clone();
        set(&mut policy.target, changes.target_tenant);
        ensure_unique(cx, &policy)?;
        if policy.target == old.target {
            return Ok(());
        }
        ensure_default_stays_open(cx, &old)?;
        if is_strict(&old) && policy.target != Self::EVERYONE {
            revoke(cx, &old)?;
        }
        cx.put(policy);
        follow_loss(cx, &old)
    }

    fn delete(cx: &mut Context, policy: &Self) -> Result<()> {
        ensure_default_stays_open(cx, policy)?;
        revoke(cx, policy)
    }
}

fn revoke(cx: &mut Context, policy: &RbacPolicy) -> Result<()> {
    cx.remove::<RbacPolicy>(policy.id);
    if policy.access == Access::External && !cx.rbac_policies.is_external(policy.object) {
        ensure_unused_as_external(cx, policy.object)?;
        cx.edit::<Network>(policy.object.into(), |network| network.is_default = false);
    }
    follow_loss(cx, policy)
}

fn follow_loss(cx: &mut Context, gone: &RbacPolicy) -> Result<()> {
    sharing(gone.object_kind).into_iter().for_each(|sharing| (sharing.touch)(cx, gone.object));
    ensure_nobody_relied_on(cx, gone)
}

/// Every project's automatic network leads to the default external network.
fn ensure_default_stays_open(cx: &Context, policy: &RbacPolicy) -> Result<()> {
    let is_open = policy.access == Access::External && policy.target == RbacPolicy::EVERYONE;
    if is_open && cx.networks[policy.object.into()].is_default {
        refuse!(Conflict "RbacPolicyInUse", "Network {} is the default external network, so it stays open to all.", policy.object);
    }
    Ok(())
}

fn ensure_unique(cx: &Context, policy: &RbacPolicy) -> Result<()> {
    if cx
        .rbac_policies
        .by_grant((policy.object, policy.access, policy.target.clone()))
        .any(|it| it.id != policy.id)
    {
        refuse!(Conflict "DuplicateRbacPolicy", "An RBAC policy with these values exists already.");
    }
    Ok(())
}

/// As in Neutron, a QoS policy stays open to all for as long as any project uses it without a grant of its own, even
/// its owner.
fn is_strict(policy: &RbacPolicy) -> bool {
    policy.object_kind == Kind::QosPolicy && policy.target == RbacPolicy::EVERYONE
}

/// `gone` is no longer in the snapshot as it was.
fn ensure_nobody_relied_on(cx: &Context, gone: &RbacPolicy) -> Result<()> {
    let RbacPolicy { object_kind: kind, object, access, .. } = *gone;
    if cx.rbac_policies.grants(object, access, RbacPolicy::EVERYONE) {
        return Ok(());
    }
    let owner = cx.meta(kind, object).map(|meta| &meta.project).filter(|_| !is_strict(gone));
    let has_lost_access = |project: &&ProjectId| {
        let was_covered = [RbacPolicy::EVERYONE, project].contains(&&*gone.target) && Some(*project) != owner;
        was_covered && !project.is_empty() && !cx.rbac_policies.grants(object, access, project)
    };
    if sharing(kind).is_some_and(|it| (it.users)(cx, object, access).iter().any(has_lost_access)) {
        refuse!(Conflict "RbacPolicyInUse", "A project uses {kind} {object} through this policy.");
    }
    Ok(())
}

fn ensure_unused_as_external(cx: &Context, network: Uuid) -> Result<()> {
    if cx.ports.routing_on(network.into()).any(|port| matches!(port.role, Role::RouterGateway(_))) {
        refuse!(Conflict "ExternalNetworkInUse", "Network {network} has router gateways, so it stays external.");
    }
    Ok(())
}

/// Applies a request's `shared` or `router:external`, if it has one.
pub(crate) fn set_open<R: Record>(
    cx: &mut Context,
    record: &R,
    access: Access,
    wanted: Option<bool>,
) -> Result<()> {
    match wanted {
        Some(true) => open(cx, record, access),
        Some(false) => close(cx, record, access)?,
        None => {}
    }
    Ok(())
}

/// `shared=true` or `router:external=true`: a grant to everyone, unless the record is that already.
fn open<R: Record>(cx: &mut Context, record: &R, access: Access) {
    let object: Uuid = record.id().into();
    let is_open = match access {
        Access::Shared => cx.rbac_policies.grants(object, access, RbacPolicy::EVERYONE),
        Access::External => cx.rbac_policies.is_external(object),
    };
    if !is_open {
        let (id, meta) = (cx.new_id::<RbacPolicy>(), Meta::of(&record.meta().project));
        let target = RbacPolicy::EVERYONE.into();
        cx.put(RbacPolicy { id, meta, object_kind: R::KIND, object, access, target });
        cx.touch::<R>(record.id());
    }
}

/// `shared=false` takes back the grant to everyone, and `router:external=false` every external grant.
fn close<R: Record>(cx: &mut Context, record: &R, access: Access) -> Result<()> {
    let grants = cx.rbac_policies.by_access((record.id().into(), access));
    for id in ids(grants.filter(|policy| access == Access::External || policy.target == RbacPolicy::EVERYONE))
    {
        let policy = cx.rbac_policies[id].clone();
        let name = match (R::KIND, access) {
            (Kind::Network, Access::Shared) => "InvalidSharedSetting",
            (_, Access::Shared) => "RbacPolicyInUse",
            (_, Access::External) => "ExternalNetworkInUse",
        };
        revoke(cx, &policy).map_err(|error| Error { name: name.into(), ..error })?;
    }
    Ok(())
}

/// Removes the grants on a record that is being deleted.
pub(crate) fn forget(cx: &mut Context, object: Uuid) {
    ids(cx.rbac_policies.by_object(object)).into_iter().for_each(|id| cx.remove::<RbacPolicy>(id));
}

#[cfg(test)]
mod tests {
    use crate::testing::*;

    #[test]
    fn a_grant_raises_its_networks_revision_and_the_default_external_network_keeps_its_own() {
        let mut cloud = Cloud::new("linuxbridge");
        let network = cloud.create("Network", json!({"router:external": true, "is_default": true}));
        let wildcard = cloud.snapshot.rbac_policies.by_object(network).next().unwrap().id.0;
        for command in
            [delete("RbacPolicy", wildcard), update("RbacPolicy", wildcard, json!({"target_tenant": "a"}))]
        {
            cloud.assert_refused(command, "Conflict RbacPolicyInUse: default external network");
        }
        let revision = |cloud: &Cloud| cloud.snapshot.networks[network.into()].meta.revision;
        let before = revision(&cloud);
        let grant = json!({"object_type": "network", "object_id": network, "action": "access_as_shared", "target_tenant": "a"});
        let grant = cloud.create("RbacPolicy", grant);
        cloud.run(delete("RbacPolicy", grant)).unwrap();
        assert_eq!(revision(&cloud), before + 2);
    }

    #[test]
    fn a_network_with_only_free_floating_ips_can_stop_being_external() {
        let mut cloud = Cloud::new("linuxbridge");
        let (network, _) = cloud.network("203.0.113.0/24", json!({"router:external": true}));
        cloud.create("FloatingIp", json!({"floating_network_id": network}));
        cloud.run(update("Network", network, json!({"router:external": false}))).unwrap();
        assert!(!cloud.snapshot.rbac_policies.is_external(network));
    }

    #[test]
    fn a_qos_policy_that_is_in_use_stays_open_to_all() {
        let mut cloud = Cloud::new("linuxbridge");
        let policy = cloud.create("QosPolicy", json!({"shared": true}));
        let network = cloud.create("Network", json!({"qos_policy_id": policy}));
        let wildcard = cloud.snapshot.rbac_policies.by_object(policy).next().unwrap().id.0;
        let narrow = update("RbacPolicy", wildcard, json!({"target_tenant": "p"}));
        for command in [update("QosPolicy", policy, json!({"shared": false})), narrow.clone()] {
            cloud.assert_refused(command, "Conflict RbacPolicyInUse");
        }
        cloud.run(delete("Network", network)).unwrap();
        cloud.run(narrow).unwrap();
    }

    #[test]
    fn a_grant_of_each_kind_stays_while_another_project_uses_it() {
        for (record, kind) in [
            ("Network", "network"),
            ("SecurityGroup", "security_group"),
            ("AddressGroup", "address_group"),
            ("QosPolicy", "qos_policy"),
        ] {
            let mut cloud = Cloud::new("linuxbridge");
            let object = cloud.create(record, json!({}));
            let grant = json!({"object_type": kind, "object_id": object, "action": "access_as_shared", "target_tenant": "friend"});
            let (grant, owner) = (cloud.create("RbacPolicy", grant), cloud.caller.clone());

            cloud.act_as_member_of("friend");
            let (network, group) =
                (cloud.create("Network", json!({})), cloud.create("SecurityGroup", json!({})));
            let (user, attributes) = match record {
                "Network" => ("Port", json!({"network_id": object})),
                "SecurityGroup" => ("Port", json!({"network_id": network, "security_groups": [object]})),
                "QosPolicy" => ("Network", json!({"qos_policy_id": object})),
                _ => (
                    "SecurityRule",
                    json!({"security_group_id": group, "direction": "ingress", "remote_address_group_id": object}),
                ),
            };
            let used_by = cloud.create(user, attributes.clone());

            cloud.caller = owner;
            cloud.assert_refused(delete("RbacPolicy", grant), "Conflict RbacPolicyInUse");
            cloud.run(delete(user, used_by)).unwrap();
            cloud.run(delete("RbacPolicy", grant)).unwrap();
            cloud.act_as_member_of("friend");
            cloud.assert_refused(create(user, attributes), &format!("NotFound {record}NotFound"));
        }
    }
}
