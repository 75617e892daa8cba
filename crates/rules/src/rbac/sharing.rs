//! Which kinds of record can be shared, and who then relies on a grant.

use baryon_model::Kind::*;
use baryon_model::{self as model, Access, Kind, ProjectId, Role, Snapshot, Uuid};

use crate::{Context, Managed, Result};

pub struct Sharing {
    pub(crate) accesses: &'static [Access],
    /// Fails if the caller cannot even see the record.
    pub(super) is_owned: fn(&Context, Uuid) -> Result<bool>,
    pub(super) users: Users,
    pub(super) touch: fn(&mut Context, Uuid),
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
        AddressScope => Some(of::<model::AddressScope>(&[Access::Shared], scope_users)),
        SubnetPool => Some(of::<model::SubnetPool>(&[Access::Shared], pool_users)),
        Agent | Credential | DefaultRule | DefaultStatefulness | DnsName | Flavor | FloatingIp | Import
        | MechanismDriver | NetworkSegment | NovaEvent | Port | PortForwarding | QosRule | Quota | RbacPolicy | Router
        | SecurityRule | SegmentRange | ServiceProfile | Subnet | Topology | Trunk => None,
    }
}

fn of<R: Managed>(accesses: &'static [Access], users: Users) -> Sharing {
    Sharing {
        accesses,
        is_owned: |cx, id| Ok(cx.caller.owns(&*cx.find::<R>(id.into())?)),
        users,
        touch: |cx, id| cx.touch::<R>(id.into()),
    }
}

fn network_users(cloud: &Snapshot, network: Uuid, access: Access) -> Vec<&ProjectId> {
    let users = cloud.ports.by_network(network.into()).filter_map(|port| match (access, port.role) {
        (Access::Shared, _) => Some(&port.meta),
        (Access::External, Role::RouterGateway(router)) => Some(&cloud.routers[router].meta),
        // A floating IP carries traffic only through a gateway.
        (Access::External, _) => None,
    });
    users.map(|meta| &meta.project).collect()
}

fn group_users(cloud: &Snapshot, group: Uuid, _: Access) -> Vec<&ProjectId> {
    let rules = cloud.security_rules.by_remote(group).map(|rule| &rule.meta.project);
    cloud.ports.by_group(group.into()).map(|port| &port.meta.project).chain(rules).collect()
}

fn policy_users(cloud: &Snapshot, policy: Uuid, _: Access) -> Vec<&ProjectId> {
    let networks = cloud.networks.by_qos_policy(policy.into()).map(|network| &network.meta.project);
    let floating_ips = cloud.floating_ips.by_qos_policy(policy.into()).map(|floating| &floating.meta.project);
    let ports = cloud.ports.by_qos_policy(policy.into()).map(|port| match port.role {
        Role::RouterGateway(router) => &cloud.routers[router].meta.project,
        _ => &port.meta.project,
    });
    ports.chain(networks).chain(floating_ips).collect()
}

fn scope_users(cloud: &Snapshot, scope: Uuid, _: Access) -> Vec<&ProjectId> {
    cloud.subnet_pools.by_address_scope(scope.into()).map(|pool| &pool.meta.project).collect()
}

fn pool_users(cloud: &Snapshot, pool: Uuid, _: Access) -> Vec<&ProjectId> {
    let subnets =
        cloud.subnets.by_subnet_pool(pool.into()).filter(|_| !cloud.subnet_pools[pool.into()].shared);
    subnets.map(|subnet| &subnet.meta.project).collect()
}
