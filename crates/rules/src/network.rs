//! Networks.

use baryon_model::{
    Access, FloatingIp, IpVersion, Meta, Network, NetworkId, NetworkSegment, Port, QosPolicyId, Role, Subnet,
    Text, Topology,
};
use serde::{Deserialize, Serialize};

use crate::context::ids;
use crate::error::{invalid, refuse};
use crate::segment::SegmentRequest;
use crate::{Context, Managed, Result, qos, rbac, security, segment, set};

pub(crate) const MIN_IPV6_MTU: u32 = 1280;
const MIN_MTU: u32 = 68;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct New {
    #[serde(default)]
    pub availability_zone_hints: Vec<Text>,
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
        New { availability_zone_hints, mut changes }: New,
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
        };
        for request in requests {
            let meta = Meta::of(&network.meta.project);
            segment::add(cx, &mut network, meta, &request)?;
        }
        cx.put(network.clone());
        let id = network.id;
        Self::update(cx, network, changes)?;
        Ok(id)
    }

    fn update(cx: &mut Context, mut network: Self, changes: Changes) -> Result<()> {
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
    if !is_met(&changes.segment) || !changes.segments.as_ref().is_none_or(all_are_met) {
        invalid!("a network's segments cannot be changed: add and delete them under /segments");
    }
    Ok(())
}

fn checked_mtu(cx: &Context, network: &Network, wanted: u32) -> Result<u32> {
    let max = segment::max_mtu(cx.settings, &network.segments);
    let mtu = if wanted == 0 { max } else { wanted };
    if !(MIN_MTU..=max).contains(&mtu) {
        invalid!("the MTU of this network must be between {MIN_MTU} and {max}");
    }
    if mtu < MIN_IPV6_MTU
        && cx.subnets.by_network(network.id).any(|subnet| subnet.ip_version() == IpVersion::V6)
    {
        refuse!(Conflict "NetworkMTUSubnetConflict", "The network has an IPv6 subnet, which needs an MTU of {MIN_IPV6_MTU}.");
    }
    Ok(mtu)
}
