//! Security group rules. A rule never changes: users replace it.

use std::sync::Arc;

use baryon_model::{
    AddressGroup, AddressGroupId, Direction, IpNet, IpVersion, Meta, Remote, SecurityGroup, SecurityGroupId,
    SecurityRule, SecurityRuleId, Snapshot, Text, Traffic, Uuid,
};
use serde::{Deserialize, Serialize};

use super::protocol;
use crate::error::{invalid, refuse};
use crate::{Context, Managed, NoChanges, Result, capability};

baryon_model::words!(Ethertype { Ipv4 = "IPv4", Ipv6 = "IPv6" });

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct New {
    pub security_group_id: SecurityGroupId,
    #[serde(flatten)]
    pub traffic: TrafficRequest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TrafficRequest {
    pub direction: Direction,
    pub ethertype: Option<Ethertype>,
    pub protocol: Option<Text>,
    pub port_range_min: Option<i64>,
    pub port_range_max: Option<i64>,
    pub remote_ip_prefix: Option<IpNet>,
    pub remote_group_id: Option<SecurityGroupId>,
    pub remote_address_group_id: Option<AddressGroupId>,
}

impl Managed for SecurityRule {
    type New = New;
    type Changes = NoChanges;

    fn create(cx: &mut Context, meta: Meta, new: New) -> Result<SecurityRuleId> {
        let group = cx.find::<SecurityGroup>(new.security_group_id)?.id;
        let (traffic, protocol_name) = new.traffic.parse(cx, |id| cx.find::<SecurityGroup>(id).map(drop))?;
        // To Neutron, protocol 0 and no protocol make two rules.
        let is_twin = |other: &&Arc<Self>| other.protocol_name.is_some() == protocol_name.is_some();
        if let Some(twin) = cx.security_rules.by_traffic((group, traffic.normalized())).find(is_twin) {
            refuse!(Conflict "SecurityGroupRuleExists", "Security group rule already exists. Rule id is {}.", twin.id);
        }
        if let Some(need) = traffic.need() {
            cx.ports.by_group(group).try_for_each(|port| capability::ensure_bindings_have(cx, port, need))?;
        }
        let id = cx.new_id::<Self>();
        cx.put(Self { id, meta, group, traffic, protocol_name });
        cx.touch::<SecurityGroup>(group);
        Ok(id)
    }

    fn update(_: &mut Context, _: Self, _: NoChanges) -> Result<()> {
        invalid!("a security group rule cannot be changed: replace it")
    }

    fn delete(cx: &mut Context, rule: &Self) -> Result<()> {
        cx.remove::<Self>(rule.id);
        cx.touch::<SecurityGroup>(rule.group);
        Ok(())
    }

    /// A group's owner sees every rule in it.
    fn is_open_to(&self, snapshot: &Snapshot, project: &str) -> bool {
        snapshot.security_groups[self.group].meta.project == project
    }

    fn open_to(snapshot: &Snapshot, project: &str) -> Vec<Uuid> {
        let groups = snapshot.security_groups.by_project(project.into());
        groups.flat_map(|group| snapshot.security_rules.index.by_group.ids(group.id)).collect()
    }
}

impl TrafficRequest {
    /// With the name that users get back for the protocol.
    pub(super) fn parse(
        &self,
        cx: &Context,
        check_group: impl Fn(SecurityGroupId) -> Result<()>,
    ) -> Result<(Traffic, Option<Text>)> {
        let ip_version = if self.ethertype == Some(Ethertype::Ipv6) { IpVersion::V6 } else { IpVersion::V4 };
        let (protocol, name) =
            protocol::parse(self.protocol.as_deref(), ip_version, self.port_range_min, self.port_range_max)?;
        let traffic = Traffic {
            direction: self.direction,
            ip_version,
            protocol,
            remote: remote(cx, self, ip_version)?,
        };
        self.remote_group_id.into_iter().try_for_each(check_group)?;
        traffic.need().into_iter().try_for_each(|need| capability::ensure_offered(cx, need))?;
        Ok((traffic, name))
    }
}

fn remote(cx: &Context, new: &TrafficRequest, ip_version: IpVersion) -> Result<Remote> {
    Ok(match (new.remote_ip_prefix, new.remote_group_id, new.remote_address_group_id) {
        (None, None, None) => Remote::Any,
        (Some(prefix), None, None) if IpVersion::of(prefix.addr()) == ip_version => Remote::Prefix(prefix),
        (Some(prefix), None, None) => refuse!(
            Invalid "SecurityGroupRuleParameterConflict",
            "Conflicting value ethertype {} for CIDR {prefix}.", ip_version.ethertype()
        ),
        (None, Some(group), None) => Remote::Group(group),
        (None, None, Some(group)) => Remote::AddressGroup(cx.find::<AddressGroup>(group)?.id),
        _ => refuse!(
            Invalid "SecurityGroupMultipleRemoteEntites",
            "Only one of remote_ip_prefix, remote_group_id and remote_address_group_id may be given."
        ),
    })
}
