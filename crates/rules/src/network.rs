//! Networks.

use baryon_model::{
    Access, Capability, FloatingIp, IpVersion, Meta, Network, NetworkId, NetworkSegment, NetworkType, Port,
    QosPolicyId, Role, Subnet, Text, Topology,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::segment::SegmentRequest;
use crate::{Context, Managed, Result, capability, qos, rbac, security, segment, set};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct New {
    #[serde(default)]
    pub availability_zone_hints: Vec<Text>,
    #[serde(default)]
    pub vlan_transparent: bool,
    #[serde(default)]
    pub qinq: bool,
    /// Gets all other fields, and refuses the unknown ones.
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub admin_state_up: Option<bool>,
    pub shared: Option<bool>,
    #[serde(rename = "router:external")]
    pub external: Option<bool>,
    pub is_default: Option<bool>,
    /// 0 asks for the most that the segments carry.
    pub mtu: Option<u32>,
    pub port_security_enabled: Option<bool>,
    pub dns_domain: Option<Text>,
    #[serde(default, deserialize_with = "crate::present", skip_serializing_if = "Option::is_none")]
    pub qos_policy_id: Option<Option<QosPolicyId>>,
    #[serde(flatten)]
    pub segment: SegmentRequest,
    pub segments: Option<Vec<SegmentRequest>>,
}

impl Managed for Network {
    type New = New;
    type Changes = Changes;

    fn create(
        cx: &mut Context,
        meta: Meta,
        New { availability_zone_hints, vlan_transparent, qinq, mut changes }: New,
    ) -> Result<NetworkId> {
        let requests = match changes.segments.take().filter(|requests| !requests.is_empty()) {
            None => vec![std::mem::take(&mut changes.segment)],
            Some(requests) if changes.segment.is_empty() => requests,
            Some(_) => {
                refuse!(Invalid "SegmentsSetInConjunctionWithProviders", "Give segments or provider attributes, not both.")
            }
        };
        security::group::default_of(cx, &meta.project);
        // For a new network, `null` too asks for the project's default policy.
        changes.qos_policy_id = changes.qos_policy_id.filter(Option::is_some);
        let qos_policy = cx.qos_policies.default_of(meta.project.clone()).next().map(|policy| policy.id);
        let mut network = Self {
            id: cx.new_id::<Self>(),
            meta,
            admin_up: true,
            segments: Vec::new(),
            mtu: 0,
            port_security: true,
            is_default: false,
            dns_domain: Text::default(),
            zone_hints: availability_zone_hints,
            qos_policy,
            vlan_transparent,
            qinq,
            dhcp_hosts: Vec::new(),
            overlay_gateway: None,
        };
        for request in requests {
            let meta = Meta::of(&network.meta.project);
            segment::add(cx, &mut network, meta, &request)?;
        }
        ensure_tags_can_pass(cx, &network)?;
        cx.put(network.clone());
        let id = network.id;
        Self::update(cx, network, changes)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut network: Self, changes: Changes) -> Result<()> {
        segment::retag(cx, &mut network, &changes.segment)?;
        ensure_same_segments(&network, &changes)?;
        set(&mut network.admin_up, changes.admin_state_up);
        set(&mut network.port_security, changes.port_security_enabled);
        set(&mut network.dns_domain, changes.dns_domain);
        if let Some(policy) = changes.qos_policy_id {
            qos::attach_to_network(cx, &mut network, policy)?;
        }
        if changes.mtu.is_some() || network.mtu == 0 {
            network.mtu = checked_mtu(cx, &network, changes.mtu.unwrap_or(0))?;
        }
        rbac::set_open(cx, &network, Access::Shared, changes.shared)?;
        rbac::set_open(cx, &network, Access::External, changes.external)?;
        set(&mut network.is_default, changes.is_default);
        network.is_default &= cx.rbac_policies.is_external(network.id);
        if network.is_default
            && let Some(other) = cx.networks.by_default(()).find(|other| other.id != network.id)
        {
            refuse!(Conflict "DefaultExternalNetworkExists", "Network {} is already the default external network.", other.id);
        }
        cx.put(network);
        Ok(())
    }

    /// Takes its subnets, its service port and its unused floating IPs along.
    fn delete(cx: &mut Context, network: &Self) -> Result<()> {
        let id = network.id;
        for unused in ids(cx.floating_ips.by_network(id).filter(|floating| floating.router.is_none())) {
            let floating = cx.floating_ips[unused].clone();
            FloatingIp::delete(cx, &floating)?;
        }
        if let Some(port) = cx.ports.by_network(id).find(|port| port.role != Role::Service) {
            refuse!(Conflict "NetworkInUse", "There are one or more ports still in use on the network {id}, such as {}.", port.id);
        }
        ids(cx.ports.by_network(id)).into_iter().for_each(|port| cx.remove::<Port>(port));
        ids(cx.subnets.by_network(id)).into_iter().for_each(|subnet| cx.remove::<Subnet>(subnet));
        ids(cx.topologies.by_network(id)).into_iter().for_each(|topology| cx.remove::<Topology>(topology));
        ids(cx.segments.by_network(id)).into_iter().for_each(|segment| cx.remove::<NetworkSegment>(segment));
        rbac::forget(cx, id.0);
        cx.remove::<Self>(id);
        Ok(())
    }
}

/// Clients may send the segments back as they are.
fn ensure_same_segments(network: &Network, changes: &Changes) -> Result<()> {
    let is_met = |request: &SegmentRequest| network.segments.iter().any(|segment| request.is_met_by(segment));
    let all_are_met = |requests: &Vec<SegmentRequest>| {
        requests.len() == network.segments.len() && requests.iter().all(is_met)
    };
    if !(changes.segment.is_empty() || is_met(&changes.segment))
        || !changes.segments.as_ref().is_none_or(all_are_met)
    {
        invalid!("a network's segments cannot be changed: add and delete them under /segments");
    }
    Ok(())
}

/// On a flat network a guest's tag would be taken for that of a VLAN network.
pub(crate) fn ensure_tags_can_pass(cx: &Context, network: &Network) -> Result<()> {
    let has = |kind| network.segments.iter().filter(|it| it.network_type() == kind).count();
    match (network.vlan_transparent, network.qinq) {
        (false, false) => Ok(()),
        (true, true) => {
            refuse!(Invalid "BadRequest", "A network can have vlan_transparent or qinq, not both.")
        }
        (true, false) if has(NetworkType::Flat) > 0 => {
            refuse!(Invalid "VlanTransparencyDriverError", "A flat network cannot carry guests' VLAN tags.")
        }
        (false, true) if has(NetworkType::Vlan) < network.segments.len() => {
            refuse!(Invalid "VlanQinqDriverError", "Only a VLAN network can have qinq.")
        }
        (true, false) => capability::ensure_offered(cx, Capability::GuestVlans),
        (false, true) => capability::ensure_offered(cx, Capability::QinQ),
    }
}

pub(crate) fn ensure_mtu_suits(mtu: u32, version: IpVersion) -> Result<()> {
    let least = version.min_mtu();
    if mtu < least {
        refuse!(Conflict "NetworkMTUSubnetConflict", "An {} subnet needs an MTU of {least}, not {mtu}.", version.ethertype());
    }
    Ok(())
}

fn checked_mtu(cx: &Context, network: &Network, wanted: u32) -> Result<u32> {
    let max = segment::max_mtu(cx.settings, &network.segments);
    let mtu = if wanted == 0 { max } else { wanted };
    if mtu > max {
        invalid!("the MTU of this network can be at most {max}");
    }
    for version in [IpVersion::V4, IpVersion::V6] {
        if cx.subnets.index.by_version.contains((network.id, version)) {
            ensure_mtu_suits(mtu, version)?;
        }
    }
    Ok(mtu)
}
