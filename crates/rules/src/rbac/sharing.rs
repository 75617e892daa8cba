//! Which kinds of record can be shared, and who then relies on a grant.

use baryon_model::Kind::*;
use baryon_model::{self as model, Access, Kind, ProjectId, Role, Snapshot, Uuid};

use crate::{Context, Managed, Result};

pub struct Sharing {
    pub(crate) accesses: &'static [Access],
    /// Fails if the caller cannot even see the record.
    pub(super) is_owned: fn(&Context, Uuid) -> Result<bool>,
    pub(super) users: Users,
}

/// The projects that use a record in this way.
type Users = fn(&Snapshot, Uuid, Access) -> Vec<&ProjectId>;

#[rustfmt::skip]
pub fn sharing(kind: Kind) -> Option<Sharing> {
    match kind {
        Network => Some(of::<model::Network>(Access::ALL, network_users)),
        SecurityGroup => Some(of::<model::SecurityGroup>(&[Access::Shared], group_users)),
        AddressGroup => Some(of::<model::AddressGroup>(&[Access::Shared], group_users)),
        QosPolicy => Some(of::<model::QosPolicy>(&[Access::Shared], policy_users)),
        Agent | Credential | Flavor | FloatingIp | MechanismDriver | NetworkSegment | NovaEvent | Port
        | PortForwarding | QosRule | Quota | RbacPolicy | Router | SecurityRule | ServiceProfile | Subnet
        | SubnetPool | Topology => None,
    }
}

fn of<R: Managed>(accesses: &'static [Access], users: Users) -> Sharing {
    Sharing { accesses, is_owned: |cx, id| Ok(cx.caller.owns(&*cx.find::<R>(id.into())?)), users }
}

fn network_users(cloud: &Snapshot, network: Uuid, access: Access) -> Vec<&ProjectId> {
    let users = cloud.ports.by_network(network.into()).filter_map(|port| match (access, port.role) {
        (Access::Shared, _) => Some(&port.meta),
        (Access::External, Role::RouterGateway(router)) => Some(&cloud.routers[router].meta),
        (Access::External, Role::FloatingIp(floating)) => Some(&cloud.floating_ips[floating].meta),
        (Access::External, Role::Guest | Role::Service | Role::RouterInterface(_)) => None,
    });
    users.map(|meta| &meta.project).collect()
}

fn group_users(cloud: &Snapshot, group: Uuid, _: Access) -> Vec<&ProjectId> {
    let rules = cloud.security_rules.by_remote(group).map(|rule| &rule.meta.project);
    cloud.ports.by_group(group.into()).map(|port| &port.meta.project).chain(rules).collect()
}

fn policy_users(cloud: &Snapshot, policy: Uuid, _: Access) -> Vec<&ProjectId> {
    let networks = cloud.networks.by_qos_policy(policy.into()).map(|network| &network.meta.project);
    cloud.ports.by_qos_policy(policy.into()).map(|port| &port.meta.project).chain(networks).collect()
}
