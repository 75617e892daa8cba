//! QoS policies and their rules.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::index::indexes;
use crate::{
    Demand, FloatingIp, Meta, NetworkId, Port, ProjectId, Qos, QosPolicyId, QosRuleId, Role, Snapshot,
};

/// Whether it is shared is told by its [`RbacPolicy`](crate::RbacPolicy) records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QosPolicy {
    pub id: QosPolicyId,
    pub meta: Meta,
    /// Whether its project's new networks get it.
    pub is_default: bool,
}

indexes!(QosPolicyIndexes for QosPolicy as policy {
    default_of: ProjectId = policy.is_default.then(|| policy.meta.project.clone());
});

/// A policy has at most one of each type for each direction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QosRule {
    pub id: QosRuleId,
    pub meta: Meta,
    pub policy: QosPolicyId,
    pub demand: Demand,
}

indexes!(QosRuleIndexes for QosRule as rule {
    by_policy: QosPolicyId = [rule.policy];
});

impl Port {
    /// A network's policy is meant for its guests, and would throttle them all at a router's port.
    fn follows_network_policy(&self) -> bool {
        self.qos_policy.is_none() && self.role == Role::Guest && !self.device_owner.starts_with("network:")
    }
}

impl Snapshot {
    /// The rules of the port's own policy, or else of its network's.
    pub fn qos_rules_of(&self, port: &Port) -> impl Iterator<Item = &Arc<QosRule>> + use<'_> {
        let inherited = || self.networks[port.network].qos_policy.filter(|_| port.follows_network_policy());
        let policy = port.qos_policy.or_else(inherited);
        policy.into_iter().flat_map(|policy| self.qos_rules.by_policy(policy))
    }

    pub fn qos_of(&self, port: &Port) -> Qos {
        self.qos_rules_of(port).map(|rule| rule.demand).collect()
    }

    pub fn qos_of_floating_ip(&self, floating: &FloatingIp) -> Qos {
        let rules = floating.qos_policy.into_iter().flat_map(|policy| self.qos_rules.by_policy(policy));
        // Only these mean anything for an address.
        rules.map(|rule| rule.demand).filter(|it| matches!(it, Demand::Limit(..) | Demand::Mark(_))).collect()
    }

    /// The ports that a policy holds for.
    pub fn ports_under(&self, policy: QosPolicyId) -> impl Iterator<Item = &Arc<Port>> {
        let networks = self.networks.by_qos_policy(policy);
        self.ports.by_qos_policy(policy).chain(networks.flat_map(|network| self.ports_following(network.id)))
    }

    /// The ports that a network's policy holds for, or would.
    pub fn ports_following(&self, network: NetworkId) -> impl Iterator<Item = &Arc<Port>> {
        self.ports.by_network(network).filter(|port| port.follows_network_policy())
    }
}
